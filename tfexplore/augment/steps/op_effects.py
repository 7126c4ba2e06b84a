"""What one op does to an image, in the analyst's words."""

from typing import NamedTuple

from tfexplore.augment.route.axes import slice_parts
from tfexplore.augment.route.route import Route
from tfexplore.graph.ops import searches_crop
from tfexplore.graph.tensors import Tensor
from tfexplore.program.arithmetic import is_per_pixel
from tfexplore.program.flow import ELEMENTWISE
from tfexplore.program.program import Op
from tfexplore.wording import percent


class Verb(NamedTuple):
    code: str  # what rules match on
    title: str


JOIN = Verb("join", "")  # where branches meet; no step spans one
FLIPS = {"W": Verb("flip_lr", "Flip left-right"), "H": Verb("flip_ud", "Flip up-down")}
FLIP_CODES = [verb.code for verb in FLIPS.values()]

_SILENT = (
    "Identity", "Snapshot", "Switch", "_SwitchN", "Enter", "Exit", "NextIteration", "ExpandDims", "Squeeze",
    "Reshape", "EnsureShape", "CheckNumerics", "Pack", "Unpack", "Split", "Gather", "TensorArray", "TensorList",
    "PlaceholderWithDefault",
)  # fmt: skip
_PLAIN = {
    "AdjustContrast": Verb("colour", "Contrast"),
    "AdjustHue": Verb("colour", "Hue"),
    "AdjustSaturation": Verb("colour", "Saturation"),
    "RGBToHSV": Verb("to_hsv", "Convert to HSV"),
    "HSVToRGB": Verb("from_hsv", "Convert to RGB"),
    "Encode": Verb("encode", "Encode"),
    "Decode": Verb("decode", "Decode"),
    "Pow": Verb("colour", "Gamma"),
    "ClipByValue": Verb("clip", "Clip"),
    "Pad": Verb("pad", "Pad"),
    "MirrorPad": Verb("pad", "Pad by mirroring"),
    "Depthwise": Verb("filter", "Blur or sharpen"),
    "Conv2D": Verb("filter", "Blur or sharpen"),
    "MatMul": Verb("mix", "Mix the colour channels"),
    "Mean": Verb("mix", "Convert to grey"),
    "Concat": Verb("stack", "Join channels"),
    "Tile": Verb("stack", "Repeat channels"),
    "Roll": Verb("warp", "Shift, wrapping round"),
    "RightShift": Verb("shift_right", "Shift bits right"),
    "LeftShift": Verb("shift_left", "Shift bits left"),
    "Round": Verb("affine", "Round"),
    "CropAndResize": Verb("crop", "Crop and resize"),
    "ExtractGlimpse": Verb("crop", "Crop"),
    "PyFunc": Verb("python", "Python callback"),
    "EagerPyFunc": Verb("python", "Python callback"),
}


def verb_of(op: Op, route: Route) -> Verb | None:
    """None for an op that leaves the picture as it is."""
    gated = [bool(route.gate(op, index)) for index in route.flow.carriers(op)]
    if op.kind == "Merge" or any(gated) or _adds_gated(op, route):
        return JOIN
    if route.picks_channels(op) and route.direct_draws(op):
        return Verb("colour", "Shuffle the colour channels")
    if op.kind.startswith(_SILENT):
        return None
    if op.kind in ELEMENTWISE:
        return _arithmetic(op, route)
    match op.kind:
        case "Cast":
            dtype = op.attr("DstT", "")
            return Verb("to_int" if "int" in dtype else "affine", f"Convert to {dtype}")
        case "Reverse" | "ReverseV2":
            return _reverse(op, route)
        case "Transpose":
            return _transpose(op, route)
        case "Slice" | "StridedSlice" | "DecodeAndCropJpeg":
            return _slice(op, route)
        case "MatMul" if len(route.constants.numbers(op.inputs[1]) or ()) == 3:
            return Verb("mix", "Convert to grey")
        case "Select" | "SelectV2":
            return Verb("colour", _replacement_title(op, route))
    if op.kind.startswith(("Resize", "ScaleAndTranslate")):
        return Verb("resize", f"Resize{_to_size(route.constants.entries(op.inputs[1]))}")
    if "ProjectiveTransform" in op.kind:
        return _warp(op, route)
    return next((verb for kind, verb in _PLAIN.items() if op.kind.startswith(kind)), Verb("other", op.kind))


def _replacement_title(select: Op, route: Route) -> str:
    """A Select of some pixels: by their own values, or by where they are."""
    test = route.program[route.program.origin(select.inputs[0])]
    if any(map(route.has_pixels, test.inputs)):
        is_inverting = any(route.program[tensor].kind == "Sub" for tensor in route.image_inputs(select))
        return "Solarise" if is_inverting else "Replace some pixels"
    is_patch = len(route.image_inputs(select)) == 1 and route.draws_setting(select.inputs[:1])
    return "Erase a patch" if is_patch else "Replace some pixels"


def _adds_gated(op: Op, route: Route) -> bool:
    """The sum in coin * flipped + (1 - coin) * image."""
    terms = [route.program[tensor] for tensor in op.inputs] if op.kind in ("Add", "AddV2") else []
    return bool(terms) and all(t.kind == "Mul" and (route.gate(t, 0) or route.gate(t, 1)) for t in terms)


