"""Determines what one op does to an image, from its type and its operands."""

from tfexplore.augment.route.axes import sliced_axes
from tfexplore.augment.route.route import Route
from tfexplore.augment.step_kinds import FLIP_OF_AXIS, Effect, StepKind
from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.tensors import Tensor
from tfexplore.program.arithmetic import is_per_pixel
from tfexplore.program.program import Op
from tfexplore.utils.formatting import percent

# These ops do not change how the image looks.
_NO_VISIBLE_EFFECT = (
    op_types.IDENTITIES
    | op_types.SWITCHES
    | op_types.LOOP_EDGES
    | op_types.RESHAPES
    | op_types.GATHERS
    | OpSet(f"{op_types.RAGGED_PACK}|{op_types.RAGGED_UNPACK}")
    | op_types.TENSOR_LISTS
    | OpSet(r"CheckNumerics|Pack|Unpack|SplitV?|PlaceholderWithDefault")
)
# For each kind of warp, the entries of the projective transform that are random.
_WARPS = {StepKind.SHEAR: {1, 3}, StepKind.ZOOM: {0, 4}, StepKind.SHIFT: {2, 5}}


def effect_of(op: Op, route: Route) -> Effect | None:
    """Return the op's effect, or None if it does not change how the image looks."""
    if op.type == "Merge" or _selects_at_random(op, route) or _is_part_of_random_blend(op, route):
        return Effect.of(StepKind.BRANCHES_MEET)
    if _takes_partner(op, route):
        return Effect.of(StepKind.TAKE_PARTNER)
    effect = _effect_on_its_own(op, route)
    if effect and route.could_mix(op) and any(t.node in route.partner_pixels for t in route.settings(op)):
        if route.joins_side_by_side(op):
            return effect.retitled(StepKind.MOSAIC)
        return effect.retitled(StepKind.MIXUP, is_guess=True)
    return effect


def _effect_on_its_own(op: Op, route: Route) -> Effect | None:
    if route.picks_pixels(op):
        return Effect.of(StepKind.WARP, is_guess=True)
    if route.picks_channels(op) and route.direct_draws(op):
        return Effect.of(StepKind.SHUFFLE_CHANNELS)
    if route.joins_side_by_side(op):
        title = "Pad" if len(route.image_inputs(op)) == 1 else "Join parts side by side"
        return Effect(StepKind.PAD, title, plain_titles=(StepKind.JOIN_CHANNELS.title,))
    if _reassembles_channels(op, route):
        kind = StepKind.JOIN_CHANNELS if op.type in op_types.CONCATS else StepKind.REORDER_CHANNELS
        return Effect.of(kind, is_guess=True)
    if op.type in _NO_VISIBLE_EFFECT:
        return None
    if op.type in op_types.ELEMENTWISE:
        return _arithmetic(op, route)
    if op.type in op_types.SELECTS:
        kind = _replacement(op, route)
        return Effect.of(kind, is_guess=kind is not StepKind.SOLARISE)
    if op.type in op_types.RESIZES:
        size, method = _known_size(route.constants.entries(op.inputs[1])), _resize_method(op)
        title = f"Resize{to_size(size)}"
        return Effect(StepKind.RESIZE, f"{title} ({method})", (size, method), plain_titles=(title,))
    if op.type in op_types.PROJECTIVE_WARPS:
        return Effect.of(_warp(op, route), is_guess=True)
    match op.type:
        case "Cast":
            dtype = op.attr("DstT", "")
            return Effect(StepKind.TO_INTEGERS if "int" in dtype else StepKind.RESCALE, f"Convert to {dtype}", dtype)
        case "Round":
            return Effect(StepKind.RESCALE, "Round", op.type)
        case "Reverse" | "ReverseV2":
            return _reverse(op, route)
        case "Transpose":
            return _transpose(op, route)
        case "Slice" | "StridedSlice" | "DecodeAndCropJpeg":
            return _slice(op, route)
        case "MatMul" if len(route.constants.numbers(op.inputs[1]) or ()) == 3:
            return Effect.of(StepKind.GREY)
    for kind in StepKind:
        if op.type in kind.ops:
            return Effect.of(kind)
    return Effect(StepKind.UNKNOWN, op.type, op.type, is_guess=True)


def _reassembles_channels(op: Op, route: Route) -> bool:
    if route.picks_channels(op):
        return sorted(order := route.constants.numbers(op.inputs[1]) or []) == [0, 1, 2] != order
    is_last_axis = op.type in op_types.CONCATS or (
        op.type == "Pack" and op.attr("axis") in (-1, len(route.layout_before(op)))
    )
    return is_last_axis and len(set(route.image_inputs(op))) == 3


