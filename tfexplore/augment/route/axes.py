"""Tracks the layout of an image's axes, such as "NHWC", through ops."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.program import Op

_STACKING = OpSet(r"TensorArrayGather.*|TensorList(Stack|Gather|Concat).*")
_UNSTACKING = OpSet(r"TensorArrayScatter.*|TensorList(FromTensor|Scatter).*")
_BATCHED_OPS = op_types.RESIZES | op_types.PROJECTIVE_WARPS | OpSet(r"CropAndResize|Depthwise.*")


class SlicedAxis(NamedTuple):
    """What a StridedSlice does to one axis."""

    axis: str
    position: int | None = None  # the index in the op's begin, end and strides; None if they omit the axis
    is_whole: bool = True
    is_removed: bool = False


def sliced_axes(op: Op, layout: str, constants: Arithmetic) -> Iterator[SlicedAxis]:
    count = len(constants.entries(op.inputs[-1]) or ())

    def has(mask: str, position: int) -> bool:
        return bool(op.attr(f"{mask}_mask", 0) & (1 << position))

    remaining = list(layout)
    for position in range(count):
        if has("ellipsis", position):
            named_later = sum(not has("new_axis", later) for later in range(position + 1, count))
            while len(remaining) > named_later:
                yield SlicedAxis(remaining.pop(0))
        elif has("new_axis", position):
            yield SlicedAxis(_new_axis(before=remaining))
        elif remaining:
            is_whole = has("begin", position) and has("end", position)
            yield SlicedAxis(remaining.pop(0), position, is_whole, has("shrink_axis", position))
    yield from map(SlicedAxis, remaining)


def layout_after(op: Op, layout: str, constants: Arithmetic) -> str:
    operand = constants.entries(op.inputs[1]) if len(op.inputs) == 2 else None
    match op.type:
        case "ExpandDims":
            return _expanded(layout, (operand or [0])[0] or 0)
        case "Pack":
            return _expanded(layout, op.attr("axis", 0))
        case "Squeeze":
            return _squeezed(layout, op.attr("squeeze_dims"))
        case "Unpack":
            return _squeezed(layout, [op.attr("axis", 0)])
        case "StridedSlice":
            return "".join(part.axis for part in sliced_axes(op, layout, constants) if not part.is_removed)
        case "Reshape" if operand and len(operand) >= 3:
            one_image = "CHW" if layout.endswith("CHW") else "HWC"
            return one_image.rjust(len(operand), "N")
        case "Transpose" if operand and len(operand) == len(layout) and set(operand) == set(range(len(layout))):
            return _transposed(layout, operand)
        case "Gather" | "GatherV2" if constants.program.shape(op.inputs[1]) == ():
            return layout.removeprefix("N")
    if op.type in _STACKING:
        return f"N{layout}"
    return layout.removeprefix("N") if op.type in _UNSTACKING else layout


def _new_axis(before: Sequence[str]) -> str:
    return "N" if "H" in before else "C"


def _expanded(layout: str, axis: int) -> str:
    axis %= len(layout) + 1
    return layout[:axis] + _new_axis(before=layout[axis:]) + layout[axis:]


def _squeezed(layout: str, axes: list[int] | None) -> str:
    if axes and layout:
        removed = {axis % len(layout) for axis in axes}
        left = "".join(axis for index, axis in enumerate(layout) if index not in removed)
    else:
        left = layout.replace("N", "")
    return left if "H" in left and "W" in left else layout  # Otherwise there is a batch axis that the layout lacks.


def _transposed(layout: str, order: list[int]) -> str:
    """Return the layout after a transpose. Whichever spatial axis comes first is the new height."""
    turned = "".join(layout[axis] for axis in order)
    return turned.replace("H", "W").replace("W", "H", 1)


def contradicts(op: Op, layout: str, constants: Arithmetic) -> bool:
    """Return whether the op would fail, or make no sense, on an input with this layout."""
    if op.type in _BATCHED_OPS:
        return len(layout) != 4
    if op.type in _UNSTACKING:
        return not layout.startswith("N")
    operand = constants.entries(op.inputs[1]) if len(op.inputs) > 1 else None
    if operand and op.type in ("Transpose", "Slice", "Reverse", "Tile"):
        return len(operand) != len(layout)
    if operand and op.type == "ReverseV2":
        return any(axis is not None and axis >= len(layout) - 1 for axis in operand)
    return False
