"""Describes one image with its prediction and its truth, for the gallery and the probe."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from tfexplore.augment.annotations.base import OBJECT_COLOURS
from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import UNKNOWN_CLASS, Answer
from tfexplore.samples.images import as_rgb, as_rgb_bytes, load_channels
from tfexplore.samples.sample import Sample
from tfexplore.viewers.image_state import BoxView, PictureView, RankedClasses, ScoreLine
from tfexplore.viewers.previews import encoded

_PICTURE_SIDE = 320
_LISTED_CLASSES = 3
_MIN_LISTED_SCORE = 0.005  # A lower score would be shown as 0%.


class PredictionCard(RankedClasses):
    id: int
    name: str
    pictures: list[PictureView]  # The prediction, and beside it the truth if that has boxes or masks.


def class_name(names: Mapping[int, str], label: int) -> str:
    return "another class" if label == UNKNOWN_CLASS else names.get(label) or f"class {label}"


def prediction_card(
    index: int,
    sample: Sample,
    answer: Answer | None,
    truth: Answer | None,
    names: Mapping[int, str],
    is_static: bool = False,
) -> PredictionCard:
    """Return the card of one image. In a static card, the boxes are drawn into the pictures."""
    image = _thumbnail(sample)
    has_positions = answer is not None and (answer.boxes is not None or answer.mask is not None)
    shown = [answer, truth] if truth and has_positions else [answer]
    colours = _colours(shown) if has_positions else {}
    return PredictionCard(
        **ranked_classes(answer, truth, names, colours),
        id=index,
        name=sample.name or f"sample {index}",
        pictures=[_picture(image, each, names, colours, each is answer, is_static) for each in shown] if image else [],
    )


def ranked_classes(
    answer: Answer | None, truth: Answer | None, names: Mapping[int, str], colours: Mapping[int, str]
) -> RankedClasses:
    """Return the best classes of a prediction and, for a classifier, whether the first is the true one."""
    true_class = int(truth.labels[0]) if truth and truth.boxes is None and truth.mask is None else None
    lines = [
        ScoreLine(name=class_name(names, label), score=score, colour=colours.get(label), isTrue=label == true_class)
        for label, score in _top_classes(answer)
    ]
    return RankedClasses(
        lines=lines,
        truth="" if true_class is None else class_name(names, true_class),
        isWrong=true_class is not None and not (lines and lines[0]["isTrue"]),
    )


def _top_classes(answer: Answer | None) -> list[tuple[int, float]]:
    rows = zip(answer.labels.tolist(), np.nan_to_num(answer.scores).tolist(), strict=True) if answer else ()
    best = list(rows)[:_LISTED_CLASSES]
    return best[:1] + [row for row in best[1:] if row[1] >= _MIN_LISTED_SCORE]


def _colours(answers: list[Answer | None]) -> dict[int, str]:
    """Return a colour for each class in one image. The background of a mask, and pixels without a label, have none."""
    labels = (label for each in answers if each for label in each.labels.tolist() if label > 0 or not each.mask)
    return dict(zip(dict.fromkeys(labels), cycle(OBJECT_COLOURS)))


def _thumbnail(sample: Sample) -> Image.Image | None:
    if not sample.is_model_input:
        pixels = as_rgb_bytes(sample.loaded().image)
    elif sample.image.ndim in (2, 3) and sample.image.dtype.kind in "fiu":
        pixels = _stretched(as_rgb(load_channels(np.nan_to_num(sample.image.astype(np.float32)))))
    else:
        return None
    image = Image.fromarray(pixels)
    image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE), Image.Resampling.BILINEAR)
    return image


def _stretched(values: Array) -> Array:
    """Return a preprocessed image with its lowest value as black and its highest as white."""
    return np.asarray(255 * (values - values.min()) / (np.ptp(values) or 1), np.uint8)


def _picture(
    image: Image.Image,
    answer: Answer | None,
    names: Mapping[int, str],
    colours: dict[int, str],
    is_prediction: bool,
    is_static: bool,
) -> PictureView:
    boxes = []
    if answer and answer.mask:
        image = _tinted(image, answer, colours)
    elif answer and answer.boxes is not None:
        for row, (label, score, box) in enumerate(
            zip(answer.labels.tolist(), answer.scores, answer.boxes, strict=True)
        ):
            text = class_name(names, label) + (f" {score:.0%}" if is_prediction else "")
            boxes.append(BoxView(id=row, box=box.tolist(), label=text, colour=colours[label]))
    if is_static:
        pen = ImageDraw.Draw(image := image.copy())
        for each in boxes:
            corners = np.take(each["box"], [1, 0, 3, 2]) * np.tile(np.subtract(image.size, 1), 2)
            pen.rectangle(corners.tolist(), outline=each["colour"], width=2)
    # The best box is listed last, so that the browser draws it on top.
    return PictureView(
        src=encoded(image), size=image.size, boxes=boxes[::-1], about="Predicted" if is_prediction else "True"
    )


def _tinted(image: Image.Image, answer: Answer, colours: dict[int, str]) -> Image.Image:
    classes, pixels = answer.class_map((image.height, image.width)), np.array(image)
    for label, colour in colours.items():
        pixels[classes == label] = pixels[classes == label] * 0.45 + np.multiply(ImageColor.getrgb(colour), 0.55)
    return Image.fromarray(pixels)
