"""Which axis is which, as an image passes through ops. A layout is a string such as "NHWC"."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array, Shape
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.program import Op

_ADDING_BATCH = ("TensorArrayGather", "TensorListStack", "TensorListGather", "TensorListConcat")
_REMOVING_BATCH = ("TensorArrayScatter", "TensorListFromTensor", "TensorListScatter")


def layout_of(shape: Shape) -> str:
    """The layout of an input of two to four axes."""
    if len(shape) == 2:
        return "HW"
    first, _, last = shape[-3:]
    channels_first = first is not None and first <= 4 and (last is None or last > 4)
    return "N" * (len(shape) - 3) + ("CHW" if channels_first else "HWC")


def arranged(pixels: Array, layout: str, batch: int) -> Array:
    """An image of height × width × channels in another layout, with copies to fill a batch."""
    pixels = np.moveaxis(pixels, 2, 0) if layout.endswith("CHW") else pixels
    pixels = pixels if "C" in layout else pixels[..., 0]
    return np.stack([pixels] * batch) if "N" in layout else pixels


def size_of(image: Array, layout: str) -> tuple[int, ...]:
    """The height and width of an image that has lost its batch axis."""
    return image.shape[-2:] if layout.endswith("CHW") else image.shape[:2]


class SlicePart(NamedTuple):
    """What one position of a StridedSlice does."""

    position: int
    axis: str
    whole: bool
    shrinks: bool


def slice_parts(op: Op, layout: str, constants: Arithmetic) -> Iterator[SlicePart]:
    count = len(constants.entries(op.inputs[-1]) or ())
    begins, ends, ellipsis, new, shrink = (
        [bool(op.attr(f"{name}_mask", 0) >> position & 1) for position in range(count)]
        for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    )
    axes = list(layout)
    for position in range(count):
        if ellipsis[position]:
            for _ in range(len(axes) - new[position + 1 :].count(False)):
                yield SlicePart(-1, axes.pop(0), True, False)
        elif new[position]:
            yield SlicePart(-1, "N" if "H" in axes else "C", True, False)
        elif axes:
            yield SlicePart(position, axes.pop(0), begins[position] and ends[position], shrink[position])
    yield from (SlicePart(-1, axis, True, False) for axis in axes)


def layout_after(op: Op, layout: str, constants: Arithmetic) -> str:
    setting = constants.entries(op.inputs[1]) if len(op.inputs) == 2 else None
    match op.kind:
        case "ExpandDims" | "Pack":
            axis = (op.attr("axis", 0) if op.kind == "Pack" else (setting or [0])[0] or 0) % (len(layout) + 1)
            return layout[:axis] + ("N" if "H" in layout[axis:] else "C") + layout[axis:]
        case "Squeeze" | "Unpack" if layout:
            gone = [op.attr("axis", 0)] if op.kind == "Unpack" else op.attr("squeeze_dims")
            kept = (axis for index, axis in enumerate(layout) if index not in [g % len(layout) for g in gone or ()])
            left = "".join(kept) if gone else layout.replace("N", "")
            return left if "H" in left and "W" in left else layout  # we lost count of a batch axis
        case "StridedSlice":
            return "".join(part.axis for part in slice_parts(op, layout, constants) if not part.shrinks)
        case "Reshape" if setting and len(setting) >= 3:
            return "N" * (len(setting) - 3) + ("CHW" if layout.endswith("CHW") else "HWC")
        case "Transpose" if setting and sorted(map(str, setting)) == list(map(str, range(len(layout)))):
            # Whatever ends up first of the two is the new height.
            turned = "".join(layout[axis] for axis in setting)
            return turned.replace("W", "H").replace("H", "W").replace("W", "H", 1)
        case "Gather" | "GatherV2" if layout.startswith("N") and constants.program.shape(op.inputs[1]) == ():
            return layout[1:]
    if op.kind.startswith(_ADDING_BATCH):
        return f"N{layout}"
    return layout.removeprefix("N") if op.kind.startswith(_REMOVING_BATCH) else layout


def contradicts(op: Op, layout: str, constants: Arithmetic) -> bool:
    """Whether the op would fail, or make no sense, on an input of this layout."""
    if op.kind.startswith(("Resize", "ImageProjective", "CropAndResize", "ScaleAndTranslate", "Depthwise")):
        return len(layout) != 4
    if op.kind.startswith(_REMOVING_BATCH):
        return not layout.startswith("N")
    setting = constants.entries(op.inputs[1]) if len(op.inputs) > 1 else None
    if setting and op.kind in ("Transpose", "Slice", "Reverse", "Tile"):
        return len(setting) != len(layout)
    if setting and op.kind == "ReverseV2":
        return any(axis is not None and axis >= len(layout) - 1 for axis in setting)
    return False
