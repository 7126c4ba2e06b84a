"""Extracts one image's route from a Program, and assembles its Plan."""

from collections.abc import Mapping, Sequence

from tfexplore.augment.annotations import ANNOTATION_TYPES
from tfexplore.augment.annotations.base import Search
from tfexplore.augment.find.decisions import decisions_of
from tfexplore.augment.find.hosts import Host
from tfexplore.augment.find.naming import name_decisions
from tfexplore.augment.find.other_outputs import OutputClassifier
from tfexplore.augment.model import (
    BOXES,
    AnnotationPlan,
    Decision,
    Item,
    Option,
    OtherOutputs,
    Plan,
    PlannedStep,
    Port,
    When,
)
from tfexplore.augment.paths import walk_decisions
from tfexplore.augment.route.forks import forks_of
from tfexplore.augment.route.pixel_range import expected_white
from tfexplore.augment.route.route import Route
from tfexplore.augment.route.side_inputs import SideInputs, port_between, value_ports
from tfexplore.augment.step_kinds import Change
from tfexplore.augment.steps.planning import input_step, planned_steps
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.flow import SOURCES, is_flag
from tfexplore.program.program import Op, Program


def plan_of(
    route: Route,
    host: Host,
    formats: Mapping[str, object],
    entries: Mapping[str, Tensor | None],
    other_images: Sequence[Route] = (),
    partners: Sequence[Route] = (),
) -> Plan:
    """Return the plan for an image's route.

    Args:
        route: The route of the image.
        host: The program that contains the route.
        formats: The formats that the user gave, by the name of the annotation.
        entries: The inputs that the user named, by the name of the annotation.
        other_images: The routes of other inputs that have the shape of an image, and may be annotations.
        partners: The routes of the images that are mixed with this image.
    """
    image, steps = route.port, planned_steps(route)
    inputs = SideInputs(route, mixes_images=any(step.kind.change is Change.MIX for step in steps))
    annotations: dict[str, AnnotationPlan] = {}
    for each in (each for each in reversed(ANNOTATION_TYPES) if each.name not in annotations):
        taken = {found.port.entry for found in annotations.values()}
        given = entries.get(each.name), formats.get(each.name)
        if found := each.find(Search(inputs, host.examples, other_images, *given, taken, host.data_source.are_paired)):
            annotations = {each.name: found, **annotations}
    labels = inputs.labels(has_boxes=BOXES in annotations)

    batched = _batched_ops(route, host)
    for step in steps:
        for name, annotation in annotations.items():
            step.annotations[name] = inputs.at_step(step, annotation.port.entry, annotation.carriers)
        step.cached_by = host.maps.cached_by.get(_stored_op(step, route)) if host.maps else None
        step.takes_batch = step.id in batched and "N" in step.layout
    outline = _outline_of(steps, decisions_of(forks_of(route), route), route.program)
    name_decisions(list(walk_decisions(outline)))

    ports = [port for port in (image, *(found.port for found in annotations.values()), labels) if port]
    ends = [end for annotation in annotations.values() for end in annotation.ends]
    program, other_inputs = _cut_out(route, ports, ends)
    others = OutputClassifier(inputs, host, steps, annotations, partners).classify(other_images)
    whole, all_inputs = _cut_out(route, ports, [*ends, *others.tensors]) if others.tensors else (Program([]), [])
    batching = host.maps.batching.names if host.maps else []
    partner_entries = {partner.entry.tensor for partner in partners}
    return Plan(
        program=program,
        image=image,
        annotations=annotations,
        labels=labels,
        partners=[port for port in other_inputs if port.entry in partner_entries],
        missing_inputs=[port for port in other_inputs if port.entry not in partner_entries],
        white=expected_white(route, host.examples.get(image.entry)),
        input_step=input_step(route),
        steps=steps,
        outline=outline,
        decisions=list(walk_decisions(outline)),
        decoder=_unusual_decoder(route.entry.decoder),
        batching=[name for name in batching if name in program.ops],
        runs_python=host.is_live and any(op.type in op_types.PYTHON_CALLBACKS for op in program),
        repeats=any(_feeds_image_back(op, route) for op in route.ops),
        other_outputs=OtherOutputs(whole, [p for p in all_inputs if p.entry not in partner_entries], batching, *others),
    )


