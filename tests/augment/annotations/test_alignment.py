"""Boxes and masks must be returned where TensorFlow puts their objects, whichever format the graph uses."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.augment.checks import pipelines

ROWS, COLUMNS = pipelines.ROWS, pipelines.COLUMNS
BOX = [30 / ROWS, 80 / COLUMNS, 50 / ROWS, 104 / COLUMNS]


def bright_object():
    image = np.full((ROWS, COLUMNS, 3), 60, np.uint8)
    image[30:50, 80:104] = 240
    return image


def assert_on_the_object(step):
    """Assert that the box surrounds the bright pixels, which all belong to the object."""
    bright = step.picture[..., 0] > 150
    rows, columns = np.flatnonzero(bright.any(axis=1)), np.flatnonzero(bright.any(axis=0))
    np.testing.assert_allclose(
        step.boxes * (step.size * 2), [[rows[0], columns[0], rows[-1] + 1, columns[-1] + 1]], atol=2
    )


@pytest.mark.parametrize("box_format", ["xyxy", "yxyx", "xywh", "center_xywh"])
def test_a_translation_with_no_flip(box_format):
    layer = keras.layers.RandomTranslation(0.15, 0.15, fill_mode="constant", bounding_box_format=box_format)
    data = pipelines.generated(tf.TensorSpec([1, ROWS, COLUMNS, 3]), tf.TensorSpec([1, None, 4]))
    pipeline = tx.load_pipeline(
        data.map(lambda x, boxes: layer({"images": x, "bounding_boxes": {"boxes": boxes, "labels": boxes[..., 0]}}))
    )
    for seed in range(4):
        trace = pipeline.run(bright_object(), [BOX], seed=seed)
        assert_on_the_object(trace.steps[-1])
        np.testing.assert_array_equal(trace.boxes, trace.steps[-1].boxes)
    assert box_format in " ".join(trace.notes)
    assert pipeline.audit(tx.Sample(bright_object(), [BOX]), runs=20).findings().empty


@pytest.mark.parametrize(
    "name",
    [
        "shift_in_pixels",
        "jitter_then_centres_in_pixels",
        "boxes_encoded_against_anchors",
        "padded_batches",
        "padding_after_the_flip",
        "ragged_in_both_axes",
        "one_box_an_image",
        "class_in_a_fifth_column",
        "no_recorded_shapes",
    ],
)
def test_every_step_has_its_boxes(name):
    pipeline = tx.load_pipeline(pipelines.CASES[name][0]())
    for choices in pipeline.paths["choices"]:
        trace = pipeline.run(bright_object(), [BOX], ["thing"], seed=1, force=choices)
        assert trace.labels.tolist() == ["thing"]
        # A shift that pads and then crops moves its boxes once, so the padded image has none.
        for step in trace.steps[::2] if name == "shift_in_pixels" else trace.steps:
            assert_on_the_object(step)


def test_a_given_format_overrides_the_detected_one():
    data = pipelines.shift_the_wrong_way()
    right, wrong = (tx.load_pipeline(each, box_format="XYXY") for each in (pipelines.shift_in_pixels(), data))
    moved, against = (pipeline.run(bright_object(), [BOX], seed=3).boxes - BOX for pipeline in (right, wrong))
    assert np.abs(moved).max() > 0.01
    np.testing.assert_allclose(against, -moved, atol=1e-6)
    assert "boxes-adrift" in set(tx.check(tx.load_pipeline(pipelines.shift_in_pixels(), box_format="yxyx"))["rule"])
    with pytest.raises(tx.TfExploreError, match="center_xywh"):
        tx.load_pipeline(data, box_format="voc")


@pytest.mark.parametrize("name", ["mask_in_a_data_set_of_its_own", "mask_resized_to_the_nearest", "stacked_mask"])
def test_every_step_has_its_mask(name):
    pipeline = tx.load_pipeline(pipelines.CASES[name][0]())
    for seed in range(4):
        for step in pipeline.run(bright_object(), masks=bright_object()[..., 0] > 150, seed=seed).steps:
            assert np.mean((step.masks[0] > 0) != (step.picture[..., 0] > 150)) < 0.01


def test_boxes_are_hidden_if_the_python_code_that_moves_them_cannot_run(corpus):
    pipeline = tx.load_pipeline(corpus / "graphs/augment/pixel_link_ssd_preprocessing.pbtxt")
    with pytest.raises(tx.TfExploreError) as stopped:
        pipeline.run(bright_object(), [BOX], force={"Rotate (1 of 4)": "Rotate 180°"}, seed=1)
    turned = stopped.value.trace.steps[1]
    assert (turned.title, turned.boxes) == ("Rotate 180°", None)
