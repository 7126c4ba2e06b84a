"""What `check` and `run` say about keypoints, mixed labels, validation data and sources in Python."""

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.augment.checks import output_pipelines as cases
from tests.augment.checks import pipelines
from tests.augment.checks.output_pipelines import POINTS
from tests.augment.checks.pipelines import BOXES, PHOTOS, layers, rows
from tfexplore.cli import main


def test_keypoints_follow_a_crop_in_each_step(photo):
    image = np.zeros((90, 140, 3), np.uint8)
    image[27, 28] = image[45, 70] = 255
    points = [[27 / 90, 28 / 140], [45 / 90, 70 / 140], [np.nan, np.nan]]
    trace = tx.load_pipeline(cases.keypoints_with_visibility_cropped()).run(image, keypoints=points, seed=3)
    np.testing.assert_allclose(trace.keypoints[:2] * (70, 120), np.argwhere(trace.image[..., 0]), atol=1e-3)
    assert np.isnan(trace.keypoints[2]).all()
    np.testing.assert_allclose(trace.steps[0].keypoints, points, atol=1e-6)
    np.testing.assert_array_equal(trace.steps[-1].keypoints, trace.keypoints)


@pytest.mark.parametrize(("order", "rules"), [((1, 0, 2), []), ((0, 1, 2), ["keypoints-not-swapped"])])
def test_a_flip_must_swap_the_points_that_the_data_calls_left_and_right(order, rules):
    data = rows(PHOTOS, POINTS).map(lambda image, points: cases.flip_with_points(image, points, order))
    unnamed = tx.Sample(PHOTOS[0], keypoints=POINTS[0])
    assert tx.check(data, unnamed.altered(flip_indices=(1, 0, 2)))["rule"].tolist() == rules
    assert tx.check(data, unnamed).empty


def test_an_output_that_is_not_followed_is_named():
    assert "'camera'" in tx.check(cases.an_output_of_an_unknown_kind())["message"].item()


def test_the_result_lists_what_was_checked():
    checked = tx.check(pipelines.flip_in_relative_units()).attrs["checked"]
    assert "the alignment of the boxes, read as rel_yxyx" in checked


def test_a_mixing_step_has_the_share_of_the_image_and_the_weight_of_its_label():
    white, black = (np.full_like(PHOTOS[0], level) for level in (255, 0))
    trace = tx.load_pipeline(cases.cutmix_labels_reversed()).run(white, partners=[black], seed=1)
    [(share, weight)] = [step.shares for step in trace.steps if step.shares]
    assert share == pytest.approx(trace.image.mean() / 255, abs=0.01)
    assert weight == pytest.approx(1 - share, abs=0.01)


def test_ragged_boxes_come_back_from_a_dense_batch():
    pipeline = tx.load_pipeline(cases.ragged_boxes_padded_after_the_batch())
    trace = pipeline.run(PHOTOS[0], BOXES[0], force={"Flip left-right": True})
    np.testing.assert_allclose(trace.boxes, pipelines.mirror(BOXES[0]), atol=1e-6)


def test_boxes_in_pixels_are_converted_although_the_image_is_bfloat16():
    data = pipelines.detection(pipelines.XYXY, layers.RandomFlip("horizontal", bounding_box_format="xyxy"))
    data = data.map(lambda row: row | {"images": tf.cast(row["images"], tf.bfloat16)})
    trace = tx.load_pipeline(data).run(PHOTOS[0], BOXES[0], force={"Flip left-right": False})
    np.testing.assert_allclose(trace.boxes, BOXES[0], atol=1e-5)


def test_validation_data_must_not_be_random():
    fixed = rows(PHOTOS).map(lambda image: tf.image.resize(image, (32, 32)) / 255)
    assert tx.check(fixed)["rule"].tolist() == ["no-augmentation"]
    assert tx.check(fixed, training=False).empty
    assert tx.check(pipelines.flip_in_relative_units(), training=False)["rule"].tolist() == ["random-validation"]


def test_layers_that_are_random_only_in_training_pass_for_validation():
    assert tx.check((rows(PHOTOS).batch(2), pipelines.network(layers.RandomFlip())), training=False).empty


def test_the_values_of_a_python_source_are_checked():
    assert tx.check(cases.python_batches())["rule"].tolist() == ["not-checked"]
    assert tx.check(cases.python_batches(scale=255**-2))["rule"].tolist() == ["scaled-twice", "not-checked"]
    assert tx.check(each / 255**2 for each in PHOTOS)["rule"].tolist() == ["scaled-twice", "not-checked"]


def test_a_python_source_that_fails_is_named():
    with pytest.raises(tx.TfExploreError, match="generator could not be read: division by zero"):
        tx.check(1 / 0 for _ in PHOTOS)


def test_a_flip_in_a_branch_of_a_tensorflow_1_graph_is_not_accused(corpus):
    assert tx.check(corpus.parent / "cases/files/ssd_vgg_preprocessing.meta").empty


def test_a_python_source_is_shown_with_its_annotations():
    viewer = tx.view(cases.python_batches())
    [(_, first), *others] = viewer.panel.pictures
    np.testing.assert_allclose([each["box"] for each in first["boxes"]], BOXES[0], atol=1e-6)
    assert (len(others), viewer.panel.findings[0]["rule"]) == (3, "not-checked")
    assert len(tx.view(iter(cases.a_generator_that_flips_in_python())).panel.pictures) == 3


def test_the_command_checks_validation_data_and_lists_what_it_checked(capsys):
    assert main(["check", str(tx.examples.detector_input), "--validation"]) == 1
    printed = capsys.readouterr().out
    assert ("random-validation" in printed, "alignment of the boxes" in printed) == (True, True)


def test_the_stepper_lists_what_was_checked_after_an_edit(detector_pipeline):
    stepper = tx.view(detector_pipeline)
    stepper.panel.checked = ["outdated"]
    stepper.edit({detector_pipeline.settings["id"][0]: 0.2})
    assert stepper.panel.checked == tx.check(stepper.pipeline).attrs["checked"]