def _selects_at_random(op: Op, route: Route) -> bool:
    return any(route.conditions_to_pass(op, index) for index in route.flow.carriers(op))


def _is_part_of_random_blend(op: Op, route: Route) -> bool:
    """Return whether the op adds or subtracts in c * new + (1 - c) * image, or in image + c * (new - image).

    Here, c is a random 0 or 1.
    """

    def is_picked(term: Op) -> bool:
        return term.type == "Mul" and _selects_at_random(term, route)

    if op.type not in op_types.SUMS or len(route.image_inputs(op)) != 2:
        return False
    if op.type == "Sub":
        return all(is_picked(reader) for reader, _ in route.program.readers_of(op.output))
    return any(is_picked(route.program[tensor]) for tensor in op.inputs)


def _takes_partner(op: Op, route: Route) -> bool:
    """Return whether the op reorders the images of a batch, or picks one of them at random."""
    if not route.layout_before(op).startswith("N"):
        return False
    if op.type in ("Roll", "ReverseV2"):
        return route.constants.numbers(op.inputs[-1]) == [0]
    if op.type == "GatherV2":
        return route.constants.number(op.inputs[2]) == 0 and bool(route.direct_draws(op))
    if op.type == "StridedSlice":
        batch = next(sliced_axes(op, route.layout_before(op), route.constants))
        is_reversed = batch.position == 0 and (route.constants.entries(op.inputs[-1]) or [1])[0] == -1
        return is_reversed or (batch.is_removed and bool(route.draws_setting(op.inputs[1:2])))
    return False


def _resize_method(op: Op) -> str:
    if op.type != "ScaleAndTranslate":
        return op.type.removeprefix("Resize").removesuffix("Neighbor").lower()
    kernel = op.attr("kernel_type", "lanczos3")
    method = {"triangle": "bilinear", "keyscubic": "bicubic"}.get(kernel, kernel)
    return f"{method}, antialiased" if op.attr("antialias", True) else str(method)


def _replacement(select: Op, route: Route) -> StepKind:
    """Identify a Select that replaces some pixels, either by their values or by their positions."""
    test, images = route.program[route.program.origin(select.inputs[0])], route.image_inputs(select)
    if any(map(route.has_pixels, test.inputs)):
        is_inverting = any(route.program[tensor].type == "Sub" for tensor in images)
        return StepKind.SOLARISE if is_inverting else StepKind.REPLACE_PIXELS
    is_patch = len(images) == 1 and route.draws_setting(select.inputs[:1])
    return StepKind.ERASE if is_patch else StepKind.REPLACE_PIXELS


def _arithmetic(op: Op, route: Route) -> Effect:
    if op.type in op_types.BOUNDS:
        return Effect.of(StepKind.CLIP)
    settings = route.settings(op)
    if not settings:
        return Effect.of(StepKind.BLEND)
    adds = op.type in op_types.SUMS
    if (draws := route.direct_draws(op)) or _is_picked(settings, route):
        if any(is_per_pixel(draw, route.constants) for draw in draws):
            return Effect.of(StepKind.NOISE)
        return Effect.of(StepKind.BRIGHTNESS if adds else StepKind.GAIN)
    if _measures_image(settings[0], route):
        if not adds:
            return Effect.of(StepKind.DIVIDE_BY_SPREAD)
        return Effect.of(StepKind.SUBTRACT_MEAN if op.type == "Sub" else StepKind.ADD_MEAN)
    if op.type == "Sub" and settings[0] == op.inputs[0]:
        return Effect.of(StepKind.INVERT)
    return Effect(StepKind.RESCALE, "Shift values" if adds else "Scale values", adds)


def _is_picked(settings: list[Tensor], route: Route) -> bool:
    """Return whether a random choice selects the parameter, as in cond(choice, 0.3, -0.3)."""
    merges = (op for op in route.ops_behind(settings) if op.type == "Merge")
    return any(route.flow.upstream_random_ops([op.output], route.pixels) for op in merges)


def _measures_image(tensor: Tensor, route: Route) -> bool:
    return any(op.type in op_types.REDUCTIONS and route.has_pixels(op.inputs[0]) for op in route.ops_behind([tensor]))


def _reverse(op: Op, route: Route) -> Effect | None:
    layout = route.layout_before(op)
    setting = route.constants.numbers(op.inputs[1])
    if setting is None:
        return Effect.of(StepKind.FLIP_ANY_AXIS, is_guess=not route.direct_draws(op))
    if op.type == "Reverse":
        return flip_effect({axis for axis, is_reversed in zip(layout, setting, strict=False) if is_reversed})
    return flip_effect({layout[axis % len(layout)] for axis in setting})


