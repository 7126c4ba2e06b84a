"""How content, as opposed to shapes and settings, travels through a Program."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.branches import Branches
from tfexplore.program.loops import loop_frames
from tfexplore.program.program import Op, Program

# Ops whose values come from outside the graph's arithmetic, and ops that hand values out of it.
SOURCES = (
    op_types.ARGUMENTS
    | op_types.ITERATOR_READS
    | op_types.FILE_READS
    | OpSet(rf"MultiDeviceIteratorGetNext.*|OptionalGetValue|QueueDequeue.*|Unstage|Parse.*|{op_types.MISSING}")
)
SINKS = op_types.QUEUE_WRITES | OpSet(f"Stage|{op_types.RESULTS}")

_MEASURING = OpSet(
    r"Shape.*|Size|Rank|DrawBoundingBoxes.*|Assert|NoOp|(Not)?Equal|Logical.*|Is\w+"
    r"|Where|Arg(Max|Min)|All|Any|Prod|Moments|(Zeros|Ones)Like|Fill|Range|Histogram.*|Bincount|Extract\w+Shape"
    r"|.*Dataset.*|TensorArray(Size)?(V\d)?|TensorList(Reserve|Length|ElementShape)|Assign.*|Write.*|Substr|OneHot"
)
# Which inputs' content each op passes on. Any other op passes on its first.
_CARRIERS = {
    _MEASURING | op_types.ORDERINGS | op_types.SUMMARIES | SOURCES | SINKS: slice(0),
    op_types.ELEMENTWISE: slice(2),
    op_types.SELECTS: slice(1, 3),
    OpSet(r"Concat|Split"): slice(1, None),
    OpSet(op_types.RAGGED_PACK): slice(-1, None),
    OpSet(r"RaggedTensorToTensor"): slice(1, 2),
    OpSet(r"RaggedGather"): slice(-2, -1),
    OpSet(r"RaggedTensorToSparse"): slice(-1, None),
    OpSet(r"SparseToDense"): slice(2, 3),
    OpSet(r"ConcatV2"): slice(0, -1),
    OpSet(r"Merge|Pack|AddN|DynamicStitch|TensorListPushBack"): slice(None),
    OpSet(r"TensorArray(Write|Scatter).*"): slice(2, 4),
    OpSet(r"TensorArray(Read|Gather).*"): slice(2, 3),
    OpSet(r"TensorListSetItem|TensorScatter.*"): slice(0, 3, 2),
}
_VARIABLE_READS = op_types.VARIABLES | OpSet("ReadVariableOp|ResourceGather")
_SET_FROM_OUTSIDE = _VARIABLE_READS | op_types.ARGUMENTS | OpSet("PlaceholderWithDefault")
_LARGEST_KERNEL = 16  # of a blur or a colour matrix


class Flow:
    """What a Program looks like from the data's side."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.constants = Arithmetic(program)
        self.learned = program.wiring.downstream(op.name for op in program if self._begins_model(op))
        self.drawn = program.wiring.downstream((op.name for op in program if op.chance), stop_at=self.learned)
        self._carriers: dict[str, Sequence[int]] = {}

    @cached_property
    def branches(self) -> Branches:
        return Branches(self.program, skipping=self.learned)

    @cached_property
    def frames(self) -> dict[str, tuple[str, ...]]:
        return loop_frames(self.program)

    def is_settled(self, tensor: Tensor) -> bool:
        """Whether the tensor exists exactly once in every run: outside all branches and loops."""
        return not self.branches.of(tensor) and not self.frames[tensor.node]

    def _begins_model(self, op: Op) -> bool:
        if op.type in _VARIABLE_READS:
            return not is_flag(op)
        category = op_category(op.type)
        if not category.applies_weights:
            return category is Category.NORMALISATION
        # Colour matrices and blur kernels are small or computed; weights are large constants or variables.
        weights = [self.program[self.program.origin(tensor)] for tensor in op.inputs[1:2]]
        shapes = [self.program.shape(weight.output) or () for weight in weights if weight.type == "Const"]
        if op.type.startswith("Depthwise") or category is Category.MATRIX_PRODUCT:
            return any((size or 0) > _LARGEST_KERNEL for shape in shapes for size in shape)
        return bool(shapes)

    def carriers(self, op: Op) -> Sequence[int]:
        """Which inputs' content the op passes on."""
        if op.name not in self._carriers:
            self._carriers[op.name] = range(len(op.inputs))[self._carried(op)]
        return self._carriers[op.name]

    def _carried(self, op: Op) -> slice:
        if op.stream or op.type in op_types.PYTHON_CALLBACKS:
            return slice(0)
        if op.type in op_types.REDUCTIONS and len(op.inputs) == 2:
            is_over_channels = self.constants.numbers(op.inputs[1]) in ([-1], [2], [3])  # so it is a grey image
            return slice(1) if is_over_channels else slice(0)
        return next((part for types, part in _CARRIERS.items() if op.type in types), slice(1))

    def carried(self, op: Op) -> list[Tensor]:
        return [op.inputs[index] for index in self.carriers(op)]

    def onward(self, tensor: Tensor, stop_at: Container[str] = ()) -> set[str]:
        """The ops that the tensor's content reaches before the model does."""

        def taking(readers: Iterable[tuple[Op, int]]) -> list[str]:
            names = [op.name for op, index in readers if index in self.carriers(op)]
            return [name for name in names if name not in self.learned and name not in stop_at]

        return reach(taking(self.program.readers_of(tensor)), lambda name: taking(self.program.readers[name]))

    def behind(self, tensors: Iterable[Tensor], stop_at: Container[str] = ()) -> set[str]:
        """The ops that the tensors' values are computed from, not counting those in `stop_at`."""

        def outside(inputs: Iterable[Tensor]) -> list[str]:
            return [tensor.node for tensor in inputs if tensor.node not in stop_at]

        return reach(outside(tensors), lambda name: outside(self.causes(self.program.ops[name])))

    def those_behind(self, names: set[str]) -> dict[str, frozenset[str]]:
        """For each op, which of these ops its value is computed from."""
        found: dict[str, frozenset[str]] = defaultdict(frozenset)
        later = self.in_order(self.program.wiring.downstream(names))
        for op in later + later:  # the second pass follows loops' back edges
            own = frozenset({op.name} & names)
            found[op.name] = own.union(*(found[tensor.node] for tensor in self.causes(op)))
        return found

    def causes(self, op: Op) -> list[Tensor]:
        """A choice between two constants has no input that leads back to its predicate."""
        if op.type != "Merge":
            return op.inputs
        return [*op.inputs, *(c.selector.tensor for tensor in op.inputs[:1] for c in self.branches.of(tensor)[-1:])]

    def draws_behind(self, tensors: Iterable[Tensor], stop_at: Container[str] = ()) -> list[Op]:
        return [op for op in self.in_order(self.behind(tensors, stop_at)) if op.chance]

    def in_order(self, names: Iterable[str]) -> list[Op]:
        return [self.program.ops[name] for name in sorted(names, key=self.program.position.__getitem__)]


def is_flag(op: Op) -> bool:
    """Whether the op is a boolean switch such as is_training, set from outside."""
    return op.type in _SET_FROM_OUTSIDE and op.attr("dtype", op.attr("T")) == "bool"
