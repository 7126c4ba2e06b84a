"""What is known of each step before it runs: its title, its tensors, and the draws that set it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tfexplore.augment.route.axes import slice_parts
from tfexplore.augment.route.route import Route, When
from tfexplore.augment.steps.grouping import Phrase, phrases
from tfexplore.augment.steps.op_effects import FLIPS
from tfexplore.graph.tensors import Tensor
from tfexplore.program.arithmetic import RESHAPING, is_per_pixel
from tfexplore.program.branches import Condition, Selector
from tfexplore.program.program import Op

_AFFINE = frozenset({"Mul", "Add", "AddV2", "Sub", "RealDiv", "Identity"}) | RESHAPING
_AMOUNTS = {"Brightness": "delta", "Hue": "delta", "Rotate": "angle", "JPEG quality": "quality", "Shift": "pixels"}


class Knob(NamedTuple):
    """A draw that sets an amount, and the arithmetic that scales it to its range."""

    label: str
    draw: str
    amount: Tensor
    operands: tuple[Tensor, ...] = ()
    is_angle: bool = False


class Corner(NamedTuple):
    """Where a crop begins: a vector, and the positions in it of the top and the left."""

    tensor: Tensor
    top: int | None
    left: int | None


@dataclass(frozen=True, eq=False)
class Recipe:
    title: str
    code: str
    tensor: Tensor
    layout: str
    node: str
    function: str | None
    when: When = frozenset()
    knobs: tuple[Knob, ...] = ()
    corner: Corner | None = None
    boxes: tuple[Tensor, ...] = ()  # where the step's boxes may be, the likeliest first
    masks: tuple[Tensor, ...] = ()

    @property
    def only_recodes(self) -> bool:
        """Whether the step changes how colours are stored, rather than the picture."""
        return self.code in ("affine", "to_int", "standardise", "centre", "spread", "reorder")


def recipes_of(route: Route) -> list[Recipe]:
    return [recipe for phrase in phrases(route) for recipe in _recipes(phrase, route)]


def place_of(op: Op) -> tuple[str, str | None]:
    """The node that an op came from, and the function that holds it."""
    if op.node is None:
        return op.name, None
    return op.node.name, op.node.graph.name if op.node.graph.is_function else None


def _recipes(phrase: Phrase, route: Route) -> Iterator[Recipe]:
    verb, last = phrase.verb, phrase.ops[-1]
    if last.kind in ("MatMul", "Mean"):
        last = _reshaped(last, route)
    if route.when[last.name] and verb.title.startswith(("Scale by", "Shift by")):
        verb = verb._replace(code="colour")  # on one branch alone, it is an effect rather than another range
    place = (last.output, route.layouts[last.name], *place_of(last))
    recipe = Recipe(verb.title, verb.code, *place, route.when[last.name])
    if masked := masked_flips(last, route):
        for selector, axis in masked.items():
            flip = FLIPS[axis]
            yield replace(recipe, title=flip.title, code=flip.code, when=recipe.when | {Condition(selector, 1)})
        return
    draws = {draw.name: draw for op in phrase.ops for draw in route.direct_draws(op)}
    label = "offset" if verb.code == "crop" else _AMOUNTS.get(verb.title, "factor")
    knobs = [_knob(label, draw, route) for draw in draws.values() if not is_per_pixel(draw, route.constants)]
    yield replace(recipe, knobs=tuple(knobs), corner=_corner(last, route) if verb.code == "crop" else None)


def _reshaped(op: Op, route: Route) -> Op:
    """Mixing channels leaves a flat or a bare result, which the next ops give an image's axes again."""
    while shaping := [r for r, _ in route.program.readers[op.name] if r.kind in RESHAPING and r.name in route.when]:
        op = shaping[0]
    return op


def masked_flips(op: Op, route: Route) -> dict[Selector, str]:
    """For the old Reverse, which takes a mask: the mask's random elements, and the axis of each."""
    if op.kind != "Reverse":
        return {}
    mask = route.program.origin(op.inputs[1])
    axes = {Selector(mask, index): axis for index, axis in enumerate(route.layout_before(op)) if axis in FLIPS}
    return {selector: axis for selector, axis in axes.items() if route.constants.variates(*selector)}


def _knob(label: str, draw: Op, route: Route) -> Knob:
    amount, operands, is_scaled = draw.output, list[Tensor](), False
    while True:
        readers = [(op, index) for op, index in route.program.readers_of(amount) if op.kind != "Shape"]
        op, index = readers[0] if len(readers) == 1 else (draw, 0)
        wraps = op.kind in ("Mod", "FloorMod") and "Int" in draw.kind
        if op.name in route.pixels or not (op.kind in _AFFINE or wraps) or (index and op.kind == "RealDiv"):
            is_angle = any(op.kind in ("Sin", "Cos") for op, _ in readers)
            if op.kind.startswith(("Less", "Greater")):
                label = "coin"
            if op.kind.startswith("TensorList") and not is_scaled:
                label = "draw"  # it gets its range after the loop that draws it
            return Knob("angle (°)" if is_angle else label, draw.name, amount, tuple(operands), is_angle)
        operands += [tensor for tensor in op.inputs if tensor != amount]
        amount, is_scaled = op.output, is_scaled or op.kind == "Mul"


def _corner(op: Op, route: Route) -> Corner | None:
    layout = route.layout_before(op)
    if op.kind == "DecodeAndCropJpeg":
        return Corner(op.inputs[1], 0, 1)
    if op.kind == "Slice":
        return Corner(op.inputs[1], layout.find("H"), layout.find("W"))
    if op.kind == "StridedSlice":
        cut = {part.axis: part.position for part in slice_parts(op, layout, route.constants) if not part.whole}
        return Corner(op.inputs[1], cut.get("H"), cut.get("W"))
    return None
