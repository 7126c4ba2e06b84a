"""Sorts a graph's stored numbers by what they are: weights, trained or not; statistics; and optimizer state."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.analysis.origins import Origins, Place
from tfexplore.graph.analysis.roles import MACHINERY, RoleColumn
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor

_BATCH_NORMS = OpSet(r"FusedBatchNorm(V\d)?")


class ParameterCounts(NamedTuple):
    trained_params: int
    fixed_params: int  # weights that training leaves alone, such as a frozen backbone's
    statistics_params: int  # batch norm's moving means and variances
    optimizer_params: int


def sort_parameters(graph: Structure, roles: RoleColumn, params: Mapping[str, int]) -> ParameterCounts:
    """Trained is what an optimizer updates, or the file calls trainable; failing both, every weight of the model."""
    updates = graph.columns.has_op(op_types.OPTIMIZER_UPDATES) & (graph.wiring.backward.counts > 0)
    updated = params.keys() & graph.columns.named(graph.wiring.backward.first(updates))
    trained = updated or params.keys() & graph.packaging.trainable
    statistics = (params.keys() & _statistics(graph)) - trained
    others = params.keys() - trained - statistics
    state = {name for name in others if roles[name] in MACHINERY}
    groups = (trained, others - state, statistics, state) if trained else (others - state, (), statistics, state)
    return ParameterCounts(*(sum(params[name] for name in group) for group in groups))


def _statistics(graph: Structure) -> list[str]:
    """The nodes that hold each normalisation's mean and variance."""
    origins = Origins(graph)
    return origins.at_top(Place(key, Tensor(name)) for key, part in origins.parts.items() for name in _moments(part))


def _moments(graph: Structure) -> Iterator[str]:
    """Unfused, a batch norm is `x * scale + (beta - mean * scale)`, with `scale = gamma * rsqrt(variance + e)`."""
    for name in graph.of_any(_BATCH_NORMS):
        yield from graph[name].inputs[3:5]
    for root in (graph[name] for name in graph.of_op("Rsqrt")):
        yield from (name for total in root.inputs if total in graph for name in graph[total].inputs[:1])
        for scale in (root, *_readers(root, "Mul")):
            yield from (product.inputs[0] for product in _readers(scale, "Mul") if _readers(product, "Sub"))


def _readers(node: Node, op: str) -> list[Node]:
    return [node.graph[name] for name in node.consumers if node.graph.columns.op_of(name) == op]
