"""Evidence from scaling inside the graph: which candidates does the graph turn into a usual range?"""

from collections.abc import Sequence

import numpy as np

from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.first_layer import ImagePath
from tfexplore.runtime.inputs.preprocessing import PRESETS, RAW_PIXELS, Scaling
from tfexplore.runtime.tensor_reader import TensorReader
from tfexplore.samples.sample import Sample

_TOLERANCE = 0.03  # As a fraction of the range. This covers other choices of the ImageNet mean.
_UNIT_SPANS, _BYTE_SPANS = (1, 20), (200, 300)  # White minus black, after standardising and after only subtracting.
_CENTRE = (0.15, 0.85)  # The mean of a data set lies this far between black and white.


def fitting_candidates(
    reader: TensorReader, examples: Examples, path: ImagePath, candidates: Sequence[Scaling]
) -> list[Scaling]:
    """Return the candidates that suit the graph's own scaling. The list is empty if the graph does not scale."""
    tensor = path.first_layer_input()
    if tensor is None or not path.has_arithmetic_before(tensor):
        return []

    def black_and_white(candidate: Scaling) -> tuple[float, float]:
        images = (Sample(np.full((64, 64, 3), level, np.uint8)) for level in (0, 255))
        fed = (examples.of_sample(image, candidate) for image in images)
        black, white = (np.asarray(reader.read(each, [tensor], path.callers)[0], float) for each in fed)
        is_image = black != white  # Padding is the same for both.
        return (float(black[is_image].mean()), float(white[is_image].mean())) if is_image.any() else (0, 0)

    ends = {candidate: black_and_white(candidate) for candidate in candidates}
    if _is_range_of(ends[RAW_PIXELS], RAW_PIXELS):
        return []
    usual = [each for each in candidates if any(_is_range_of(ends[each], preset) for preset in PRESETS)]
    return usual or [each for each in candidates if _is_centred(*ends[each])]


def _is_range_of(ends: tuple[float, float], preset: Scaling) -> bool:
    expected = preset.ends.mean(axis=1)
    return bool(np.abs(expected - ends).max() <= _TOLERANCE * np.ptp(expected))


def _is_centred(black: float, white: float) -> bool:
    """Return whether a range looks like the result of subtracting a data set's mean, as a Normalization layer does."""
    span = white - black
    is_plausible = any(low <= span <= high for low, high in (_UNIT_SPANS, _BYTE_SPANS))
    return is_plausible and _CENTRE[0] <= -black / span <= _CENTRE[1]
