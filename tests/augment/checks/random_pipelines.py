"""Composes detection pipelines at random from ordinary parts, and judges them by iterating them in TensorFlow."""

import random
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
import tensorflow as tf

import tfexplore as tx

HEIGHT, WIDTH, COUNT, SIDE = 100, 140, 4, 80
CORNERS = np.array([[22, 30, 48, 58], [52, 76, 80, 110], [20, 84, 44, 116], [56, 26, 78, 60]])
IMAGES = np.full((COUNT, HEIGHT, WIDTH, 3), (40, 80, 140), np.uint8)
for _image, (_top, _left, _bottom, _right) in zip(IMAGES, CORNERS, strict=True):
    _image[_top:_bottom, _left:_right] = (200, 120, 40)
BOXES = np.float32(CORNERS / [HEIGHT, WIDTH, HEIGHT, WIDTH])[:, None]

_ELEMENTS = 48
_MAX_ERROR = 0.05  # of the image's side; rounding in a small crop stays below this
_MIN_MISALIGNED_SHARE = 0.1


@dataclass(frozen=True)
class Format:
    """Converts boxes to and from (ymin, xmin, ymax, xmax) in 0..1."""

    order: str
    in_pixels: bool

    def write(self, boxes, image):
        top, left, bottom, right = tf.unstack(boxes * self._scale(image), 4, -1)
        columns = {
            "yxyx": lambda: [top, left, bottom, right],
            "xyxy": lambda: [left, top, right, bottom],
            "xywh": lambda: [left, top, right - left, bottom - top],
            "center_xywh": lambda: [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top],
        }
        return tf.stack(columns[self.order](), -1)

    def read(self, boxes, image):
        a, b, c, d = tf.unstack(boxes, 4, -1)
        columns = {
            "yxyx": lambda: [a, b, c, d],
            "xyxy": lambda: [b, a, d, c],
            "xywh": lambda: [b, a, b + d, a + c],
            "center_xywh": lambda: [b - d / 2, a - c / 2, b + d / 2, a + c / 2],
        }
        return tf.stack(columns[self.order](), -1) / self._scale(image)

    def _scale(self, image):
        return tf.tile(size_of(image), [2]) if self.in_pixels else 1.0


def size_of(image):
    return tf.cast(tf.shape(image)[-3:-1], tf.float32)


def in_window(boxes, corner, size):
    return (boxes - tf.tile(corner, [2])) / tf.tile(size, [2])


def coin():
    return tf.random.uniform([]) < 0.5


# Each step takes an image, boxes in 0..1, and the name of a mistake to make, or None.


def flip(image, boxes, mistake, axis):
    def mirrored(along):
        top, left, bottom, right = tf.unstack(boxes, 4, -1)
        return tf.stack([top, 1 - right, bottom, 1 - left] if along else [1 - bottom, left, 1 - top, right], -1)

    is_flipped = coin()
    moved = boxes if mistake == "forget" else mirrored(1 - axis if mistake == "confuse" else axis)
    flipped = tf.cond(is_flipped, lambda: tf.reverse(image, [axis - 3]), lambda: image)
    return flipped, tf.cond(coin() if mistake == "redraw" else is_flipped, lambda: moved, lambda: boxes)


def turn(image, boxes, mistake):
    top, left, bottom, right = tf.unstack(boxes, 4, -1)
    columns = [left, 1 - bottom, right, 1 - top] if mistake == "confuse" else [1 - right, top, 1 - left, bottom]
    moved, is_turned = boxes if mistake == "forget" else tf.stack(columns, -1), coin()
    turned = tf.cond(is_turned, lambda: tf.image.rot90(image), lambda: image)
    return turned, tf.where(coin() if mistake == "redraw" else is_turned, moved, boxes)


def sampled_crop(image, boxes, mistake):
    def sample():
        return tf.image.sample_distorted_bounding_box(
            tf.shape(image),
            tf.clip_by_value(boxes, 0, 1)[None],
            min_object_covered=0.9,
            area_range=(0.3, 1),
            use_image_if_no_bounding_boxes=True,
        )

    begin, size, window = sample()
    corner, far = tf.split((sample()[2] if mistake == "redraw" else window)[0, 0], 2)
    moved = in_window(boxes, corner, tf.ones(2) if mistake == "confuse" else far - corner)
    cropped = tf.ensure_shape(tf.slice(image, begin, size), [None, None, 3])
    return cropped, boxes if mistake == "forget" else tf.clip_by_value(moved, 0, 1)


def _offsets(image, share, mistake):
    """Return random offsets of up to a share of the image's size, and those that the boxes are moved by."""

    def sample():
        return tf.floor(tf.random.uniform([2]) * share * size_of(image))

    offsets = sample()
    return offsets, sample() if mistake == "redraw" else -offsets if mistake == "confuse" else offsets