def _batched_ops(route: Route, host: Host) -> set[str]:
    if not host.maps or not (batching := host.maps.batching).has_several:
        return set()
    return route.reached if batching.is_source_batched else route.program.wiring.downstream(batching.names)


def _stored_op(step: PlannedStep, route: Route) -> str:
    op = route.program[step.tensor]
    return op.inputs[1].node if op.type == op_types.CALLBACK_RESULT else op.name


def _unusual_decoder(op: Op | None) -> Op | None:
    if op is None:
        return None
    is_usual = op.attr("ratio", 1) == 1 and op.attr("channels", 0) != 4 and not op.attr("dct_method")
    return None if is_usual and op.dtypes == ["uint8"] else op


def _feeds_image_back(op: Op, route: Route) -> bool:
    source = route.program[route.program.origin(op.inputs[0])] if op.type == "NextIteration" else None
    return source is not None and source.type not in op_types.TENSOR_LISTS


def _cut_out(route: Route, ports: list[Port], more_outputs: list[Tensor]) -> tuple[Program, list[Port]]:
    """Return the ops between the ports' entries and outputs, and the other inputs that those ops need."""
    whole, entries = route.program, {port.entry for port in ports}
    outputs = [tensor.node for tensor in (*(port.output for port in ports), *more_outputs)]
    entry_ops = {tensor.node for tensor in entries}

    def cut(op: Op) -> Op:
        if op.name in entry_ops or is_flag(op) or _is_input(op, whole):
            # Inside a loop, an input keeps its dependencies, so that it runs once per iteration.
            return Op(op.name, op_types.FED, [], op.needs if route.flow.frames[op.name] else [])
        return op

    def gather(replaced: dict[str, Op]) -> list[Op]:
        names = reach(outputs, lambda n: (replaced.get(n) or cut(whole.ops[n])).needs)
        return [replaced.get(op.name) or cut(op) for op in route.flow.in_order(names)]

    def missing(ops: list[Op]) -> list[Tensor]:
        fed = {op.name for op in ops if op.type == op_types.FED}
        read = (tensor for op in ops for tensor in op.inputs if tensor.node in fed)
        # The row splits of a ragged tensor are fed together with its values.
        values = (value_ports(whole[t])[0] if whole[t].type == op_types.RAGGED_UNPACK else t for t in read)
        return [tensor for tensor in dict.fromkeys(values) if tensor not in entries]

    # An assertion about a synthetic value could fail although the user's pipeline is correct.
    first = Program(gather({}))
    synthetic = [op.name for tensor in missing(list(first)) for op, _ in first.readers_of(tensor)]
    depends_on_synthetic = reach(
        synthetic, lambda name: (op.name for op, _ in first.readers[name] if op.name not in route.pixels)
    )
    asserts = [op for op in first if op.type == "Assert" and op.name in depends_on_synthetic]
    ops = gather({op.name: Op(op.name, "NoOp", [], op.controls) for op in asserts})
    return Program(ops), [port_between(tensor, tensor, whole) for tensor in missing(ops)]


def _is_input(op: Op, program: Program) -> bool:
    # Synthetic values for the parts of a ragged or sparse tensor would contradict each other.
    if op.type in (op_types.RAGGED_UNPACK, "SparseToDense"):
        op = program[program.origin(op.inputs[0])]
    return op.type in SOURCES and op.type != op_types.MISSING


def _outline_of(steps: list[PlannedStep], decisions: list[Decision], program: Program) -> list[Item]:
    """Arrange the steps and decisions as a tree."""

    def position(item: Item) -> int:
        return item.position if isinstance(item, Decision) else program.position[item.tensor.node]

    top: list[Item] = []
    items: list[Item] = [*steps, *decisions]
    for item in sorted(items, key=position):
        parent, options = _innermost(item.guard if isinstance(item, Decision) else item.when, decisions)
        if isinstance(item, Decision):
            item.parent = parent
        if parent is None:
            top.append(item)
        for option in options:
            option.contents.append(item)
    return top


def _innermost(when: When, decisions: list[Decision]) -> tuple[Decision | None, list[Option]]:
    """Return the innermost decision that the conditions refer to, and the options that they allow."""
    around = [(d, options) for d in decisions if (options := d.options_under(when)) is not None and d.guard < when]
    return max(around, key=lambda pair: len(pair[0].guard), default=(None, []))
