"""The ways to turn an image into a model's input."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array
from tfexplore.runtime.inputs.images import ImageInput, calibrated_range
from tfexplore.samples.images import as_rgb_bytes
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import number

_MAX_SCALE_ERROR = 8  # Dark images, or strong augmentation, change the range by less than this factor.
_MAX_OVERLAP = 0.6  # The ranges of two different presets overlap by at most 0.5.
_MIN_RANGE_OVERLAP = 0.75  # The ranges of two different presets overlap by at most 0.5.
_SAME_SCALING = 0.01  # As a fraction of the range. This makes dividing by 128 the same as dividing by 127.5.


class Preprocessing(ABC):
    name: str

    @abstractmethod
    def apply(self, sample: Sample, target: ImageInput) -> Array:
        """Return the tensor to feed for a sample, in the input's layout."""


@dataclass(frozen=True)
class Scaling(Preprocessing):
    """Stretches the image to the input's size, and computes (pixel - mean) / std for each RGB channel."""

    range_name: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    is_bgr: bool = False

    @classmethod
    def to_range(cls, low: float, high: float) -> Self:
        """Return the scaling that maps black to `low` and white to `high`."""
        std = 255 / (high - low)
        return cls(f"{number(low)}..{number(high)}", (-low * std,), (std,))

    @property
    def name(self) -> str:  # type: ignore[override]
        is_usual_order = self.is_bgr == (self.range_name == "caffe")
        return self.range_name if is_usual_order else f"{self.range_name} {'BGR' if self.is_bgr else 'RGB'}"

    @property
    def ends(self) -> Array:
        """The values of black and white in each RGB channel, with the shape (2, 3)."""
        return np.broadcast_to((np.array([[0], [255]]) - self.mean) / self.std, (2, 3))

    def with_other_order(self) -> Self:
        return replace(self, is_bgr=not self.is_bgr)

    def is_like(self, other: "Scaling") -> bool:
        """Return whether two scalings give practically the same values, apart from the order of the channels."""
        return bool(np.abs(self.ends - other.ends).max() <= _SAME_SCALING * np.ptp(self.ends))

    def named_as_preset(self) -> Self:
        """Return the same scaling, under the name of the preset that it is equivalent to if there is one."""
        return replace(self, range_name=next((p.range_name for p in PRESETS if p.is_like(self)), self.range_name))

    def apply(self, sample: Sample, target: ImageInput) -> Array:
        pixels = target.pixels_of(sample)
        mean, std = (np.array(each, np.float32) for each in (self.mean, self.std))
        if target.channels == 1:
            mean, std = mean.mean(), std.mean()
        # NumPy broadcasts a whole row several times faster than three channels.
        mean, std = (np.broadcast_to(each, pixels.shape[1:]).copy() for each in (mean, std))
        values = pixels if (self.mean, self.std) == ((0,), (1,)) else (pixels - mean) / std
        return target.arrange(values[..., ::-1] if self.is_bgr else values)


RAW_PIXELS = Scaling("0..255", (0,), (1,))
PRESETS = (
    RAW_PIXELS,
    Scaling("0..1", (0,), (255,)),
    Scaling("-1..1", (127.5,), (127.5,)),
    Scaling("torch", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    Scaling("caffe", (123.68, 116.779, 103.939), (1,), is_bgr=True),
)
PRESETS_BY_NAME = {each.name: each for preset in PRESETS for each in (preset, preset.with_other_order())}


@dataclass(frozen=True)
class Custom(Preprocessing):
    """Calls a function from an RGB uint8 array to the input. The result is resized if the function has not done so."""

    name: str
    function: Callable[[Array], Array]

    def apply(self, sample: Sample, target: ImageInput) -> Array:
        return target.adapt(self.function(as_rgb_bytes(sample.loaded().image)))


class Unchanged(Preprocessing):
    """Feeds samples that are already preprocessed, as those of a Dataset are."""

    name = "none"

    def apply(self, sample: Sample, target: ImageInput) -> Array:
        return target.adapt(sample.image)


def preset_named(name: str) -> Scaling | None:
    """Return a preset by its name, in any letter case."""
    wanted = " ".join(name.replace("−", "-").split()).casefold()
    return next((preset for key, preset in PRESETS_BY_NAME.items() if key.casefold() == wanted), None)


def range_overlap(first: tuple[float, float], second: tuple[float, float]) -> float:
    """Return the length of the intersection of two ranges, divided by that of their union."""
    lows, highs = zip(first, second, strict=True)
    return max(0.0, min(highs) - max(lows)) / (max(highs) - min(lows))


def value_range(scaling: Scaling) -> tuple[float, float]:
    return float(scaling.ends.min()), float(scaling.ends.max())


def preset_with_range(low: float, high: float) -> Scaling | None:
    """Return the preset whose values span about this range."""
    return next((p for p in PRESETS if range_overlap(value_range(p), (low, high)) >= _MIN_RANGE_OVERLAP), None)


def range_fits(actual: tuple[float, float], expected: tuple[float, float]) -> bool:
    """Return False if the values clearly have another scale than expected."""
    span, expected_span = actual[1] - actual[0], expected[1] - expected[0]
    if not span:
        return True
    is_other_scale = max(span / expected_span, expected_span / span) > _MAX_SCALE_ERROR
    is_other_preset = preset_with_range(*actual) is not None and range_overlap(actual, expected) <= _MAX_OVERLAP
    return not (is_other_scale or is_other_preset)


def scaling_from_quantization(target: ImageInput) -> Scaling | None:
    """Return the scaling that a quantised input seems to have been calibrated with."""
    if target.calibrated_range is None:
        return None
    spanning, preset = Scaling.to_range(*target.calibrated_range), preset_with_range(*target.calibrated_range)
    # If the range is the preset's own, spanning it exactly stores each pixel's value unchanged. A float model that is
    # fed the same values should get the preset itself.
    is_spanned = preset and preset.is_like(spanning) and all(map(calibrated_range, target.nodes))
    return preset if preset and not is_spanned else spanning.named_as_preset()


def scaling_from_metadata(node: Node) -> Scaling | None:
    if (normalization := node.graph.packaging.metadata.normalization) is None:
        return None
    mean, std = (", ".join(map(number, values)) for values in normalization)
    return Scaling(f"mean {mean}, std {std}", *normalization).named_as_preset()
