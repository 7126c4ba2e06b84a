"""Turns each group of ops into a PlannedStep, with its tensors and the random ops that control it."""

from collections.abc import Iterator
from dataclasses import replace

from tfexplore.augment.model import Collected, Corner, PlannedStep, RandomParameter
from tfexplore.augment.route.axes import sliced_axes
from tfexplore.augment.route.forks import masked_flips
from tfexplore.augment.route.route import Route
from tfexplore.augment.step_kinds import FLIP_OF_AXIS, Change, Effect, Quantity, StepKind
from tfexplore.augment.steps.grouping import op_groups
from tfexplore.augment.steps.idioms import OpGroup
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Distribution, OpSet
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.arithmetic import RESHAPING, is_per_pixel
from tfexplore.program.branches import Condition
from tfexplore.program.program import Op

_SCALING_OPS = op_types.SUMS | RESHAPING | OpSet("Mul|RealDiv|Identity|Neg")
_LIST_STACKS = OpSet("TensorListStack|TensorListConcatV2")


def input_step(route: Route) -> PlannedStep:
    return _step_at(route.entry.tensor, Effect.of(StepKind.INPUT), route)


def planned_steps(route: Route) -> list[PlannedStep]:
    steps = []
    for group in op_groups(route):
        for step in _steps_of(group, route):
            step.source = _whole_image(route.image_inputs(group.ops[0])[0], group, route)
            causes = _causes(step, group, route)
            step.draws = tuple(op.name for op in causes if op.chance)
            step.fixed_draws = tuple(op.name for op in causes if op.distribution and not op.stream)
            steps.append(step)
    return steps


def _whole_image(source: Tensor, group: OpGroup, route: Route) -> Tensor:
    """Return the image before it was split into channels, if the step joins them again."""
    op = route.program[source]
    is_split = op.type in ("Split", "SplitV", "Unpack") and any(each.type in op_types.JOINS for each in group.ops)
    return route.image_inputs(op)[0] if is_split else source


def _causes(step: PlannedStep, group: OpGroup, route: Route) -> list[Op]:
    """Return the ops that compute a step's parameters, and those that choose its branch."""
    selectors = [condition.selector.tensor for condition in step.when]
    settings = [tensor for op in group.ops for tensor in route.settings(op)]

    def inputs(name: str) -> list[str]:
        op = route.program.ops[name]
        if op.distribution or op.chance or op.type == "Shape":
            return []
        return [tensor.node for tensor in route.flow.causes(op) if tensor.node not in route.pixels]

    return route.flow.in_order(reach((tensor.node for tensor in (*selectors, *settings)), inputs))


def _step_at(tensor: Tensor, effect: Effect, route: Route) -> PlannedStep:
    op = route.program[tensor]
    written = route.program[op.inputs[1]].node if op.type == op_types.CALLBACK_RESULT else op.node
    return PlannedStep(
        id=op.name,
        effect=effect,
        source=tensor,
        tensor=tensor,
        layout=route.layouts[op.name],
        node=written.name if written else op.name,
        function=written.graph.name if written and written.graph.is_function else None,
        when=route.when.get(op.name, frozenset()),
    )


def _steps_of(group: OpGroup, route: Route) -> Iterator[PlannedStep]:
    kind, last = group.effect.kind, group.ops[-1]
    if last.type in ("MatMul", "Mean", "GatherNd"):
        last = _reshaped(last, route)
    if flips := masked_flips(last, route):
        for selector, axis in flips.items():
            step = _step_at(last.output, Effect.of(FLIP_OF_AXIS[axis]), route)
            yield replace(step, id=f"{step.id}[{selector.element}]", when=step.when | {Condition(selector, 1)})
        return
    draws = dict.fromkeys(draw for op in group.ops for draw in route.direct_draws(op))
    amounts = [draw for draw in draws if not is_per_pixel(draw, route.constants)]
    parameters = [_parameter(kind.quantity, draw, route) for draw in amounts]
    yield replace(
        _step_at(last.output, group.effect, route),
        parameters=tuple(each for each in parameters if not _is_sorted(each.amount, route)),
        corner=_corner(last, route) if kind.change is Change.CROP else None,
    )


def _reshaped(op: Op, route: Route) -> Op:
    """Return the reshape after an op. Mixing channels or gathering pixels leaves a result without an image's axes."""
    while shaping := [r for r, _ in route.program.readers[op.name] if r.type in RESHAPING and r.name in route.when]:
        op = shaping[0]
    return op


def _parameter(quantity: Quantity, draw: Op, route: Route) -> RandomParameter:
    """Follow a random value through the arithmetic that scales it to its range."""
    amount, operands, collected = draw.output, list[Tensor](), None
    while True:
        readers = [op for op, _ in route.program.readers_of(amount) if op.type != "Shape"]
        if len(readers) == 1 and _scales(readers[0], amount, draw, route):
            operands += [tensor for tensor in readers[0].inputs if tensor != amount]
            amount = readers[0].output
        elif len(readers) == 1 and not collected and (collected := _collected(readers[0], route)):
            amount = collected.stacked
        else:
            break
    if any(op.type in ("Sin", "Cos", "Tan") for op in readers):
        quantity = Quantity.DEGREES
    elif len(readers) == 1 and readers[0].type in op_types.ORDERINGS:
        quantity = Quantity.CHOICE
    elif quantity is Quantity.OFFSET and [op.type for op in readers] == ["Cast"]:  # It is cut to whole pixels.
        amount = readers[0].output
    return RandomParameter(quantity, draw.name, amount, tuple(operands), collected)


def _is_sorted(draws: Tensor, route: Route) -> bool:
    """Return whether the random values are sorted. Such values implement a shuffle, and are not a parameter."""
    return any(op.type == "TopKV2" for op, _ in route.program.readers_of(draws))


def _collected(write: Op, route: Route) -> Collected | None:
    if write.type != "TensorListSetItem":
        return None

    def readers(name: str) -> list[str]:
        is_stack = route.program.ops[name].type in _LIST_STACKS
        return [] if is_stack else [op.name for op, _ in route.program.readers[name]]

    stacks = [name for name in reach([write.name], readers) if route.program.ops[name].type in _LIST_STACKS]
    return Collected(write.inputs[2], Tensor(stacks[0])) if len(stacks) == 1 else None


def _scales(op: Op, amount: Tensor, draw: Op, route: Route) -> bool:
    if op.name in route.pixels or (op.type == "RealDiv" and op.inputs[0] != amount):
        return False
    is_integer = draw.distribution in (Distribution.UNIFORM_INT, Distribution.UNIFORM_FULL_INT)
    return op.type in _SCALING_OPS or (is_integer and op.type in op_types.MODULOS)


def _corner(op: Op, route: Route) -> Corner | None:
    layout = route.layout_before(op)
    if op.type == "DecodeAndCropJpeg":
        return Corner(op.inputs[1], 0, 1)
    if op.type == "Slice":
        return Corner(op.inputs[1], layout.find("H"), layout.find("W"))
    if op.type == "StridedSlice":
        cut = {part.axis: part.position for part in sliced_axes(op, layout, route.constants) if not part.is_whole}
        return Corner(op.inputs[1], cut.get("H"), cut.get("W"))
    return None
