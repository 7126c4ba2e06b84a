"""Tests on recipes from popular tutorials and on Keras's layers, compared with TensorFlow's own results."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import graph_around

BOX, FLIPPED_BOX = [[0.2, 0.1, 0.6, 0.4]], [[0.2, 0.6, 0.6, 0.9]]
FLIP = {"Flip left-right": "yes"}


def model_of(photo, *layers):
    return keras.Sequential([keras.Input(photo.shape), *layers, keras.layers.Conv2D(2, 3)])


def titles(trace):
    return [step.title for step in trace.steps[1:]]


def mapped(function, *examples):
    return tf.data.Dataset.from_tensors(examples).map(function)


@pytest.fixture
def mask(photo):
    mask = np.zeros(photo.shape[:2], np.float32)
    mask[10:30, 5:40] = 1
    return mask


@pytest.mark.parametrize(
    ("layer", "title"),
    [
        (lambda: keras.layers.RandomZoom(0.2), "Zoom"),
        (lambda: keras.layers.RandomTranslation(0.1, 0.2), "Shift"),
        (lambda: keras.layers.RandomShear(0.2, 0.2), "Shear"),
        (lambda: keras.layers.RandomPosterization(4), "Posterise"),
    ],
)
def test_a_keras_layer_is_named_for_what_it_does(photo, layer, title):
    assert title in titles(tx.load_pipeline(model_of(photo, layer())).run(photo, seed=1))


def test_a_layer_that_reads_its_input_twice_runs_to_its_end(photo):
    layer = keras.layers.RandomSharpness((0.9, 0.9))
    expected = layer(photo[None].astype("float32"), training=True)[0]
    np.testing.assert_allclose(tx.load_pipeline(model_of(photo, layer)).run(photo).image, expected, atol=1e-3)


def test_a_normalization_layer_keeps_its_mean_and_variance(photo):
    normalize = keras.layers.Normalization(mean=[120, 110, 100], variance=[900, 400, 100])
    pipeline = tx.load_pipeline(model_of(photo, normalize, keras.layers.RandomFlip("horizontal")))
    expected = normalize(photo[None, :, ::-1].astype("float32"))[0]
    np.testing.assert_allclose(pipeline.run(photo, force=FLIP).image, expected, atol=1e-5)


def test_a_choice_with_a_random_probability_is_a_decision(photo):
    layer = keras.layers.RandomInvert(0.6)
    inverted = np.mean(layer(np.zeros((20_000, 1, 1, 3), "float32"), training=True) > 0)
    pipeline = tx.load_pipeline(model_of(photo, layer))
    assert pipeline.decisions["probabilities"].item() == [0.3, 0.7]
    assert inverted == pytest.approx(0.3, abs=0.02)
    np.testing.assert_array_equal(pipeline.run(photo, force={"Invert": "yes"}).image, 255 - photo)
    np.testing.assert_array_equal(pipeline.run(photo, force={"Invert": "no"}).image, photo)


def test_every_step_of_a_grey_conversion_shows_the_image(photo):
    layer = keras.layers.RandomGrayscale(0.3)
    model = mapped(lambda images: layer(images) / 255, photo[None].astype("float32"))
    grey = np.repeat(tf.image.rgb_to_grayscale(photo), 3, axis=2)
    for step in tx.load_pipeline(model).run(photo, force={"Convert to grey": "yes"}).steps[1:]:
        np.testing.assert_allclose(step.picture, grey.astype(float), atol=2)


@pytest.mark.parametrize(
    "flipped",
    [
        lambda y0, x0, y1, x1, width: [y0, 1 - x1, y1, 1 - x0],
        lambda x0, y0, x1, y1, width: [1 - x1, y0, 1 - x0, y1],
        lambda x0, y0, x1, y1, width: [width - x1, y0, width - x0, y1],
        lambda x0, y0, across, down, width: [width - x0 - across, y0, across, down],
        lambda x, y, across, down, width: [1 - x, y, across, down],
    ],
    ids=["yxyx", "xyxy", "xyxy in pixels", "xywh in pixels", "centred"],
)
def test_boxes_come_back_flipped_whatever_format_the_graph_keeps_them_in(photo, flipped):
    def augment(image, boxes):
        if tf.random.uniform([]) < 0.5:
            return image[:, ::-1], tf.stack(flipped(*tf.unstack(boxes, axis=1), float(photo.shape[1])), axis=1)
        return image, boxes

    def loaded(image_shape):
        signature = [tf.TensorSpec(image_shape, tf.uint8), tf.TensorSpec([None, 4])]
        return tx.load_pipeline(tf.function(augment, input_signature=signature))

    for pipeline in (loaded([None, None, 3]), loaded(photo.shape)):  # In the first, the width is only a constant.
        trace = pipeline.run(photo, BOX, force=FLIP)
        np.testing.assert_allclose(trace.boxes, FLIPPED_BOX, atol=1e-6)
        np.testing.assert_allclose(trace.steps[-1].boxes, FLIPPED_BOX, atol=1e-6)
    assert pipeline.audit(tx.Sample(photo, BOX), runs=10).findings().empty


def test_boxes_that_end_in_another_format_come_with_a_note(photo):
    def augment(image, boxes):
        return tf.image.random_brightness(image, 0.1), boxes * 80

    assert "unknown format" in " ".join(tx.load_pipeline(mapped(augment, photo, BOX)).run(photo, BOX).notes)


def test_a_mask_that_is_stacked_on_its_image_comes_back_alone(photo, mask):
    def augment(image, mask):
        both = tf.image.random_flip_left_right(tf.concat([image, mask], -1))
        return tf.image.random_brightness(both[..., :3], 0.1), both[..., 3:]

    pipeline = tx.load_pipeline(mapped(augment, photo / np.float32(255), mask[..., None]))
    np.testing.assert_array_equal(pipeline.run(photo, masks=mask, force=FLIP).masks, [mask[:, ::-1]])


def test_two_keras_layers_with_one_seed_keep_image_and_mask_aligned(photo, mask):
    on_image, on_mask = (keras.layers.RandomFlip("horizontal", seed=42) for _ in range(2))
    dataset = mapped(lambda x, y: (on_image(x), on_mask(y)), photo[None].astype("float32"), mask[None, ..., None])
    (pipeline,) = tx.find_pipelines(dataset)
    np.testing.assert_array_equal(pipeline.run(photo, masks=mask, force=FLIP).masks, [mask[:, ::-1]])


def test_mixup_blends_the_image_with_itself_and_says_so(photo):
    def mix(first, second):
        weight = tf.random.uniform([])
        return first * weight + second * (1 - weight)

    pipeline = tx.load_pipeline(mapped(mix, *[photo.astype("float32")] * 2))
    np.testing.assert_allclose(pipeline.run(photo.astype("float32")).image, photo, atol=1e-3)
    assert "second image" in " ".join(pipeline.notes)


def test_cutmix_gets_random_gamma_values_of_the_right_shape(photo):
    np.testing.assert_array_equal(tx.load_pipeline(model_of(photo, keras.layers.CutMix())).run(photo).image, photo)


def test_a_case_in_a_loop_is_replayed_in_every_iteration(photo):
    def turn(count, image):
        choice = tf.random.uniform([], 0, 3, tf.int32)
        return count + 1, tf.switch_case(choice, [lambda: image, lambda: 1 - image, lambda: image * 0.5])

    pipeline = tx.load_pipeline(graph_around(lambda x: tf.while_loop(lambda n, _: n < 3, turn, (0, x / 255))[1]))
    for seed in range(5):
        trace = pipeline.run(photo, seed=seed)
        np.testing.assert_array_equal(pipeline.run(photo, draws=trace.draws).image, trace.image)
    assert "out-of-range" not in set(pipeline.audit(photo, runs=20).findings()["rule"])


def test_every_branch_on_a_normal_random_value_is_listed(photo):
    def augment(image):
        draw = tf.random.normal([])
        turned = lambda: tf.cond(draw < 1, lambda: image[:, ::-1], lambda: image[::-1])  # noqa: E731
        return tf.cond(draw < 0, lambda: image, turned)

    pipeline = tx.load_pipeline(graph_around(augment))
    made = {pipeline.run(photo, force=choices).image.astype("uint8").tobytes() for choices in pipeline.paths["choices"]}
    assert made == {photo.tobytes(), photo[:, ::-1].tobytes(), photo[::-1].tobytes()}


@pytest.mark.parametrize(
    ("augment", "title"),
    [
        (lambda x: tf.gather(x, tf.random.shuffle(tf.range(3)), axis=-1), "Shuffle the colour channels"),
        (lambda x: tf.image.resize(x, tf.fill([2], tf.random.shuffle([32, 48, 64])[0])), "Resize (bilinear)"),
        (lambda x: x + tf.cond(tf.random.uniform([]) < 0.5, lambda: 20.0, lambda: -20.0), "Brightness"),
    ],
)
def test_a_shuffled_setting_or_a_randomly_chosen_amount_is_augmentation(photo, augment, title):
    assert titles(tx.load_pipeline(graph_around(augment)).run(photo)) == [title]


@pytest.mark.parametrize("name", ["Solarise", "Replace some pixels"])
def test_force_also_accepts_the_older_name_of_a_decision(photo, name):
    def augment(image):
        return tf.cond(tf.random.uniform([]) < 0.5, lambda: tf.where(image < 128, image, 255 - image), lambda: image)

    trace = tx.load_pipeline(graph_around(augment)).run(photo, force={name: "yes"})
    np.testing.assert_array_equal(trace.image, np.where(photo < 128, photo, 255 - photo))
