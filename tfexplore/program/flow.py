"""How content, as opposed to shapes and settings, travels through a Program."""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from tfexplore.graph.node import VARIABLE_OPS
from tfexplore.graph.ops import op_kind
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.branches import Branches
from tfexplore.program.loops import loop_frames
from tfexplore.program.program import Op, Program

# Ops whose values come from outside the graph's arithmetic.
SOURCES = re.compile(
    r"Placeholder(V2)?|_Arg|IteratorGetNext.*|MultiDeviceIteratorGetNext.*|OptionalGetValue|QueueDequeue.*"
    r"|Unstage|ReaderRead.*|Parse.*|_Missing"
)
SINKS = re.compile(r"QueueEnqueue.*|_Retval|Stage")
ELEMENTWISE = frozenset({"Add", "AddV2", "Sub", "Mul", "Div", "RealDiv", "Maximum", "Minimum", "BiasAdd"})

_CARRYING_NOTHING = re.compile(
    r"Shape.*|Size|Rank|.*Summary.*|DrawBoundingBoxes.*|Assert|NoOp|(Not)?Equal|Less.*|Greater.*|Logical.*|Is\w+"
    r"|Where|Arg(Max|Min)|All|Any|Prod|Moments|(Zeros|Ones)Like|Fill|Range|Histogram.*|Bincount|Extract\w+Shape"
    r"|.*Dataset.*|TensorArray(Size)?(V\d)?|TensorList(Reserve|Length|ElementShape)|Assign.*|Write.*|Substr|OneHot"
    rf"|{SOURCES.pattern}|{SINKS.pattern}"
)
_REDUCTIONS = frozenset({"Mean", "Sum", "Max", "Min"})
_CARRIERS = {
    r"Select(V2)?": slice(1, 3),
    r"Concat|Split": slice(1, None),
    r"ConcatV2": slice(0, -1),
    r"Merge|Pack|AddN|DynamicStitch|TensorListPushBack": slice(None),
    r"TensorArray(Write|Scatter).*": slice(2, 4),
    r"TensorArray(Read|Gather).*": slice(2, 3),
    r"TensorListSetItem|TensorScatter.*": slice(0, 3, 2),
}


class Flow:
    """What a Program looks like from the data's side."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.constants = Arithmetic(program)
        self.learned = program.wiring.downstream(op.name for op in program if self._begins_model(op))
        self.drawn = program.wiring.downstream((op.name for op in program if op.stream), stop_at=self.learned)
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
        if op.kind in VARIABLE_OPS or op.kind in ("ReadVariableOp", "ResourceGather"):
            return not is_flag(op)
        kind = op_kind(op.kind)
        if kind not in ("convolution", "matrix product", "normalisation"):
            return False
        # Colour matrices and blur kernels are small or computed; weights are large constants or variables.
        weights = [self.program[self.program.origin(tensor)] for tensor in op.inputs[1:2]]
        shapes = [self.program.shape(weight.output) or () for weight in weights if weight.kind == "Const"]
        if op.kind.startswith("Depthwise") or kind == "matrix product":
            return any((size or 0) > 16 for shape in shapes for size in shape)
        return kind == "normalisation" or bool(shapes)

    def carriers(self, op: Op) -> Sequence[int]:
        """Which inputs' content the op passes on."""
        if op.name not in self._carriers:
            self._carriers[op.name] = range(len(op.inputs))[self._carried(op)]
        return self._carriers[op.name]

    def _carried(self, op: Op) -> slice:
        if op.kind in ELEMENTWISE:
            return slice(2)
        if op.kind in _REDUCTIONS and len(op.inputs) == 2:  # over the channels it is a grey image
            return slice(self.constants.numbers(op.inputs[1]) in ([-1], [2], [3]))
        if _CARRYING_NOTHING.fullmatch(op.kind) or op.stream:
            return slice(0)
        return next((part for kinds, part in _CARRIERS.items() if re.fullmatch(kinds, op.kind)), slice(1))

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

        return reach(outside(tensors), lambda name: outside(self._causes(self.program.ops[name])))

    def _causes(self, op: Op) -> list[Tensor]:
        """A choice between two constants has no input that leads back to its predicate."""
        if op.kind != "Merge":
            return op.inputs
        return [*op.inputs, *(c.selector.tensor for tensor in op.inputs[:1] for c in self.branches.of(tensor)[-1:])]

    def draws_behind(self, tensors: Iterable[Tensor], stop_at: Container[str] = ()) -> list[Op]:
        return [op for op in self.in_order(self.behind(tensors, stop_at)) if op.stream]

    def in_order(self, names: Iterable[str]) -> list[Op]:
        return [self.program.ops[name] for name in sorted(names, key=self.program.position.__getitem__)]


def is_flag(op: Op) -> bool:
    """Whether the op is a boolean switch such as is_training, set from outside."""
    settable = op.kind in VARIABLE_OPS or op.kind in (
        "Placeholder",
        "PlaceholderWithDefault",
        "ReadVariableOp",
        "_Arg",
    )
    return settable and op.attr("dtype", op.attr("T")) == "bool"
