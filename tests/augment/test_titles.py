"""Titles that the ops alone would get wrong."""

import pytest
import tensorflow as tf

import tfexplore as tx
from tests.augment.checks.pipelines import files


def letterbox(image):
    bar = tf.zeros_like(image)[:20]
    return tf.concat([bar, image, bar], 0)


def scale_twice(image):
    return tf.cast(image, tf.float32) / 255 / 255


@pytest.mark.parametrize(
    ("function", "titles"),
    [
        (lambda image: tf.image.random_brightness(image, 0.2), ["Scale to 0..1", "Brightness", "Scale to 0..255"]),
        (lambda image: tf.gather(image, [2, 1, 0], axis=-1), ["Swap red and blue"]),
        (lambda image: tf.stack(tf.unstack(image, axis=-1)[::-1], -1), ["Swap red and blue"]),
        (letterbox, ["Pad"]),
        (lambda image: image[:, tf.shape(image)[1] // 2 :], ["Take the right half"]),
        (lambda image: tf.image.central_crop(image, 0.5), ["Crop the centre"]),
        (scale_twice, ["Scale to 0..1", "Scale to 0..1"]),
    ],
)
def test_a_title_says_what_the_step_does(function, titles, photo):
    steps = tx.load_preprocessing(files().map(function)).run(photo, seed=0).steps
    assert [step.title for step in steps[1:] if not step.title.startswith("Convert to")] == titles


def test_padding_does_not_hide_a_resize(photo):
    steps = tx.load_preprocessing(files().map(lambda x: tf.image.resize_with_pad(x, 64, 64))).run(photo).steps
    assert [step.title.split()[0] for step in steps[1:]] == ["Resize", "Pad"]