def flip_effect(axes: set[str]) -> Effect | None:
    """Return the effect of reversing these axes."""
    kind = StepKind.TURN_HALF if axes >= {"H", "W"} else next((k for a, k in FLIP_OF_AXIS.items() if a in axes), None)
    if "C" not in axes:
        return Effect.of(kind) if kind else None
    if kind is None:
        return Effect(StepKind.REORDER_CHANNELS, "Swap red and blue")
    plain_title = kind.title if kind is StepKind.TURN_HALF else "Swap red and blue"
    return Effect(kind, f"{kind.title}, and swap red and blue", "C", plain_titles=(plain_title,))


def _transpose(op: Op, route: Route) -> Effect | None:
    layout, order = route.layout_before(op), route.constants.numbers(op.inputs[1])
    if order is None or len(order) != len(layout):
        return None  # This transpose is part of a tensordot.
    turned = "".join(layout[axis] for axis in order).replace("N", "")
    if turned.find("W") < turned.find("H"):
        return Effect.of(StepKind.TRANSPOSE)
    if turned == layout.replace("N", ""):
        return None
    return Effect(StepKind.REORDER_CHANNELS, f"Put channels {'first' if turned.startswith('C') else 'last'}", turned)


def _slice(op: Op, route: Route) -> Effect | None:
    layout, constants = route.layout_before(op), route.constants
    draws = route.direct_draws(op)
    if search := next((draw for draw in draws if draw.type in op_types.CROP_SAMPLERS), None):
        return _searched_crop(search, route)
    size = None
    if op.type == "StridedSlice":
        parts, strides = list(sliced_axes(op, layout, constants)), constants.entries(op.inputs[-1]) or []
        if backward := {part.axis for part in parts if part.position is not None and strides[part.position] == -1}:
            return flip_effect(backward)
        cut = {part.axis for part in parts if not part.is_whole}
    else:
        sizes = dict(zip(layout, constants.entries(op.inputs[-1]) or [None] * len(layout), strict=False))
        cut = {axis for axis, length in sizes.items() if length != -1}
        size = _known_size([sizes.get("H"), sizes.get("W")]) if op.type == "Slice" else None
    if not cut & {"H", "W"}:
        return Effect.of(StepKind.SELECT_CHANNELS) if "C" in cut else None
    if is_centred := _is_centred(op, route):
        title = f"Crop the centre{to_size(size)}"
    else:
        title = f"Crop{to_size(size)} at random" if draws else f"Crop{to_size(size)}"
    return Effect(
        StepKind.CROP, title, (size, is_centred, bool(draws)), is_guess=not draws and (is_centred or not size)
    )


def _is_centred(op: Op, route: Route) -> bool:
    divisions = (source for source in route.ops_behind(op.inputs[1:2]) if source.type in op_types.DIVISIONS)
    return any(route.constants.number(division.inputs[-1]) == 2 for division in divisions)


def _searched_crop(search: Op, route: Route) -> Effect:
    boxes = route.constants.numbers(search.inputs[1])
    if boxes in ([], [0, 0, 1, 1]):
        low, high = search.attr("area_range", [0.05, 1.0])
        return Effect(StepKind.CROP, f"Crop, keeping {percent(low)} to {percent(high)} of the area", (low, high))
    covered = route.constants.number(search.inputs[2]) if search.inputs[2:] else search.attr("min_object_covered", 0.1)
    if covered is None:
        return Effect(StepKind.CROP, "Crop, covering part of a box")
    title = f"Crop, covering at least {percent(covered)} of a box" if covered else "Crop anywhere"
    return Effect(StepKind.CROP, title, covered)


def _warp(op: Op, route: Route) -> StepKind:
    if any(source.type == "Sin" for source in route.ops_behind(op.inputs[1:2])):
        return StepKind.ROTATE
    matrix = route.program[route.program.origin(op.inputs[1])]
    entries = matrix.inputs[:6] if matrix.type in op_types.JOINS else []
    drawn = {index for index, entry in enumerate(entries) if route.draws_setting([entry])}
    return next((kind for kind, indices in _WARPS.items() if drawn & indices), StepKind.WARP)


def _known_size(size: list[int | None] | None) -> list[int | None] | None:
    return size if size and len(size) == 2 and all(side and side > 0 for side in size) else None


def to_size(size: list[int | None] | None) -> str:
    return f" to {size[0]}×{size[1]}" if size else ""
