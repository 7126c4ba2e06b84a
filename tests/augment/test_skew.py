"""Tests of training-serving skew. The serving code uses Pillow, OpenCV or NumPy, so it is independent of TensorFlow."""

from itertools import combinations

import cv2
import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfexplore as tx

SIZE = (96, 96)


def files():
    return tf.data.Dataset.from_tensors(str(tx.examples.cat)).map(
        lambda path: tf.io.decode_jpeg(tf.io.read_file(path), 3)
    )


@pytest.fixture(scope="module")
def training():
    return tx.load_preprocessing(files().map(lambda image: tf.image.resize(image, SIZE) / 255))


def serving(*mistakes):
    def prepare(image):
        height, width, _ = image.shape
        if "aspect" in mistakes:
            image = image[:, (width - height) // 2 :][:, :height] if width > height else image
        if "pad" in mistakes:
            image = np.pad(image, [(max(0, width - height) // 2,) * 2, (0, 0), (0, 0)])
        method = cv2.INTER_AREA if "resize-method" in mistakes else cv2.INTER_LINEAR
        image = cv2.resize(image, (80, 112) if "size" in mistakes else SIZE, interpolation=method)
        image = image[..., ::-1] if "channel-order" in mistakes else image
        image = np.rot90(image) if "orientation" in mistakes else image
        return image / 127.5 - 1 if "value-range" in mistakes else image / 255

    return prepare


RULES = ["value-range", "channel-order", "resize-method", "aspect", "size", "orientation"]


def rules(*sides):
    return set(tx.skew(*sides, samples=[tx.examples.cat]).findings()["rule"])


@pytest.mark.parametrize("mistakes", [(), *combinations(RULES, 1), *combinations(RULES, 2)], ids="+".join)
@pytest.mark.slow
def test_each_rule_alone_and_two_at_once(training, mistakes):
    assert rules(training, serving(*mistakes)) == set(mistakes)


def test_sizes_are_in_grey_levels(training):
    found = tx.skew(training, serving("channel-order", "value-range"), [tx.examples.cat])
    picture = 255 * serving()(np.asarray(Image.open(tx.examples.cat)))
    sizes = found.findings().set_index("rule")["grey_levels"]
    assert sizes["channel-order"] == pytest.approx(np.abs(picture - picture[..., ::-1]).mean(), abs=1)
    assert sizes["value-range"] == pytest.approx(np.abs(picture - (2 * picture - 255)).mean(), abs=1)
    assert found.table.iloc[:2, 1:3].to_numpy().tolist() == [["0 to 1", "-1 to 1"], ["RGB", "BGR"]]


def test_padding_is_distinguished_from_cropping(training):
    framings = [
        tx.skew(training, serving(how)).table.set_index("rule")["serving"]["aspect"] for how in ("pad", "aspect")
    ]
    assert framings == ["pad", "crop to 100% of the height and 67% of the width"]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda image: np.asarray(image.convert("RGB").resize(SIZE)) / 255, {"resize-method"}),
        (lambda path: cv2.resize(cv2.imread(path), SIZE)[None] / 255, {"channel-order"}),
        (lambda image: cv2.resize(image, SIZE).transpose(2, 0, 1) / 255, {"channel-order"}),
        (lambda image: cv2.resize(image, SIZE, interpolation=cv2.INTER_NEAREST) / 256, {"resize-method"}),
        (lambda image: cv2.resize(image, SIZE)[:, ::-1] / 255, {"orientation"}),
        (lambda image: cv2.cvtColor(cv2.resize(image, SIZE), cv2.COLOR_RGB2GRAY) / 255, {"channel-order"}),
        (lambda image: tf.image.per_image_standardization(tf.image.resize(image, SIZE)), {"value-range"}),
    ],
)
@pytest.mark.slow
def test_typical_serving_code(training, function, expected):
    assert rules(training, function) == expected


def inception_crop(image):
    begin, size, _ = tf.image.sample_distorted_bounding_box(tf.shape(image), [[[0.0, 0, 1, 1]]])
    return tf.image.resize(tf.ensure_shape(tf.slice(image, begin, size), [None, None, 3]), SIZE)


def colours(image):
    image = tf.image.random_hue(tf.image.random_brightness(tf.image.resize(image, SIZE), 50), 0.3)
    return tf.cond(tf.random.uniform([]) < 0.9, lambda: 255 - image, lambda: image)


LAYERS = keras.Sequential(
    [keras.layers.RandomRotation(0.3), keras.layers.RandomZoom(0.4), keras.layers.RandomContrast(0.5)]
)
AUGMENTATIONS = {
    "flips": lambda image: tf.image.rot90(
        tf.image.random_flip_left_right(tf.image.resize(image, SIZE)), tf.random.uniform([], 0, 4, tf.int32)
    ),
    "colours": colours,
    "inception crop": inception_crop,
    "fixed crop": lambda image: tf.image.random_crop(tf.image.resize(image, (120, 120)), (*SIZE, 3)),
    "keras": lambda image: LAYERS(tf.image.resize(image, SIZE), training=True),
}


@pytest.mark.parametrize("name", AUGMENTATIONS)
@pytest.mark.slow
def test_augmentation_is_not_reported_as_skew(name):
    augmented = tx.load_pipeline(files().map(lambda image: AUGMENTATIONS[name](image) / 255).batch(2))
    assert rules(augmented, serving()) == set()
    assert rules(augmented, serving("channel-order", "pad")) == {"channel-order", "aspect"}


def test_a_model_that_scales_for_itself():
    layers = [keras.Input((*SIZE, 3)), keras.layers.Rescaling(1 / 255), keras.layers.Conv2D(2, 3)]
    model, dataset = keras.Sequential(layers), files().map(lambda image: tf.image.resize(image, SIZE)).batch(2)
    assert rules((dataset, model), model) == set()
    assert rules((dataset, model), (lambda image: cv2.resize(image, SIZE), model)) == set()
    assert rules((dataset, model), (serving(), model)) == {"value-range"}


def test_two_graph_files_can_be_compared(corpus):
    assert rules(corpus / "core/imagenet_pipeline.pbtxt", corpus / "core/imagenet_pipeline.pbtxt") == set()
    assert rules(tx.examples.imagenet_input, tx.examples.detector) >= {"value-range", "size"}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda image: 1 / 0, "serving.*ZeroDivisionError"),
        (lambda image: np.random.rand(9, 9, 3), "serving.*random"),
    ],
)
def test_a_function_that_cannot_be_compared(training, function, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.skew(training, function)
