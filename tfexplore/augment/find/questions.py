"""Describes a decision's predicate in words, if it is one of the common tests."""

from tfexplore.augment.model import Decision
from tfexplore.augment.route.route import Route
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Tensor


def question_of(decision: Decision, route: Route) -> str:
    predicate = next(iter(decision.cases)).tensor
    program, op = route.program, route.program[predicate]
    equalities = (each for each in route.ops_behind([predicate]) if each.type == "Equal")
    if any(all(program[side].type == "Shape" for side in equality.inputs) for equality in equalities):
        return "Crop changed the size" if op.type in ("LogicalNot", "Less") else "Crop kept the whole image"
    if op.type in op_types.ORDERINGS:
        larger, smaller = op.inputs if op.type.startswith("Greater") else reversed(op.inputs)
        sides = (_measured_axis(larger, route), _measured_axis(smaller, route))
        if question := {("H", "W"): "Taller than wide", ("W", "H"): "Wider than tall"}.get(sides):
            return question
        if sides[0] == "count" and route.constants.number(smaller) == 0:
            return "Has boxes"
    return f"{'Coin' if decision.is_chance else 'Condition'} {predicate.node}"


def _measured_axis(tensor: Tensor, route: Route) -> str:
    """Return the image axis whose length the tensor holds, or "count" for the length of other data."""
    program, index = route.program, None
    tensor = program.origin(tensor)
    while (op := program[tensor]).type in ("Cast", "StridedSlice", "Unpack"):
        if op.type != "Cast":
            index = tensor.port if op.type == "Unpack" else route.constants.number(op.inputs[1])
        tensor = program.origin(op.inputs[0])
    if op.type != "Shape" or index is None:
        return ""
    layout = route.layouts.get(op.inputs[0].node) if route.has_pixels(op.inputs[0]) else None
    return layout[index % len(layout)] if layout else "count"
