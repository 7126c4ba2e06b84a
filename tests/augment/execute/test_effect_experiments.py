"""Tests that steps are named for what they do, and that mixing steps use the other samples."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.augment.checks import pipelines
from tests.truth import graph_around


def titles(pipeline, photo, **options):
    return [step.title for step in pipeline.run(photo, seed=1, **options).steps[1:]]


def warped(image, *matrix):
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=image[None],
        transforms=[[*matrix, 0.0, 0.0]],
        output_shape=tf.shape(image)[:2],
        fill_value=0.0,
        interpolation="BILINEAR",
    )[0]


def gathered(image):
    """Rotate the image about its centre, by gathering its pixels."""
    angle = tf.random.uniform([], 10, 30) * np.pi / 180
    rows, columns = np.indices((80, 120)).reshape(2, -1).astype("float32") - np.float32([[39.5], [59.5]])
    y, x = tf.cos(angle) * rows - tf.sin(angle) * columns + 40, tf.sin(angle) * rows + tf.cos(angle) * columns + 60
    indices = tf.cast(tf.stack([tf.clip_by_value(y, 0, 79), tf.clip_by_value(x, 0, 119)], 1), tf.int32)
    return tf.reshape(tf.gather_nd(image, indices), [80, 120, 3])


def maybe(change):
    return lambda image: tf.cond(tf.random.uniform([]) < 0.5, lambda: change(image), lambda: image)


@pytest.mark.parametrize(
    ("change", "title", "plain"),
    [
        (lambda x: warped(x, 1, 0.3, 0, 0, 1, 0), "Shear", "Warp"),
        (lambda x: warped(x, 1, 0, 12, 0, 1, 0), "Shift", "Warp"),
        (lambda x: warped(x, 0.8, 0, 0, 0, 0.8, 0), "Zoom", "Warp"),
        (lambda x: warped(x, 0.6, 0.3, 0, -0.3, 0.6, 30), "Rotate and zoom", "Warp"),
        (lambda x: x + 20, "Brightness +20", "Shift by 20"),
        (lambda x: x * 1.2, "Brightness ×1.2", "Scale by 1.2"),
        (lambda x: tf.where(x < 400, x + 30, x), "Brightness", "Replace some pixels"),
        (lambda x: tf.where(np.indices((80, 120, 3))[0] < 20, 0.0, x), "Erase a patch", "Replace some pixels"),
        (lambda x: tf.image.resize(x, [40, 60], "nearest"), "Resize to 40×60 (nearest)", "Resize to 40×60"),
        (
            lambda x: tf.image.resize(x, [9, 9], antialias=True),
            "Resize to 9×9 (bilinear, antialiased)",
            "Resize to 9×9",
        ),
    ],
)
def test_a_title_says_what_the_step_does_and_force_takes_the_plain_one_too(photo, change, title, plain):
    pipeline = tx.load_pipeline(graph_around(maybe(change), (80, 120, 3)))
    assert pipeline.decisions["name"].tolist() == [title]
    assert titles(pipeline, photo, force={plain: "yes"}) == [title]


@pytest.mark.parametrize(
    ("change", "title"),
    [
        (lambda x: 255 - x, "Invert"),
        (lambda x: tf.image.adjust_contrast(x, 0.5), "Contrast"),
        (lambda x: tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(x)), "Convert to grey"),
        (lambda x: tf.image.adjust_hue(x, 0.3), "Hue"),
        (lambda x: tf.image.adjust_saturation(x, 0.4), "Saturation"),
    ],
)
def test_a_colour_change_inside_a_cluster_of_ops_is_identified_by_running_it(photo, change, title):
    disguised = maybe(lambda x: tf.maximum(change(x), x * 0))
    assert tx.load_pipeline(graph_around(disguised, (80, 120, 3))).decisions["name"].tolist() == [title]


def test_a_rotation_by_gathering_has_its_angle_in_degrees(photo):
    [_, step] = tx.load_pipeline(graph_around(gathered, (80, 120, 3))).run(photo).steps
    assert (step.title, step.dials[0].low, step.dials[0].high) == ("Rotate", pytest.approx(10), pytest.approx(30))


def test_a_random_angle_in_a_loop_is_in_degrees(corpus, photo):
    dial = tx.load_pipeline(corpus / "graphs/augment/keras_while_crop_disease").run(photo).steps[-1].dials[0]
    assert (dial.name, dial.low, dial.high) == ("angle (°)", pytest.approx(-72, abs=0.01), pytest.approx(72, abs=0.01))


def random_choices(images):
    return tf.random.uniform([tf.shape(images)[0], 1, 1, 1]) < 0.3


@pytest.mark.parametrize(
    "augment",
    [
        lambda x: tf.where(tf.broadcast_to(random_choices(x), tf.shape(x)), x[:, ::-1], x),
        lambda x: tf.where(tf.fill(tf.shape(x), tf.random.uniform([]) < 0.3), x[:, ::-1], x),
        lambda x: tf.where(tf.ones_like(x) * tf.random.uniform([]) < 0.3, x[:, ::-1], x),
        lambda x: tf.where(tf.tile(random_choices(x), [1, 80, 120, 3]), x[:, ::-1], x),
        lambda x: x + tf.cast(random_choices(x), tf.float32) * (x[:, ::-1] - x),
    ],
    ids=["broadcast", "fill", "ones", "tile", "difference"],
)
def test_a_choice_that_is_broadcast_over_the_pixels_is_a_decision(photo, augment):
    pipeline = tx.load_pipeline(graph_around(augment, (None, 80, 120, 3)))
    assert pipeline.decisions[["name", "probabilities"]].to_numpy().tolist() == [["Flip up-down", [0.3, 0.7]]]
    np.testing.assert_array_equal(pipeline.run(photo, force={"Flip up-down": True}).image, photo[::-1])


def mixup(first, second):
    weight = tf.random.uniform([], 0.3, 0.7)
    return weight * first + (1 - weight) * second


def cutmix(first, second):
    top = tf.random.uniform([], 10, 40, tf.int32)
    patches = [tf.image.pad_to_bounding_box(x[top : top + 30, 20:80], top, 20, 90, 140) for x in (first, second)]
    return first - patches[0] + patches[1]


def mosaic(*images):
    y, x = tf.random.uniform([], 30, 60, tf.int32), tf.random.uniform([], 40, 100, tf.int32)
    upper, lower = (
        tf.concat([images[0][:y, :x], images[1][:y, x:]], 1),
        tf.concat([images[2][y:, :x], images[3][y:, x:]], 1),
    )
    return tf.concat([upper, lower], 0)


def zipped(mix, count):
    data = pipelines.rows(pipelines.FLOATS).map(lambda image: image / 255)
    return tf.data.Dataset.zip(*(data.shuffle(3) for _ in range(count))).map(mix)


MIXES = {
    "zipped mixup": (lambda: zipped(mixup, 2), "Mixup", 2),
    "zipped cutmix": (lambda: zipped(cutmix, 2), "CutMix", 2),
    "zipped mosaic": (lambda: zipped(mosaic, 4), "Mosaic", 4),
    "reversed batch": (lambda: pipelines.rows(pipelines.FLOATS).batch(3).map(lambda x: mixup(x, x[::-1])), "Mixup", 2),
    "Keras MixUp": (lambda: pipelines.network(keras.layers.MixUp(alpha=5.0)), "Mixup", 2),
    "Keras CutMix": (
        lambda: pipelines.files().map(lambda x: tf.image.resize(x, [64, 64])).batch(8).map(keras.layers.CutMix()),
        "CutMix",
        2,
    ),
}


@pytest.mark.parametrize("name", MIXES)
def test_images_are_mixed_with_others_of_the_samples(name):
    build, title, count = MIXES[name]
    colours = [
        np.full((90, 140, 3), colour, np.uint8) for colour in ((250, 0, 0), (0, 250, 0), (0, 0, 250), (0, 99, 99))
    ]
    stepper = tx.view(tx.load_pipeline(build()), samples=colours)
    seen = []
    for seed in range(6):
        stepper.reseed(seed)
        [step] = [step for step in stepper.trace.steps if step.title == title]
        seen.append(step.picture)
    assert max(picture[..., 1:].max() for picture in seen) > 25
    regions = max(len(np.unique(picture.reshape(-1, 3), axis=0)) for picture in seen)
    assert regions == (1 if title == "Mixup" else count)
    audit = stepper.pipeline.audit(colours, runs=1)
    again = stepper.pipeline.run(colours[0], seed=audit.runs["seed"][0], partners=audit.samples.partners_of(0))
    assert (again.image.min(), again.image.max()) == (audit.runs["min"][0], audit.runs["max"][0])