def _arithmetic(op: Op, route: Route) -> Verb:
    if op.kind in ("Minimum", "Maximum"):
        return Verb("clip", "Clip")
    settings = route.settings(op)
    if not settings:
        return Verb("blend", "Blend")
    adds = op.kind in ("Add", "AddV2", "Sub", "BiasAdd")
    if (draws := route.direct_draws(op)) or _is_picked(settings, route):
        if any(is_per_pixel(draw, route.constants) for draw in draws):
            return Verb("noise", "Add noise")
        return Verb("offset", "Brightness") if adds else Verb("gain", "Brightness, by a factor")
    if _measures_image(settings[0], route):
        if not adds:
            return Verb("spread", "Divide by the image's own spread")
        return Verb("centre", "Subtract the image's own mean") if op.kind == "Sub" else Verb("restore", "Add the mean")
    if op.kind == "Sub" and settings[0] == op.inputs[0]:
        return Verb("colour", "Invert")
    return Verb("affine", "Shift values" if adds else "Scale values")


def _is_picked(settings: list[Tensor], route: Route) -> bool:
    """Whether a coin picks the amount, as in cond(coin, 0.3, -0.3)."""
    behind = route.flow.in_order(route.flow.behind(settings, stop_at=route.pixels))
    choices = (op for op in behind if op.kind == "Merge")
    return any(route.flow.draws_behind([op.output], route.pixels) for op in choices)


def _measures_image(tensor: Tensor, route: Route) -> bool:
    behind = route.flow.in_order(route.flow.behind([tensor], stop_at=route.pixels))
    return any(op.kind in ("Mean", "Sum", "Max", "Min") and route.has_pixels(op.inputs[0]) for op in behind)


def _reverse(op: Op, route: Route) -> Verb | None:
    layout = route.layout_before(op)
    setting = route.constants.numbers(op.inputs[1])
    if setting is None:
        return Verb("flip_masked", "Flip")
    if op.kind == "Reverse":
        return _flip({axis for axis, reversed_ in zip(layout, setting, strict=False) if reversed_})
    return _flip({layout[axis % len(layout)] for axis in setting})


def _flip(axes: set[str]) -> Verb | None:
    if axes >= {"H", "W"}:
        return Verb("turn", "Rotate 180°")
    if "C" in axes:
        return Verb("reorder", "Swap red and blue")
    return next((verb for axis, verb in FLIPS.items() if axis in axes), None)


def _transpose(op: Op, route: Route) -> Verb | None:
    layout, order = route.layout_before(op), route.constants.numbers(op.inputs[1])
    if order is None or len(order) != len(layout):
        return None  # part of a tensordot
    turned = "".join(layout[axis] for axis in order).replace("N", "")
    if turned.find("W") < turned.find("H"):
        return Verb("swap", "Swap rows and columns")
    if turned == layout.replace("N", ""):
        return None
    return Verb("reorder", f"Put channels {'first' if turned.startswith('C') else 'last'}")


def _slice(op: Op, route: Route) -> Verb | None:
    layout, constants = route.layout_before(op), route.constants
    draws = route.direct_draws(op)
    if search := next((draw for draw in draws if searches_crop(draw.kind)), None):
        return Verb("crop", _searched_crop(search, route))
    size = None
    if op.kind == "StridedSlice":
        parts, strides = list(slice_parts(op, layout, constants)), constants.entries(op.inputs[-1]) or []
        if backward := {part.axis for part in parts if part.position >= 0 and strides[part.position] == -1}:
            return _flip(backward)
        cut = {part.axis for part in parts if not part.whole}
    else:
        sizes = dict(zip(layout, constants.entries(op.inputs[-1]) or [None] * len(layout), strict=False))
        cut = {axis for axis, length in sizes.items() if length != -1}
        size = [sizes.get("H"), sizes.get("W")] if op.kind == "Slice" else None
    if not cut & {"H", "W"}:
        return Verb("stack", "Select channels") if "C" in cut else None
    if draws and not _is_centred(op, route):
        return Verb("crop", f"Crop{_to_size(size)} at random")
    return Verb("crop", f"Crop{' the centre' if _is_centred(op, route) else ''}{_to_size(size)}")


def _is_centred(op: Op, route: Route) -> bool:
    behind = route.flow.in_order(route.flow.behind(op.inputs[1:2], stop_at=route.pixels))
    return any("Div" in source.kind and route.constants.number(source.inputs[-1]) == 2 for source in behind)


def _searched_crop(search: Op, route: Route) -> str:
    boxes = route.constants.numbers(search.inputs[1])
    if boxes in ([], [0, 0, 1, 1]):
        low, high = search.attr("area_range", [0.05, 1.0])
        return f"Crop, keeping {percent(low)} to {percent(high)} of the area"
    covered = route.constants.number(search.inputs[2]) if search.inputs[2:] else search.attr("min_object_covered", 0.1)
    if covered is None:
        return "Crop, covering part of a box"
    return f"Crop, covering at least {percent(covered)} of a box" if covered else "Crop anywhere"


def _warp(op: Op, route: Route) -> Verb:
    flow = route.flow
    if any(source.kind == "Sin" for source in flow.in_order(flow.behind(op.inputs[1:2], stop_at=route.pixels))):
        return Verb("warp", "Rotate")
    matrix = route.program[route.program.origin(op.inputs[1])]
    entries = matrix.inputs[:6] if matrix.kind in ("ConcatV2", "Pack") else []
    drawn = {index for index, entry in enumerate(entries) if route.draws_setting([entry])}
    names = (({1, 3}, "Shear"), ({0, 4}, "Zoom"), ({2, 5}, "Shift"))
    return Verb("warp", next((name for indices, name in names if drawn & indices), "Warp"))


def _to_size(size: list[int | None] | None) -> str:
    return f" to {size[0]}×{size[1]}" if size and len(size) == 2 and all(s and s > 0 for s in size) else ""
