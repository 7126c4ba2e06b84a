"""Represents the batching stages of a data set as ops, so that the maps after them get the shapes that they expect."""

from collections import defaultdict

import numpy as np

from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import DTYPE_NUMBERS, Tensor
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.lowering import Lowering
from tfexplore.program.program import Op, Program
from tfexplore.program.tf_data import inputs_of, scalar_input, stage_name, types_of


class Batching:
    """Adds the ops for batch(), padded_batch() and unbatch(). A batch holds copies of one element."""

    def __init__(self, lowering: Lowering) -> None:
        self.lowering = lowering
        self.names: list[str] = []  # the ops that form a batch
        self.is_source_batched = False  # The first map already receives batches.
        self.has_several = False  # Some batch size is not 1.
        self._by_size: dict[tuple[int, bool], list[Op]] = defaultdict(list)  # The flag says if the size is fixed.

    def apply(self, stage: Node, index: int, tensor: Tensor | None) -> Tensor | None:
        """Return the component at `index` of the stage's elements. `tensor` is that component before the stage."""
        self.has_several |= stage_name(stage) != "Unbatch" and scalar_input(stage, 1) != 1
        if tensor is None:
            self.is_source_batched = stage_name(stage) != "Unbatch"
            return None
        if stage_name(stage) == "Unbatch":
            bounds = [self._constant(stage, [bound]) for bound in (0, 1, 1)]
            first = self.lowering.emit(f"{stage.name}/element", "StridedSlice", tensor, *bounds)
            first.proto.attr["shrink_axis_mask"].i = 1
            first.proto.attr["Index"].type = DTYPE_NUMBERS["int32"]
            return first.output
        if stage_name(stage) == "PaddedBatch":
            tensor = self._padded(stage, index, tensor)
        op = self.lowering.emit(f"{stage.name}/element", "Pack", tensor)
        op.proto.attr["N"].i = 1
        self.names.append(op.name)
        fixed_size = (next(iter(stage.attr("output_shapes", [])), None) or (None,))[0]
        if size := fixed_size or scalar_input(stage, 1):
            self._by_size[int(size), bool(fixed_size)].append(op)
        return op.output

    def filled(self, program: Program) -> Program:
        """Give each batch its real size if a later op was traced for that size. Otherwise one element is faster."""
        for (size, is_fixed), ops in self._by_size.items():
            later, constants = program.wiring.downstream(op.name for op in ops), Arithmetic(program)
            sources = program.wiring.upstream(later) - program.wiring.upstream(op.name for op in ops)
            numbers = (constants.numbers(Tensor(name)) for name in sources if program.ops[name].type == "Const")
            # If the size is not fixed, only a shape that the user wrote, such as (32, 64, 64, 3), can contain it.
            sizes = (each if is_fixed else each[:1] for each in numbers if each and (is_fixed or len(each) == 4))
            if any(size in each for each in sizes) or any(program.ops[n].attr("num") == size for n in later):
                for op in ops:
                    op.inputs, op.proto.attr["N"].i = op.inputs * size, size
        return Program(program) if self._by_size else program

    def _padded(self, stage: Node, index: int, tensor: Tensor) -> Tensor:
        """Pad each axis that has a fixed length in the batch, as padded_shapes= asks."""
        shapes, count = stage.attr("output_shapes", []), len(types_of(stage))
        before = inputs_of(stage)[0].attr("output_shapes", [])
        if index >= min(len(shapes), len(before), count) or not shapes[index] or shapes[index][1:] == before[index]:
            return tensor
        filler = stage.graph.by_name.get(stage.sources[2 + count + index].node)
        if filler is None or filler.op != "Const":
            return tensor
        emit, name = self.lowering.emit, f"{stage.name}/padding"
        wanted = self._constant(stage, [length or 0 for length in shapes[index][1:]])
        zeros = self._constant(stage, [0] * len(shapes[index][1:]))
        missing = emit(name, "Maximum", emit(name, "Sub", wanted, emit(name, "Shape", tensor).output).output, zeros)
        paddings = emit(name, "Pack", zeros, missing.output)
        paddings.proto.attr["N"].i, paddings.proto.attr["axis"].i = 2, 1
        return emit(name, "PadV2", tensor, paddings.output, self.lowering.copy(filler)).output

    def _constant(self, stage: Node, numbers: list[int]) -> Tensor:
        op = self.lowering.emit(f"{stage.name}/constant", "Const")
        value = op.proto.attr["value"].tensor
        value.dtype = op.proto.attr["dtype"].type = DTYPE_NUMBERS["int32"]
        value.tensor_shape.dim.add(size=len(numbers))
        value.tensor_content = np.array(numbers, "<i4").tobytes()
        return op.output
