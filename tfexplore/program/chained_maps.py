"""Combines the chained map functions of a data set, and optionally the model that it feeds, into one Program."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import DTYPE_NUMBERS, Array, Shape, Tensor, ragged_values
from tfexplore.graph.wiring import in_dependency_order, reach
from tfexplore.program.batching import Batching
from tfexplore.program.lowering import Lowering
from tfexplore.program.program import Program
from tfexplore.program.tf_data import BATCHING, KEEPING_ELEMENTS, MAPS, inputs_of, passes_elements, stage_name, types_of

_MODEL = "model/"
_MAX_EXAMPLES = 16


class ChainedMaps(NamedTuple):
    program: Program
    examples: dict[Tensor, Array]  # example values of the inputs, if the graph contains any
    cached_by: dict[str, str]  # the cache stage of each op whose result is cached
    batching: Batching
    output_indices: dict[Tensor, int]  # the position of each result in the data set's elements


class _Component(NamedTuple):
    """One tensor of a data set's elements."""

    tensor: Tensor | None  # None until a map has read the component
    example: Array | None = None


def chained_maps(chain: list[Node], model: Structure | None = None) -> Iterator[ChainedMaps]:
    """Yield a Program for each section of the chain whose elements can be traced. The model reads the last one."""
    for end in (stage for stage, after in pairwise(chain) if not passes_elements(after)):
        flattening = _Flattening(end, later=chain[chain.index(end) + 1 :])
        if flattening.maps:
            yield flattening.finish(None)
    yield _Flattening(chain[-1], later=[]).finish(model)


class _Flattening:
    def __init__(self, end: Node, later: list[Node]) -> None:
        self.end, self.lowering = end, Lowering()
        self.examples: dict[Tensor, Array] = {}
        self.cached_by: dict[str, str] = {}
        self.batching = Batching(self.lowering)
        self.later_cache = next((stage.name for stage in later if stage_name(stage) == "Cache"), None)
        self.maps = _upstream_maps(end)
        self.unprefixed = _unprefixed_map(self.maps)
        self.times_inlined: Counter[str] = Counter()

    def finish(self, model: Structure | None) -> ChainedMaps:
        last = self.end
        # Batching after the last map does not change the image, so it is skipped unless a model needs the batch.
        skippable = (*BATCHING, "Unbatch", *KEEPING_ELEMENTS)
        while model is None and stage_name(last) in skippable and last not in self.maps and passes_elements(last):
            if stage_name(last) == "Cache":
                self.later_cache = last.name
            last = inputs_of(last)[0]
        components = self.components(last, batches=model is not None)
        if self.later_cache:
            self.cached_by = dict.fromkeys(self.lowering.names, self.later_cache) | self.cached_by
        results = [self.tensor_of(component, last, index) for index, component in enumerate(components)]
        returned = results if model is None else self.feed(model, results)
        sink = self.lowering.emit("_results", op_types.RESULTS, *returned)
        program = self.batching.filled(self.lowering.program())
        pairs = zip(sink.inputs, returned, strict=True)  # Lowering has replaced the results of calls.
        names = {tensor: results.index(original) for tensor, original in pairs if original in results}
        return ChainedMaps(program, self.examples, self.cached_by, self.batching, names)

    def components(self, stage: Node, batches: bool = True, depth: int = 0) -> list[_Component]:
        """Add the ops that produce a stage's elements, and return the components of an element."""
        name = stage_name(stage)
        if not passes_elements(stage) or depth > 5 * limits.NESTING:
            return [_Component(None, example) for example in _examples_in(stage)]
        before = set(self.lowering.names) if name == "Cache" else set()
        sides = inputs_of(stage) if name == "Zip" else inputs_of(stage)[:1]
        components = [component for side in sides for component in self.components(side, depth=depth + 1)]
        if name == "Cache":
            self.cached_by = dict.fromkeys(set(self.lowering.names) - before, stage.name) | self.cached_by
        if stage in self.maps:
            components = self.apply_map(stage, components)
        if batches and name in (*BATCHING, "Unbatch"):
            components = [
                each._replace(tensor=self.batching.apply(stage, index, each.tensor))
                for index, each in enumerate(components)
            ]
        return components

    def apply_map(self, stage: Node, components: list[_Component]) -> list[_Component]:
        function = stage.graph.functions[stage.calls[0]]
        self.times_inlined[stage.name] += 1
        prefix = "" if stage is self.unprefixed else f"{stage.name}/"
        if self.times_inlined[stage.name] > 1:  # The data set is zipped with itself.
            prefix = f"{stage.name}_{self.times_inlined[stage.name]}/"
        captured = stage.sources[1 : 1 + len(stage.attr("Targuments", []))]
        arguments: list[Tensor | None] = []
        for index, name in enumerate(function.arguments[: len(function.arguments) - len(captured)]):
            tensor, example = components[index] if index < len(components) else _Component(None)
            if tensor is None and example is not None:
                self.examples[Tensor(prefix + name)] = example
            # Old functions do not record the shapes of their arguments, but the data set that feeds them does.
            if tensor is None and function[name].shape is None:
                tensor = self.argument(prefix + name, function[name].dtype, inputs_of(stage)[0], index)
            arguments.append(tensor)
        arguments += [_captured(self.lowering, stage.graph.by_name.get(tensor.node)) for tensor in captured]
        with self.lowering.called_by(stage):
            return [_Component(tensor) for tensor in self.lowering.inline(function, prefix, arguments)]

    def argument(self, name: str, dtype: str | None, stage: Node, index: int) -> Tensor:
        """Add an input op for one component of a stage's elements."""
        op = self.lowering.emit(name, op_types.ARGUMENT)
        op.proto.attr["T"].type = DTYPE_NUMBERS.get(dtype or "", 0)
        if index < len(stage.attr("output_shapes", [])):
            op.proto.attr["shape"].shape.CopyFrom(stage.proto.attr["output_shapes"].list.shape[index])
        return op.output

    def tensor_of(self, component: _Component, stage: Node, index: int) -> Tensor:
        if component.tensor:
            return component.tensor
        dtype = dict(enumerate(types_of(stage))).get(index)
        tensor = self.argument(f"{stage.name}/element_{index}", dtype, stage, index)
        if component.example is not None:
            self.examples[tensor] = component.example
        return tensor

    def feed(self, model: Structure, results: list[Tensor]) -> list[Tensor]:
        """Connect the images to the model, and return the results with the model's outputs in place of the images."""
        shapes: list[Shape | None] = self.end.attr("output_shapes", [])
        ranks = [len(shape or ()) for shape in shapes]
        if not ranks or not (inputs := model_inputs(model)):
            return results
        index = ranks.index(max(ranks))
        images, wanted = results[index], inputs[0]
        if ranks[index] == 3 and len(wanted.shape or ()) == 4:
            batch = self.lowering.emit(f"{_MODEL}batch", "Pack", images)
            batch.proto.attr["N"].i = 1
            images = batch.output
        if (given := types_of(self.end)[index]) != wanted.dtype:
            cast = self.lowering.emit(f"{_MODEL}cast", "Cast", images)
            cast.proto.attr["SrcT"].type = DTYPE_NUMBERS[given]
            cast.proto.attr["DstT"].type = DTYPE_NUMBERS[wanted.dtype or "float32"]
            images = cast.output
        self.lowering.connect(_MODEL + wanted.name, images)
        self.lowering.add(wanted.graph, _MODEL)
        outputs = wanted.graph.returns or [Tensor(name) for name in model.packaging.served("outputs")[:1]]
        return [*(Tensor(_MODEL + name, port) for name, port in outputs), *results[:index], *results[index + 1 :]]


