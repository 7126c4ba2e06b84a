"""Classifies a Response, and describes it in words."""

import math
from enum import StrEnum

import numpy as np

from tfexplore.augment.skew.response import GREY, Response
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
MAX_FRAMING_ERROR = 0.03  # Rounding and blurred edges can change the measured share of a side by this much.
# The noise gain is the share of the noise's standard deviation that survives a resize. In theory it is 1 for nearest
# neighbour, about 0.8 to 0.85 for bicubic, 2/3 for bilinear, and much lower with antialiasing. These lie in between.
_MIN_NEAREST_GAIN, _MIN_BICUBIC_GAIN, _MIN_BILINEAR_GAIN = 0.94, 0.76, 0.55
_MIN_DOWNSCALE = 2.2  # With a smaller factor, antialiasing averages too few pixels to be distinguished from bilinear.
_SAME_SIZE_TOLERANCE = 0.01  # The scale factor is fitted, so it is not exactly 1 even without a resize.


class Smoothing(StrEnum):
    """The resize method, as inferred from how much noise remains after the resize."""

    NONE = "no resize"
    NEAREST = "nearest neighbour"
    BICUBIC = "bicubic, without antialiasing"
    BILINEAR = "bilinear, without antialiasing"
    ANTIALIASED = "antialiased"
    SMOOTH = "interpolated"  # The size changes too little to identify the method.


def smoothing(response: Response) -> Smoothing:
    gain, downscale = response.noise_gain, float(response.downscale.prod()) ** 0.5
    if gain > _MIN_NEAREST_GAIN:
        is_same_size = np.allclose(response.downscale, 1, atol=_SAME_SIZE_TOLERANCE)
        return Smoothing.NONE if is_same_size else Smoothing.NEAREST
    if downscale < _MIN_DOWNSCALE or response.adapts or response.has_whole_factor:
        return Smoothing.SMOOTH
    if gain < _MIN_BILINEAR_GAIN:
        return Smoothing.ANTIALIASED
    return Smoothing.BICUBIC if gain > _MIN_BICUBIC_GAIN else Smoothing.BILINEAR


def pads(response: Response) -> bool:
    return response.padded > MAX_FRAMING_ERROR


def crops(response: Response) -> bool:
    return bool(response.kept.min() < 1 - MAX_FRAMING_ERROR)


def framing(response: Response) -> str:
    height, width = response.kept
    parts = ["pad"] if pads(response) else []
    if crops(response):
        parts.append(f"crop to {height:.0%} of the height and {width:.0%} of the width")
    is_even = response.downscale.min() > (1 - MAX_FRAMING_ERROR) * response.downscale.max()
    return " and ".join(parts) or ("the whole picture" if is_even else "stretch")


def value_range(response: Response) -> str:
    if response.adapts:
        return "scaled by each picture's own contrast"
    digits = 2 - math.floor(math.log10(np.abs(response.white - response.black).max()))
    ends = zip(response.black.round(digits), response.white.round(digits), strict=True)
    return ", ".join(dict.fromkeys(f"{number(black)} to {number(white)}" for black, white in ends))


def channels(response: Response) -> str:
    order = "grey" if GREY in response.sources else "".join("RGB"[source] for source in response.sources)
    return order + (", channels first" if response.channels_first else "")


def described(response: Response) -> dict[str, str]:
    """Return a description of each property, by the name of the rule that compares it."""
    return {
        "value-range": value_range(response),
        "channel-order": channels(response),
        "resize-method": str(smoothing(response)),
        "aspect": framing(response),
        "size": shape_text(response.size),
        "orientation": _ORIENTATIONS[response.orientation],
    }