def offset_crop(image, boxes, mistake):
    (offsets, assumed), whole = _offsets(image, 0.25, mistake), size_of(image)
    kept = tf.floor(0.75 * whole)
    cropped = tf.image.crop_to_bounding_box(image, *tf.unstack(tf.cast(tf.concat([offsets, kept], 0), tf.int32)))
    return cropped, boxes if mistake == "forget" else in_window(boxes, assumed / whole, kept / whole)


def expand(image, boxes, mistake):
    (offsets, assumed), whole = _offsets(image, 0.5, mistake), size_of(image)
    canvas = tf.floor(1.5 * whole)
    padded = tf.image.pad_to_bounding_box(image, *tf.unstack(tf.cast(tf.concat([offsets, canvas], 0), tf.int32)))
    return padded, boxes if mistake == "forget" else in_window(boxes, -assumed / whole, canvas / whole)


def brighten(image, boxes, white):
    if image.dtype == tf.uint8:
        return tf.image.random_brightness(image, 0.1), boxes
    return tf.clip_by_value(tf.image.random_brightness(image, 0.1 * white), 0, white), boxes


GEOMETRIC_STEPS = {
    "flip_left_right": partial(flip, axis=1),
    "flip_up_down": partial(flip, axis=0),
    "turn": turn,
    "sampled_crop": sampled_crop,
    "offset_crop": offset_crop,
    "expand": expand,
}


def _encoded():
    return [tf.io.encode_png(image).numpy() for image in IMAGES]


def from_arrays(boxes):
    return tf.data.Dataset.from_tensor_slices((IMAGES, boxes))


def from_encoded(boxes, is_ragged=False):
    boxes = tf.ragged.constant(boxes.tolist(), tf.float32, ragged_rank=1) if is_ragged else boxes
    rows = tf.data.Dataset.from_tensor_slices((_encoded(), boxes))
    return rows.map(lambda file, boxes: (tf.io.decode_png(file, 3), boxes))


def from_generator(boxes):
    signature = tf.TensorSpec((None, None, 3), tf.uint8), tf.TensorSpec((None, 4))
    return tf.data.Dataset.from_generator(lambda: zip(IMAGES, boxes, strict=True), output_signature=signature)


def from_records(boxes, has_columns):
    def serialized(file, rows):
        lists = dict(zip("abcd", rows.T, strict=True)) if has_columns else {"a": rows.ravel()}
        example = tf.train.Example()
        example.features.feature["file"].bytes_list.value.append(file)
        for key, values in lists.items():
            example.features.feature[key].float_list.value.extend(values)
        return example.SerializeToString()

    def parse(record):
        keys = "abcd" if has_columns else "a"
        features = dict.fromkeys(keys, tf.io.VarLenFeature(tf.float32)) | {"file": tf.io.FixedLenFeature([], tf.string)}
        row = tf.io.parse_single_example(record, features)
        columns = [tf.sparse.to_dense(row[key]) for key in keys]
        rows = tf.stack(columns, -1) if has_columns else tf.reshape(columns[0], [-1, 4])
        return tf.io.decode_png(row["file"], 3), rows

    return tf.data.Dataset.from_tensor_slices(list(map(serialized, _encoded(), boxes))).map(parse)


def from_zip(boxes):
    images = tf.data.Dataset.from_tensor_slices(_encoded()).map(lambda file: tf.io.decode_png(file, 3))
    return tf.data.Dataset.zip(images, tf.data.Dataset.from_tensor_slices(boxes))


SOURCES = {
    "arrays": from_arrays,
    "encoded": from_encoded,
    "ragged": partial(from_encoded, is_ragged=True),
    "generator": from_generator,
    "records": partial(from_records, has_columns=False),
    "records_with_columns": partial(from_records, has_columns=True),
    "zip": from_zip,
}


def _classes(boxes):
    return tf.ones(tf.shape(boxes)[:-1])


# Each packing has a function that makes an element, and one that takes it apart.
PACKINGS = {
    "tuple": (lambda image, boxes: (image, boxes), lambda element: element),
    "triple": (lambda image, boxes: (image, _classes(boxes), boxes), lambda element: element[::2]),
    "dict": (lambda image, boxes: {"x": image, "bbox": boxes}, lambda element: (element["x"], element["bbox"])),
    "nested": (
        lambda image, boxes: {"images": image, "bounding_boxes": {"boxes": boxes, "labels": _classes(boxes)}},
        lambda element: (element["images"], element["bounding_boxes"]["boxes"]),
    ),
}


