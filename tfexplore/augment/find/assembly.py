"""Cuts one image's route out of a Program, and assembles its Plan."""

from collections.abc import Container, Iterator
from dataclasses import replace

from tfexplore.augment.find.decisions import decisions_of
from tfexplore.augment.find.naming import name_decisions
from tfexplore.augment.find.outline import outline_of
from tfexplore.augment.model import Plan, Port
from tfexplore.augment.paths import walk_decisions
from tfexplore.augment.route.companions import Companions, Endpoints
from tfexplore.augment.route.forks import forks_of
from tfexplore.augment.route.pixel_range import expected_white
from tfexplore.augment.route.route import Route
from tfexplore.augment.steps.planning import input_step, planned_steps
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Distribution
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.allowed import refusal
from tfexplore.program.flow import SOURCES, is_flag
from tfexplore.program.program import Op, Program
from tfexplore.wording import listed


def plan_of(
    route: Route,
    output: Tensor,
    masks: Route | None = None,
    boxes_entry: Tensor | None = None,
    partners: Container[Tensor] = (),
) -> Plan:
    """`partners` are where other images enter, to be blended with this one."""
    companions = Companions(route, output)
    boxes = companions.boxes(boxes_entry)
    labels = companions.labels(has_boxes=boxes is not None)
    mask_ends = Endpoints(masks.entry.tensor, masks.output) if masks and masks.output else None
    steps = [
        replace(
            step,
            boxes=companions.at_step(step, boxes) if boxes else (),
            masks=companions.at_step(step, mask_ends) if mask_ends else (),
        )
        for step in planned_steps(route)
    ]
    outline = outline_of(steps, decisions_of(forks_of(route, output), route), route.program)
    name_decisions(list(walk_decisions(outline)), route)
    image = _image_port(route, output)
    mask_port = _image_port(masks, masks.output) if masks and masks.output else None
    box_port = _port(boxes, route.program) if boxes else None
    label_port = _port(labels, route.program) if labels else None
    program, other_inputs = _cut_out(route, [port for port in (image, box_port, label_port, mask_port) if port])
    box_way = companions.way(boxes) if boxes else set()
    plan = Plan(
        program=program,
        image=image,
        boxes=box_port,
        labels=label_port,
        masks=mask_port,
        partners=[port for port in other_inputs if port.entry in partners],
        stand_ins=[port for port in other_inputs if port.entry not in partners],
        white=expected_white(route),
        input_step=input_step(route),
        steps=steps,
        outline=outline,
        decisions=list(walk_decisions(outline)),
        box_sources={name: route.flow.carried(route.program.ops[name]) for name in box_way},
        repeats=any(_feeds_image_back(op, route) for op in route.ops),
    )
    plan.notes = list(_notes(plan))
    return plan


def _port(ends: Endpoints, program: Program) -> Port:
    return Port(*ends, program.dtype(ends.entry) or "float32", program.shape(ends.entry))


def _image_port(route: Route, output: Tensor) -> Port:
    entry = route.entry
    layouts = (route.layouts[entry.tensor.node], route.layouts.get(output.node, "HWC"))
    return Port(entry.tensor, output, entry.dtype, entry.shape, *layouts)


def _feeds_image_back(op: Op, route: Route) -> bool:
    source = route.program[route.program.origin(op.inputs[0])] if op.type == "NextIteration" else None
    return source is not None and source.type not in op_types.TENSOR_LISTS


def _cut_out(route: Route, ports: list[Port]) -> tuple[Program, list[Port]]:
    """The ops between the ports' entries and outputs, and the further inputs that those need."""
    whole, entries = route.program, {port.entry for port in ports}
    entry_ops = {tensor.node for tensor in entries}

    def cut(op: Op) -> Op:
        if op.name in entry_ops or is_flag(op) or (op.type in SOURCES and op.type != op_types.MISSING):
            # Within a loop, an input still waits for its turn.
            return Op(op.name, op_types.FED, [], op.needs if route.flow.frames[op.name] else [])
        return op

    def gather(replaced: dict[str, Op]) -> list[Op]:
        names = reach((port.output.node for port in ports), lambda n: (replaced.get(n) or cut(whole.ops[n])).needs)
        return [replaced.get(op.name) or cut(op) for op in route.flow.in_order(names)]

    def missing(ops: list[Op]) -> list[Tensor]:
        fed = {op.name for op in ops if op.type == op_types.FED}
        return list(dict.fromkeys(t for op in ops for t in op.inputs if t.node in fed and t not in entries))

    # An assertion about a value that we made up would fail for no fault of the user's.
    first = Program(gather({}))
    made_up = [op.name for tensor in missing(list(first)) for op, _ in first.readers_of(tensor)]
    doubtful = reach(made_up, lambda name: (op.name for op, _ in first.readers[name] if op.name not in route.pixels))
    asserts = [op for op in first if op.type == "Assert" and op.name in doubtful]
    ops = gather({op.name: Op(op.name, "NoOp", [], op.controls) for op in asserts})
    return Program(ops), [_port(Endpoints(tensor, tensor), whole) for tensor in missing(ops)]


def _notes(plan: Plan) -> Iterator[str]:
    if plan.image.dtype.startswith("float"):
        yield f"The graph takes {plan.image.dtype} pixels; photographs are given as 0..{plan.white:g}."
    for port in plan.partners:
        yield f"{port.entry} is a second image to blend with; it is given the same one."
    if made_up := [str(port.entry) for port in plan.stand_ins if port.dtype != "string"]:
        yield f"Inputs that the file does not hold are given the value 1, or true: {listed(made_up, 2)}."
    shuffles = (op.name for op in plan.program if op.stream and op.distribution is Distribution.SHUFFLE)
    shuffled = plan.program.wiring.downstream(shuffles)
    if sum(any(s.tensor.node in shuffled for s in decision.cases) for decision in plan.decisions) > 1:
        yield "Several decisions follow from one shuffled order, so some of the listed paths never occur."
    first_of_type = {op.type: op for op in reversed(list(plan.program)) if op.type != op_types.FED}
    for op in first_of_type.values():
        if reason := refusal(op.type):
            yield f"Node {op.name!r} cannot run: its op {op.type} {reason}."
