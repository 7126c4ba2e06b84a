"""Steps as pictures, for the browser and for static pages."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from tfexplore.augment.trace import Step
from tfexplore.graph.tensors import Array
from tfexplore.utils.formatting import number, shape_text
from tfexplore.viewers.augment.state import BoxView, PictureView
from tfexplore.viewers.previews import encoded

BOX_COLOURS = ("#00d1b2", "#ffd23f", "#4cc9ff", "#ff8fd0", "#b5e853", "#ff9f43")


def picture_of(step: Step, most: int) -> Image.Image:
    """In true colours, with masks drawn over it, at most `most` pixels a side."""
    if not step.image.size:
        return Image.new("RGB", (1, 1), "grey")
    picture = Image.fromarray(step.encoding.picture(step.image, most))
    picture.thumbnail((most, most), Image.Resampling.BILINEAR)
    if step.masks is not None and step.masks.size:
        classes = Image.fromarray(_classes(step.masks)).resize(picture.size, Image.Resampling.NEAREST)
        palette = np.array([ImageColor.getrgb(colour) for colour in BOX_COLOURS])
        numbers, pixels = np.asarray(classes).astype(int), np.asarray(picture)
        tinted = (pixels + palette[(numbers - 1) % len(palette)]) // 2
        picture = Image.fromarray(np.where(numbers[..., None] > 0, tinted, pixels).astype(np.uint8))
    return picture


def _classes(masks: Array) -> Array:
    """One map in which 0 is the background."""
    if len(masks) == 1:
        top = masks.max()
        return np.asarray(np.rint(masks[0] / top if 0 < top < 1 else masks[0]).clip(0, 255), np.uint8)
    return np.where(masks.max(axis=0) > 0, masks.argmax(axis=0) % 255 + 1, 0).astype(np.uint8)


def box_rows(step: Step, class_names: Mapping[Any, str]) -> list[BoxView]:
    if step.boxes is None:
        return []
    rows = range(len(step.boxes)) if step.kept is None else step.kept.tolist()
    has_labels = step.labels is not None and np.shape(step.labels)[:1] == (len(step.boxes),)
    labels = step.labels.tolist() if has_labels and step.labels is not None else [""] * len(step.boxes)
    return [
        {
            "id": row,
            "box": box,
            "label": class_names.get(label, str(label)),
            "colour": BOX_COLOURS[row % len(BOX_COLOURS)],
        }
        for row, box, label in zip(rows, np.nan_to_num(step.boxes).tolist(), labels, strict=True)
    ]


def describe_image(image: Array) -> str:
    values = f"{number(float(image.min()))} to {number(float(image.max()))}" if image.size else "empty"
    return f"{shape_text(image.shape)} {image.dtype} · {values}"


def view_of(step: Step, most: int, class_names: Mapping[Any, str]) -> PictureView:
    """What the browser needs to draw a step's picture and boxes."""
    picture, undone = picture_of(step, most), ", ".join(step.encoding.undone)
    return {
        "src": encoded(picture),
        "size": picture.size,
        "boxes": box_rows(step, class_names),
        "about": describe_image(step.image) + (f" · shown with {undone}" if undone else ""),
    }


def with_boxes_drawn(step: Step, most: int) -> str:
    picture = picture_of(step, most)
    if max(picture.size) < most:
        scale = most // max(picture.size)
        picture = picture.resize((picture.width * scale, picture.height * scale), Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(picture)
    for row in box_rows(step, {}):
        corners = np.sort(np.reshape(row["box"], (2, 2))[:, ::-1].clip(-1, 2) * np.subtract(picture.size, 1), axis=0)
        pen.rectangle(corners.ravel().tolist(), outline=row["colour"], width=2)
    return encoded(picture)
