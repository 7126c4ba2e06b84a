"""A Response in words."""

import math
from enum import StrEnum

import numpy as np

from tfexplore.augment.skew.response import Response
from tfexplore.utils.formatting import number, shape_text

_ORIENTATIONS = {
    (False, False, False): "upright",
    (False, False, True): "mirrored left to right",
    (False, True, False): "flipped upside down",
    (False, True, True): "turned 180°",
    (True, False, False): "with rows and columns swapped",
    (True, False, True): "turned 90° clockwise",
    (True, True, False): "turned 90° anticlockwise",
    (True, True, True): "turned 90° and mirrored",
}
_WHOLE = 0.97


class Smoothing(StrEnum):
    """What the noise that is left tells of a resize."""

    NONE = "no resize"
    NEAREST = "nearest neighbour"
    BICUBIC = "bicubic, without antialiasing"
    BILINEAR = "bilinear, without antialiasing"
    ANTIALIASED = "antialiased"
    SMOOTH = "interpolated"  # where the size changes too little to tell how


def smoothing(response: Response) -> Smoothing:
    gain, shrinking = response.noise_gain, float(response.shrinking.prod()) ** 0.5
    if gain > 0.94:
        return Smoothing.NONE if np.allclose(response.shrinking, 1, atol=0.01) else Smoothing.NEAREST
    if shrinking < 2.2 or response.adapts or response.has_whole_factor:
        return Smoothing.SMOOTH
    if gain < 0.55:
        return Smoothing.ANTIALIASED
    return Smoothing.BICUBIC if gain > 0.76 else Smoothing.BILINEAR


def pads(response: Response) -> bool:
    return response.padded > 1 - _WHOLE


def framing(response: Response) -> str:
    height, width = response.kept
    parts = ["pad"] if pads(response) else []
    if min(height, width) < _WHOLE:
        parts.append(f"crop to {height:.0%} of the height and {width:.0%} of the width")
    is_even = response.shrinking.min() > _WHOLE * response.shrinking.max()
    return " and ".join(parts) or ("the whole picture" if is_even else "stretch")


def value_range(response: Response) -> str:
    if response.adapts:
        return "scaled by each picture's own contrast"
    digits = 2 - math.floor(math.log10(np.abs(response.white - response.black).max()))
    ends = zip(response.black.round(digits), response.white.round(digits), strict=True)
    return ", ".join(dict.fromkeys(f"{number(black)} to {number(white)}" for black, white in ends))


def channels(response: Response) -> str:
    order = "grey" if -1 in response.sources else "".join("RGB"[source] for source in response.sources)
    return order + (", channels first" if response.channels_first else "")


def described(response: Response) -> dict[str, str]:
    """By the rule that compares each."""
    return {
        "value-range": value_range(response),
        "channel-order": channels(response),
        "resize-method": str(smoothing(response)),
        "aspect": framing(response),
        "size": shape_text(response.size),
        "orientation": _ORIENTATIONS[response.orientation],
    }
