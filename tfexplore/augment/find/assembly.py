"""All that is needed to run one pipeline, as plain data that any worker can take."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tfexplore.augment.find.decisions import Decision, Option, decisions_of
from tfexplore.augment.find.outline import Choices, Item, outline_of, walk_decisions
from tfexplore.augment.route.companions import Companions, Passage
from tfexplore.augment.route.forks import gates_of
from tfexplore.augment.route.pixel_range import expected_white
from tfexplore.augment.route.route import Route
from tfexplore.augment.steps.planning import Recipe, place_of, recipes_of
from tfexplore.graph.tensors import Shape, Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.allowed import refusal
from tfexplore.program.flow import SOURCES, is_flag
from tfexplore.program.lowering import MISSING
from tfexplore.program.program import FED, Op, Program
from tfexplore.wording import listed


class Port(NamedTuple):
    """Where something enters and leaves the pipeline, and in what form it must enter."""

    entry: Tensor
    output: Tensor
    dtype: str
    shape: Shape | None
    layout: str = ""
    output_layout: str = ""


@dataclass
class Plan:
    program: Program
    image: Port
    boxes: Port | None
    labels: Port | None
    masks: Port | None
    white: float  # the value of a white pixel at the entry
    stand_ins: list[Port]  # other inputs, which the file does not hold; one with a layout is a second image
    first_step: Recipe
    recipes: list[Recipe]
    outline: list[Item]
    decisions: list[Decision]
    box_sources: dict[str, list[Tensor]]  # for each op that carries boxes, the inputs that they come from
    repeats: bool  # whether a loop works on the same image again, rather than on the next of a batch
    notes: list[str] = field(default_factory=list)

    def options_holding(self, recipe: Recipe) -> list[tuple[Decision, Option]]:
        """The options that a step is directly in; none for a step that every run takes."""
        return [(d, option) for d in self.decisions for option in d.options if recipe in option.contents]

    def takes(self, recipe: Recipe, choices: Choices) -> bool:
        holding = self.options_holding(recipe)
        return not holding or any(choices.get(decision.name) == option.label for decision, option in holding)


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
    mask_passage = Passage(masks.entry.tensor, masks.output) if masks and masks.output else None
    recipes = [
        replace(
            recipe,
            boxes=companions.at_step(recipe, boxes) if boxes else (),
            masks=companions.at_step(recipe, mask_passage) if mask_passage else (),
        )
        for recipe in recipes_of(route)
    ]
    outline = outline_of(recipes, decisions_of(gates_of(route, output), route), route)
    image = _image_port(route, output)
    mask_port = _image_port(masks, masks.output) if masks and masks.output else None
    box_port, label_port = (_port(passage, route.program) if passage else None for passage in (boxes, labels))
    program, stand_ins = _cut_out(route, [port for port in (image, box_port, label_port, mask_port) if port])
    box_way = companions.way(boxes) if boxes else set()
    plan = Plan(
        program=program,
        image=image,
        boxes=box_port,
        labels=label_port,
        masks=mask_port,
        white=expected_white(route),
        stand_ins=[port._replace(layout=image.layout) if port.entry in partners else port for port in stand_ins],
        first_step=Recipe("Input", "input", image.entry, image.layout, *place_of(route.program[image.entry])),
        recipes=recipes,
        outline=outline,
        decisions=list(walk_decisions(outline)),
        box_sources={name: route.flow.carried(route.program.ops[name]) for name in box_way},
        repeats=any(_feeds_image_back(op, route) for op in route.ops),
    )
    plan.notes = _notes(plan)
    return plan


def _port(passage: Passage, program: Program) -> Port:
    return Port(*passage, program.dtype(passage.entry) or "float32", program.shape(passage.entry))


def _image_port(route: Route, output: Tensor) -> Port:
    entry = route.entry
    layouts = (route.layouts[entry.tensor.node], route.layouts.get(output.node, "HWC"))
    return Port(entry.tensor, output, entry.dtype, entry.shape, *layouts)


def _feeds_image_back(op: Op, route: Route) -> bool:
    source = route.program[route.program.origin(op.inputs[0])] if op.kind == "NextIteration" else None
    return source is not None and not source.kind.startswith(("TensorArray", "TensorList"))


def _cut_out(route: Route, ports: list[Port]) -> tuple[Program, list[Port]]:
    """The ops between the ports' entries and outputs, and the further inputs that those need."""
    whole, entries = route.program, {port.entry for port in ports}
    entry_ops = {tensor.node for tensor in entries}

    def cut(op: Op) -> Op:
        if op.name in entry_ops or is_flag(op) or (SOURCES.fullmatch(op.kind) and op.kind != MISSING):
            # Within a loop, an input still waits for its turn.
            return Op(op.name, FED, [], op.needs if route.flow.frames[op.name] else [])
        return op

    def gather(replaced: dict[str, Op]) -> list[Op]:
        names = reach((port.output.node for port in ports), lambda n: (replaced.get(n) or cut(whole.ops[n])).needs)
        return [replaced.get(op.name) or cut(op) for op in route.flow.in_order(names)]

    def missing(ops: list[Op]) -> list[Tensor]:
        fed = {op.name for op in ops if op.kind == FED}
        return list(dict.fromkeys(t for op in ops for t in op.inputs if t.node in fed and t not in entries))

    # An assertion about a value that we made up would fail for no fault of the user's.
    first = Program(gather({}))
    made_up = [op.name for tensor in missing(list(first)) for op, _ in first.readers_of(tensor)]
    doubtful = reach(made_up, lambda name: (op.name for op, _ in first.readers[name] if op.name not in route.pixels))
    asserts = [op for op in first if op.kind == "Assert" and op.name in doubtful]
    ops = gather({op.name: Op(op.name, "NoOp", [], op.controls) for op in asserts})
    return Program(ops), [_port(Passage(tensor, tensor), whole) for tensor in missing(ops)]


def _notes(plan: Plan) -> list[str]:
    notes = []
    if plan.image.dtype.startswith("float"):
        notes.append(f"The graph takes {plan.image.dtype} pixels; photographs are given as 0..{plan.white:g}.")
    notes += [
        f"{port.entry} is a second image to blend with; it is given the same one."
        for port in plan.stand_ins
        if port.layout
    ]
    if made_up := [str(port.entry) for port in plan.stand_ins if not port.layout and port.dtype != "string"]:
        notes.append(f"Inputs that the file does not hold are given the value 1, or true: {listed(made_up, 2)}.")
    drawing = plan.program.wiring.downstream(op.name for op in plan.program if op.stream and "Shuffle" in op.kind)
    if sum(any(s.tensor.node in drawing for s in decision.cases) for decision in plan.decisions) > 1:
        notes.append("Several decisions follow from one shuffled order, so some of the listed paths never occur.")
    blockers = {op.kind: op for op in reversed(list(plan.program)) if op.kind != FED and refusal(op.kind)}
    return notes + [f"Node {op.name!r} cannot run: its op {kind} {refusal(kind)}." for kind, op in blockers.items()]
