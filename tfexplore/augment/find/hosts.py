"""Lists the Programs in a graph that may contain a pipeline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, op_category
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.chained_maps import ChainedMaps, chained_maps
from tfexplore.program.data_source import DataSource, describe_source
from tfexplore.program.lowering import lower
from tfexplore.program.program import Program
from tfexplore.program.tf_data import MAPS, chains, stage_name

_VARYING = op_types.RANDOM_OPS | op_types.PYTHON_CALLBACKS


@dataclass
class Host:
    """A Program, and the graph, function or data set that it was made from."""

    program: Program
    graph: Structure
    is_live: bool
    stages: tuple[Node, ...] = ()
    maps: ChainedMaps | None = None

    @cached_property
    def data_source(self) -> DataSource:
        return describe_source(self.stages)

    @property
    def is_unused_function(self) -> bool:
        """Whether this is a function that the graph neither calls nor maps, such as one layer of a SavedModel."""
        return self.graph.is_function and not self.stages

    @property
    def examples(self) -> Mapping[Tensor, Array]:
        return self.maps.examples if self.maps else {}


def hosts_in(graph: Structure, model: Structure | None, only_random: bool) -> Iterator[Host]:
    """Yield the candidate Programs. If there is a `model`, the graph is the data set that feeds it."""
    is_live = all(each.packaging.live is not None for each in (graph, model) if each)
    # A function that is called or mapped is found through its caller.
    inlined = {
        name
        for part in graph.parts
        for node in part.by_name.values()
        for name in node.calls
        if stage_name(node) in MAPS or op_category(node.op) is Category.CONTROL_FLOW or node.op == name
    }
    for part in graph.parts:
        if only_random and model is None and not part.runs_any(_VARYING):
            continue
        for index, chain in enumerate(chains(part)):
            for maps in chained_maps(chain, model if part is graph and index == 0 else None):
                yield Host(maps.program, part, is_live, tuple(chain), maps)
        if part is graph or part.name not in inlined:
            yield Host(lower(part), part, is_live)
