"""Renders steps as images, for the browser and for static previews."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

from PIL import Image

from tfexplore.augment.annotations import FIELD_TYPES
from tfexplore.augment.annotations.boxes import coloured_boxes
from tfexplore.augment.trace import ImageFacts, Step
from tfexplore.utils.formatting import number, shape_text
from tfexplore.viewers.image_state import BoxView, PictureView
from tfexplore.viewers.previews import encoded


def _annotated(step: Step, max_side: int, is_static: bool) -> Image.Image:
    """Return the step's image in its true colours, with the annotations that the browser does not draw itself."""
    if not step.image.size:
        return Image.new("RGB", (1, 1), "grey")
    image = Image.fromarray(step.encoding.picture(step.image, max_side))
    image.thumbnail((max_side, max_side), Image.Resampling.BILINEAR)
    if is_static and (scale := max_side // max(image.size)) > 1:
        image = image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)
    for each in reversed(FIELD_TYPES):  # Boxes are drawn last, over the others.
        if is_static or not each.is_drawn_by_browser:
            image = each.draw(image, step)
    return image


def _box_views(step: Step, class_names: Mapping[Any, str]) -> list[BoxView]:
    boxes = coloured_boxes(step)
    labels = step.labels.tolist() if step.labels is not None and step.labels.shape[:1] == (len(boxes),) else repeat("")
    return [
        BoxView(id=row, box=box, label=class_names.get(label, str(label)), colour=colour)
        for (row, box, colour), label in zip(boxes, labels, strict=False)
    ]


def describe_image(image: ImageFacts) -> str:
    values = f"values {number(image.extremes[0])} to {number(image.extremes[1])}" if image.extremes else "empty"
    return f"{shape_text(image.shape)} {image.dtype} · {values}"


def view_of(step: Step, max_side: int, class_names: Mapping[Any, str]) -> PictureView:
    """Return what the browser needs to draw a step's image and boxes."""
    image, undone = _annotated(step, max_side, is_static=False), ", ".join(step.encoding.undone)
    about = describe_image(step.full_size or ImageFacts.of(step.image)) + (f" · shown with {undone}" if undone else "")
    return PictureView(src=encoded(image), size=image.size, boxes=_box_views(step, class_names), about=about)


def static_image(step: Step, max_side: int) -> str:
    """Return the step's image with all its annotations, as a data URL for a static preview."""
    return encoded(_annotated(step, max_side, is_static=True))