@dataclass
class Recipe:
    source: str
    box_format: Format
    final_format: Format
    white: int | None  # the value of white in the float image that the steps receive, or None for uint8
    steps: list[str]
    mistake: tuple[str, str] | None  # the step, and the kind of mistake
    is_one_map: bool
    packing: str
    batching: str | None
    drops_remainder: bool
    after_batch: str | None
    final_dtype: str

    @classmethod
    def random(cls, seed):
        choose = (generator := random.Random(seed)).choice
        formats = [Format(order, unit) for order in ("yxyx", "xyxy", "xywh", "center_xywh") for unit in (False, True)]
        steps = generator.sample(list(GEOMETRIC_STEPS), choose([1, 2, 2, 3]))
        mistake = (choose(steps), choose(["forget", "confuse", "redraw"])) if seed % 2 else None
        steps.insert(generator.randrange(len(steps) + 1), choose(["brighten", "resize", "nothing"]))
        box_format, batching = choose(formats), choose([None, "batch", "padded_batch", "ragged_batch"])
        return cls(
            choose(list(SOURCES)), box_format, choose([box_format, box_format, choose(formats)]),
            choose([None, 1, 255]), steps, mistake, choose([True, False]), choose(list(PACKINGS)), batching,
            choose([True, False]), batching and choose([None, "scale", "flip", "keras_flip"]),
            choose(["float32", "float32", "float16", "bfloat16"]),
        )  # fmt: skip

    def build(self):
        data = SOURCES[self.source](self.box_format.write(BOXES, IMAGES).numpy()).repeat()
        maps = [self._convert, *(partial(self._step, name) for name in self.steps), self._finish]

        def all_maps(*element):
            for function in maps:
                element = function(*element)
            return element

        for function in [all_maps] if self.is_one_map else maps:
            data = data.map(tf.autograph.experimental.do_not_convert(function))
        if self.batching:
            data = getattr(data, self.batching)(2, drop_remainder=self.drops_remainder)
        return data.map(tf.autograph.experimental.do_not_convert(self._last_map())).prefetch(1)

    def _convert(self, image, boxes):
        return image if self.white is None else tf.cast(image, tf.float32) * (self.white / 255), boxes

    def _step(self, name, image, boxes):
        boxes = self.box_format.read(boxes, image)
        if name == "brighten":
            image, boxes = brighten(image, boxes, self.white)
        elif name == "resize":
            image = tf.cast(tf.image.resize(image, (120, 150)), image.dtype)
        elif name in GEOMETRIC_STEPS:
            image, boxes = GEOMETRIC_STEPS[name](image, boxes, dict(filter(None, [self.mistake])).get(name))
        return image, self.box_format.write(boxes, image)

    def _finish(self, image, boxes):
        resized = tf.image.resize(image, (SIDE, SIDE))
        return PACKINGS[self.packing][0](resized, self.final_format.write(self.box_format.read(boxes, image), resized))

    def _last_map(self):
        (pack, unpack), form = PACKINGS[self.packing], self.final_format
        layer = keras.layers.RandomFlip("horizontal", bounding_box_format="xyxy")

        def last_map(*element):
            images, boxes = unpack(element if element[1:] else element[0])
            if isinstance(boxes, tf.RaggedTensor):
                boxes = boxes.to_tensor(-1, shape=(None, 3, 4))
            if self.after_batch == "scale":
                images = images / ((self.white or 255) / 2) - 1
            elif self.after_batch == "flip":
                images, boxes = flip(images, form.read(boxes, images), None, axis=1)
                boxes = form.write(boxes, images)
            elif self.after_batch == "keras_flip":
                pixels = Format("xyxy", True)
                flipped = layer(PACKINGS["nested"][0](images, pixels.write(form.read(boxes, images), images)))
                images, boxes = PACKINGS["nested"][1](flipped)
                boxes = form.write(pixels.read(boxes, images), images)
            return pack(tf.cast(images, self.final_dtype), boxes)

        return last_map

    def misaligned_share(self):
        """Return the share of TensorFlow's own results in which the box is not on the object."""
        errors = []
        for element in self.build().take(_ELEMENTS):
            images, boxes = PACKINGS[self.packing][1](element)
            image, rows = (images[0], boxes[0]) if self.batching else (images, boxes)
            redness = np.float32(image[..., 0]) - np.float32(image[..., 2])
            ys, xs = np.nonzero(redness > 0.3 * np.abs(redness).max())
            if len(ys) and np.ptp(ys) and np.ptp(xs):
                actual = np.array([ys.min(), xs.min(), ys.max() + 1, xs.max() + 1]) / SIDE
                errors.append(np.abs(self.final_format.read(rows[0], image).numpy().clip(0, 1) - actual).max())
        return np.mean(np.array(errors) > _MAX_ERROR)


def outcome(seed):
    """Check one random pipeline. Return a verdict on the check, and its findings."""
    recipe = Recipe.random(seed)
    tf.random.set_seed(seed)
    is_faulty = recipe.misaligned_share() >= _MIN_MISALIGNED_SHARE
    tf.random.set_seed(None)  # A global seed would be stored in the graph's random ops.
    findings = tx.check(recipe.build())
    rules = set(findings["rule"])
    if is_faulty != bool(recipe.mistake):
        verdict = "unclear"  # The planted mistake is too small to measure.
    elif is_faulty:
        verdict = "found" if "boxes-adrift" in rules else "missed"
    else:
        verdict = "false alarm" if rules - {"not-checked"} else "not checked" if rules else "passed"
    return verdict, findings