def model_inputs(model: Structure) -> list[Node]:
    """Return the inputs of a model that can be images. The training function is used if the model has one."""
    part = model.functions.get(model.packaging.training or "", model)
    names = part.arguments or model.packaging.served("inputs") or model.of_any(op_types.PLACEHOLDERS)
    nodes = (part[name] for name in names)
    return [node for node in nodes if node.dtype != "resource" and (node.shape is None or len(node.shape) >= 3)]


def _upstream_maps(end: Node) -> list[Node]:
    """Return the map stages that lead to `end`, from last to first."""
    stages = in_dependency_order([end], lambda stage: inputs_of(stage) if passes_elements(stage) else [])
    return [stage for stage in reversed(stages) if stage_name(stage) in MAPS and stage.calls and passes_elements(stage)]


def _unprefixed_map(maps: list[Node]) -> Node | None:
    """Return the map whose nodes keep their own names, which must not be chained with another map.

    Random values are derived from node names, so a map with random ops is preferred.
    """

    def neighbours(stage: Node) -> list[Node]:
        return inputs_of(stage) if passes_elements(stage) and stage_name(stage) != "Zip" else []

    def is_random(stage: Node) -> bool:
        return stage.graph.functions[stage.calls[0]].runs_any(op_types.RANDOM_OPS)

    upstream = [reach([stage], neighbours).intersection(maps) for stage in maps]
    chained = {stage for stages in upstream if len(stages) > 1 for stage in stages}
    alone = [stage for stage in maps if stage not in chained]
    return max(alone, key=is_random, default=None)


def _captured(lowering: Lowering, node: Node | None) -> Tensor | None:
    """Add a captured constant, or a variable with its initial value, such as the seed of a Keras layer."""
    if node is None:
        return None
    if node.op == "Identity" and node.sources and node.controls:
        handle, assignment = (node.graph.by_name.get(name) for name in node.inputs[:2])
        value = node.graph.by_name.get(assignment.inputs[-1]) if assignment and assignment.inputs else None
        if handle and handle.op == "VarHandleOp" and value and value.op == "Const":
            variable = lowering.copy(handle)
            lowering.emit(f"{variable.node}/Assign", "AssignVariableOp", variable, lowering.copy(value))
            return variable
    return lowering.copy(node) if node.op == "Const" else None


def _examples_in(source: Node) -> list[Array | None]:
    """Return the first values of each component of a data set, or None for one that is not stored in the graph."""
    count = len(source.attr("output_shapes", []))
    if stage_name(source) not in ("TensorSlice", "Tensor") or len(source.sources) != count:
        return [None] * count
    constants = (source.graph.by_name.get(tensor.node) for tensor in source.sources)
    return [_example_values(node, is_sliced=stage_name(source) == "TensorSlice") for node in constants]


def _example_values(constant: Node | None, is_sliced: bool) -> Array | None:
    """Return a constant's elements along the first axis. The elements of a ragged tensor are concatenated instead."""
    if constant is None or constant.op != "Const" or constant.dtype == "string":
        return None
    if constant.dtype == "variant":
        parts = ragged_values(constant.proto.attr["value"].tensor, _MAX_EXAMPLES)
        can_concatenate = len({part.shape[1:] for part in parts}) == 1
        return np.concatenate([np.atleast_1d(part) for part in parts]) if can_concatenate else None
    try:
        value = np.asarray(constant.value)
    except TfExploreError:
        return None
    return np.array(value[:_MAX_EXAMPLES]) if is_sliced and value.ndim else value[None]
