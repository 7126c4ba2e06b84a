"""Computes the conditions under which each op runs."""

from collections.abc import Container
from typing import NamedTuple, TypeAlias

from tfexplore.graph import op_types
from tfexplore.graph.tensors import Tensor
from tfexplore.program.program import Op, Program


class Selector(NamedTuple):
    """A value that selects a branch: a predicate, a case index, or one element of a mask."""

    tensor: Tensor
    element: int | None = None


class Condition(NamedTuple):
    selector: Selector
    branch: int


Conditions: TypeAlias = tuple[Condition, ...]


class Branches:
    """The conditions of each op, outermost first, found by following Switch and Merge ops forward."""

    def __init__(self, program: Program, skipping: Container[str]) -> None:
        self.program = program
        self.widths: dict[Selector, int] = {}  # The number of cases of each case index. Other selectors are boolean.
        self.only_cases: set[Condition] = set()  # the conditions whose selector has only one case
        self._around: dict[str, Conditions] = {}
        for op in (op for op in program if op.name not in skipping):
            self._around[op.name] = self._merged(op) if op.type == "Merge" else self._joined(op)

    def around(self, op: Op) -> Conditions:
        """Return the conditions under which an op runs."""
        return self._around.get(op.name, ())

    def of(self, tensor: Tensor) -> Conditions:
        """Return the conditions under which a tensor has a value. A Switch adds a condition to its outputs."""
        op = self.program[tensor]
        if op.type not in op_types.SWITCHES or len(op.inputs) != 2:
            return self.around(op)
        selector = Selector(self.program.origin(op.inputs[1]))
        if self.program[selector.tensor].type == "LoopCond":
            return self.around(op)
        if op.type == "_SwitchN":
            self.widths[selector] = op.attr("num_outs")
        return (*self.around(op), Condition(selector, tensor.port))

    def _joined(self, op: Op) -> Conditions:
        parts = [*map(self.of, op.inputs), *(self._around.get(name, ()) for name in op.controls)]
        return tuple(dict.fromkeys(condition for part in parts for condition in part)) if any(parts) else ()

    def _merged(self, op: Op) -> Conditions:
        sides = [self.of(tensor) for tensor in op.inputs if self.program[tensor].type != "NextIteration"]
        if len(op.inputs) == 1 and sides:
            self.only_cases.update(sides[0][-1:])
            return sides[0][:-1]
        return tuple(condition for side in sides[:1] for condition in side if all(condition in s for s in sides))
