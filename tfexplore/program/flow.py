"""Traces how data, such as pixels and boxes, flows through a Program. Shapes and settings are not followed."""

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

# A source brings data into the graph, and a sink passes data out of it.
SOURCES = (
    op_types.ARGUMENTS
    | op_types.ITERATOR_READS
    | op_types.FILE_READS
    | OpSet(rf"MultiDeviceIteratorGetNext.*|OptionalGetValue|QueueDequeue.*|Unstage|Parse.*|{op_types.MISSING}")
)
SINKS = op_types.QUEUE_WRITES | OpSet(f"Stage|{op_types.RESULTS}")

_NOT_CARRYING_DATA = OpSet(
    r"Shape.*|Size|Rank|DrawBoundingBoxes.*|Assert|NoOp|(Not)?Equal|Logical.*|Is\w+"
    r"|Where|Arg(Max|Min)|All|Any|Prod|Moments|(Zeros|Ones)Like|Fill|Range|Histogram.*|Bincount|Extract\w+Shape"
    r"|.*Dataset.*|TensorArray(Size)?(V\d)?|TensorList(Reserve|Length|ElementShape)|Assign.*|Write.*|Substr|OneHot"
)
# The inputs whose data each op type passes to its output. Any other op passes on its first input.
_CARRIERS = {
    _NOT_CARRYING_DATA | op_types.ORDERINGS | op_types.SUMMARIES | SOURCES | SINKS: slice(0),
    op_types.ELEMENTWISE: slice(2),
    op_types.SELECTS: slice(1, 3),
    OpSet(r"Concat|Split"): slice(1, None),
    OpSet(f"{op_types.RAGGED_PACK}|RaggedTensorToSparse"): slice(-1, None),
    OpSet(r"RaggedTensorToTensor"): slice(1, 2),
    OpSet(r"RaggedGather"): slice(-2, -1),
    OpSet(r"ConcatV2"): slice(0, -1),
    OpSet(r"Merge|Pack|AddN|DynamicStitch|TensorListPushBack"): slice(None),
    OpSet(r"TensorArray(Write|Scatter).*"): slice(2, 4),
    OpSet(r"TensorArray(Read|Gather).*|SparseToDense"): slice(2, 3),
    OpSet(r"TensorListSetItem|TensorScatter.*"): slice(0, 3, 2),
}
_VARIABLE_READS = op_types.VARIABLES | OpSet("ReadVariableOp|ResourceGather")
_SET_FROM_OUTSIDE = _VARIABLE_READS | op_types.ARGUMENTS | OpSet("PlaceholderWithDefault")
_MAX_FILTER_SIZE = 16  # A blur kernel or a colour matrix has no larger dimension than this. Model weights usually do.


class Flow:
    """The data flow of a Program.

    `model_ops` holds the names of the ops in and after the model. `random_dependent` holds the names of the ops before
    the model that depend on a random value.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.constants = Arithmetic(program)
        self.model_ops = program.wiring.downstream(op.name for op in program if self._begins_model(op))
        random_ops = (op.name for op in program if op.chance)
        self.random_dependent = program.wiring.downstream(random_ops, stop_at=self.model_ops)
        self._carriers: dict[str, Sequence[int]] = {}

    @cached_property
    def branches(self) -> Branches:
        return Branches(self.program, skipping=self.model_ops)

    @cached_property
    def frames(self) -> dict[str, tuple[str, ...]]:
        return loop_frames(self.program)

    def runs_once(self, tensor: Tensor) -> bool:
        """Return whether a tensor is computed exactly once in every run, outside all branches and loops."""
        return not self.branches.of(tensor) and not self.frames[tensor.node]

    def is_source(self, op: Op) -> bool:
        """Return whether an op brings data in. Decoding a ragged tensor does, unless the program encoded it."""
        return op.type in SOURCES or (op.type == op_types.RAGGED_UNPACK and op.name not in self._after_ragged_packs)

    @cached_property
    def _after_ragged_packs(self) -> set[str]:
        return set().union(*(self.downstream(op.output) for op in self.program if op.type == op_types.RAGGED_PACK))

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
            return any((size or 0) > _MAX_FILTER_SIZE for shape in shapes for size in shape)
        return bool(shapes)

    def carriers(self, op: Op) -> Sequence[int]:
        """Return the indices of the inputs whose data an op passes on."""
        if op.name not in self._carriers:
            self._carriers[op.name] = range(len(op.inputs))[self._carried(op)]
        return self._carriers[op.name]

    def _carried(self, op: Op) -> slice:
        if op.stream or op.type in op_types.PYTHON_CALLBACKS:
            return slice(0)
        if op.type in op_types.REDUCTIONS and len(op.inputs) == 2:
            # The result is then a greyscale image.
            is_over_channels = self.constants.numbers(op.inputs[1]) in ([-1], [2], [3])
            return slice(1) if is_over_channels else slice(0)
        return next((part for types, part in _CARRIERS.items() if op.type in types), slice(1))

    def carried(self, op: Op) -> list[Tensor]:
        return [op.inputs[index] for index in self.carriers(op)]

    def downstream(self, tensor: Tensor, stop_at: Container[str] = ()) -> set[str]:
        """Return the ops that a tensor's data reaches before it enters the model."""

        def carrying_readers(readers: Iterable[tuple[Op, int]]) -> list[str]:
            names = [op.name for op, index in readers if index in self.carriers(op)]
            return [name for name in names if name not in self.model_ops and name not in stop_at]

        first = carrying_readers(self.program.readers_of(tensor))
        return reach(first, lambda name: carrying_readers(self.program.readers[name]))

    def upstream(self, tensors: Iterable[Tensor], stop_at: Container[str] = ()) -> set[str]:
        """Return the ops that the tensors are computed from, excluding the ops in `stop_at`."""

        def outside(inputs: Iterable[Tensor]) -> list[str]:
            return [tensor.node for tensor in inputs if tensor.node not in stop_at]

        return reach(outside(tensors), lambda name: outside(self.causes(self.program.ops[name])))

    def upstream_among(self, names: set[str]) -> dict[str, frozenset[str]]:
        """Return, for each op, the ops among `names` that its value is computed from."""
        found: dict[str, frozenset[str]] = defaultdict(frozenset)
        later = self.in_order(self.program.wiring.downstream(names))
        for op in later + later:  # The second pass follows the back edges of loops.
            own = frozenset({op.name} & names)
            found[op.name] = own.union(*(found[tensor.node] for tensor in self.causes(op)))
        return found

    def causes(self, op: Op) -> list[Tensor]:
        """Return the tensors that determine an op's value.

        For a Merge, this includes the predicate, because a choice between two constants has no input that leads to it.
        """
        if op.type != "Merge":
            return op.inputs
        return [*op.inputs, *(c.selector.tensor for tensor in op.inputs[:1] for c in self.branches.of(tensor)[-1:])]

    def upstream_random_ops(self, tensors: Iterable[Tensor], stop_at: Container[str] = ()) -> list[Op]:
        return [op for op in self.in_order(self.upstream(tensors, stop_at)) if op.chance]

    def in_order(self, names: Iterable[str]) -> list[Op]:
        return [self.program.ops[name] for name in sorted(names, key=self.program.position.__getitem__)]


def is_flag(op: Op) -> bool:
    """Return whether an op is a boolean that is set from outside the graph, such as is_training."""
    return op.type in _SET_FROM_OUTSIDE and op.attr("dtype", op.attr("T")) == "bool"
