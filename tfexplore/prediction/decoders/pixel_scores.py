"""Decodes a segmentation model's scores or classes for each pixel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.decoders.decoder import Activation, Decoder, ModelOutputs, Output
from tfexplore.prediction.tasks.segmentation import SEGMENTATION

_MAX_STRIDE = 16  # Segmentation models predict at 1/16 of the input's size or more. Backbones end at 1/32.
_MAX_CLASSES = 256  # An output with more channels is a feature map.
_STRIDE_TOLERANCE = 0.15  # Padding makes the strides along the two axes differ slightly.


@dataclass
class PixelScores(Decoder):
    output: str
    class_axis: int | None  # The axis of one image's output, or None if the output holds class numbers.
    threshold: float = 0  # This applies if there is only one channel.
    class_count: int | None = None

    task = SEGMENTATION

    @classmethod
    def recognise(cls, model: ModelOutputs) -> Self | None:
        maps = [each for each in model.outputs if each.value.ndim >= 3]
        found = [decoder for each in maps if (decoder := cls._for_output(each, model))]
        # Several maps of different depths are the heads of a detector or a pose model.
        is_one_prediction = len(found) == len(maps) and len({each.class_count for each in found} - {None}) <= 1
        return found[0] if found and is_one_prediction else None

    @classmethod
    def _for_output(cls, output: Output, model: ModelOutputs) -> Self | None:
        shape = output.value.shape[1:]
        if output.source[0].op.lower().replace("_", "") == "argmax" or output.value.dtype.name in ("int32", "int64"):
            is_class_map = shape[2:] in ((), (1,)) and _covers(shape[:2], model.input_size)
            return cls(output.name, None) if is_class_map else None
        axes = [
            axis for axis in (2, 0) if len(shape) == 3 and _covers(shape[:axis] + shape[axis + 1 :], model.input_size)
        ]
        if not axes or shape[axes[0]] > _MAX_CLASSES:
            return None
        channels, activation = shape[axes[0]], output.activation
        # One linear channel may be depth, and three sigmoid channels may be an image.
        is_likely = {Activation.SOFTMAX: True, Activation.LINEAR: channels > 1, Activation.SIGMOID: channels != 3}
        if not is_likely.get(activation) and max(2, channels) != model.expected_classes:
            return None
        return cls(output.name, axes[0], 0.5 if activation is Activation.SIGMOID else 0, max(2, channels))

    def decode(self, outputs: Mapping[str, Array]) -> Answer:
        values = outputs[self.output][0]
        if self.class_axis is None:
            return Answer.of_class_map(values.reshape(values.shape[:2]).astype(int))
        if values.shape[self.class_axis] == 1:
            return Answer.of_class_map((values.squeeze(self.class_axis) > self.threshold).astype(int))
        return Answer.of_class_map(values.argmax(self.class_axis))


def _covers(size: tuple[int, ...], input_size: tuple[int, ...]) -> bool:
    """Return whether a map of this size is a grid over the input, at the same or a somewhat lower resolution."""
    if not input_size or min(size) < 2:
        return False
    low, high = sorted(full / own for full, own in zip(input_size, size, strict=True))
    return low >= 1 and high <= _MAX_STRIDE and high / low <= 1 + _STRIDE_TOLERANCE
