"""Tests of the actions that the browser can send to the stepper and the audit viewer."""

from itertools import pairwise
from urllib.request import urlopen

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfexplore as tx

BOX = [[0.1, 0.3, 0.4, 0.6]]
CROP = "Crop anywhere"


@pytest.fixture
def stepper(detector_pipeline, photo):
    stepper = tx.view(detector_pipeline, samples=tx.Sample(photo, BOX))
    yield stepper
    stepper.close()


def test_a_pinned_parameter_moves_the_crop_until_it_is_reset(stepper):
    stepper.force({CROP: "yes"})
    left = [parameter.name for parameter in stepper.trace.steps[-1].dials].index("left")
    stepper.pin(left, 0)
    assert stepper.trace.steps[-1].window[1] == 0
    assert stepper.panel.run["isPinned"]
    stepper.release()
    assert (stepper.panel.run["isPinned"], stepper.panel.run["forced"]) == (False, {})


def test_selecting_a_node_forces_its_branch(stepper):
    crop = next(step for step in stepper.pipeline.plan.steps if step.title == CROP)
    stepper.follow([crop.node], None)
    assert stepper.trace.steps[stepper.step].id == crop.id


def test_an_edit_in_the_settings_tab_can_be_undone(stepper):
    original = stepper.pipeline
    flip = original.settings.query("step == 'Flip left-right'")["id"].item()
    stepper.edit({flip: 1})
    stepper.show_settings()
    settings = stepper.panel.settings
    assert [(row["was"], row["value"]) for row in settings["rows"] if row["id"] == flip] == [(0.5, 1)]
    assert settings["effects"][0][1:3] == ("50%", "100%")
    assert len(settings["pictures"]) == 2
    stepper.edit(None)
    assert stepper.pipeline is original


def test_a_python_callback_is_marked_as_having_hidden_random_values(photo):
    data = tf.data.Dataset.from_tensors(photo).map(lambda image: tf.numpy_function(np.flipud, [image], tf.uint8))
    assert [step["isCallback"] for step in tx.view(data, samples=photo).panel.run["steps"]] == [False, True]


def test_an_audit_finding_opens_a_run_that_shows_it(detector_pipeline):
    audit = detector_pipeline.audit(tx.examples.boxes, runs=10)
    viewer, findings = tx.view(audit), audit.findings()
    index = findings["rule"].tolist().index("lost-boxes")
    viewer.open_finding(index)
    assert viewer.stepper.trace.seed == findings["seed"][index]
    assert len(viewer.stepper.trace.boxes) < len(audit.samples[findings["sample"][index]].boxes)
    viewer.open_run(3)
    assert viewer.stepper.trace.image.shape[:2] == (audit.runs["height"][3], audit.runs["width"][3])


def test_the_audit_chart_shows_the_rates_of_the_paths(detector_pipeline):
    audit = detector_pipeline.audit(tx.examples.boxes, runs=10)
    [bars] = tx.view(audit).figures()["Boxes lost"]().data
    assert max(bars.x) == pytest.approx(100 * audit.by_path()["boxes_lost"].max())


def test_a_pinned_crop_stays_possible_after_an_earlier_step_changes(detector_pipeline, photo):
    crop, flip = "Crop, covering at least 90% of a box", "Flip left-right"
    stepper = tx.view(detector_pipeline, samples=tx.Sample(photo, [[0.3, 0.05, 0.6, 0.3]]))
    for seed in range(6):
        stepper.reseed(seed)
        stepper.force({crop: "yes", flip: "no"})
        stepper.go_to([step.title for step in stepper.trace.steps].index(crop))
        stepper.pin(1, 0)
        assert [dial["isPinned"] for dial in stepper.panel.run["steps"][stepper.step]["dials"]] == [False, True]
        stepper.force({flip: "yes"})
        before, after = next(pair for pair in pairwise(stepper.trace.steps) if pair[1].title == crop)
        (box,), window = before.boxes, np.array(after.window)
        covered = np.prod(np.minimum(window[2:], box[2:]) - np.maximum(window[:2], box[:2]))
        assert covered >= 0.85 * np.prod(box[2:] - box[:2])


def test_a_crop_slider_reaches_each_offset_and_keeps_the_size(photo):
    layer = keras.layers.RandomCrop(64, 64)
    data = tf.data.Dataset.from_tensors(photo).map(lambda image: layer(image, training=True))
    stepper = tx.view(data, samples=photo)
    stepper.go_to(next(index for index, step in enumerate(stepper.trace.steps) if step.dials))
    for top in [*range(17), 1000]:
        stepper.pin(0, top)
        assert stepper.trace.image.shape == (64, 64, 3)
        assert stepper.trace.steps[stepper.step].params["top"] == min(top, 16)


def test_a_step_whose_probability_is_set_to_0_is_not_shown_as_applied(stepper):
    stepper.show_tab("settings")
    stepper.edit({stepper.pipeline.settings.query("step == 'Flip left-right'")["id"].item(): 0})
    for seed in range(4):
        stepper.reseed(seed)
        assert "Flip left-right" not in [step.title for step in stepper.trace.steps]
        original, changed = stepper.panel.settings["pictures"]
        assert original["src"] != changed["src"]
    assert "300 runs on 1 image" in stepper.panel.settings["basis"]
    assert "Flip left-right" in stepper.preview().partition("was changed")[0].rpartition("A setting of")[2]


def test_the_preview_follows_the_tab(stepper):
    stepper.show_tab("paths")
    assert stepper.preview().count("<img") == stepper.pipeline.path_count


def masked(*maps):
    signature = tf.TensorSpec([96, 96, 3], tf.uint8), tf.TensorSpec([96, 96, 1], tf.uint8)
    data = tf.data.Dataset.from_generator(list, output_signature=signature).batch(2)
    for each in (*maps, lambda image, mask: (tf.cast(image, tf.float16), tf.cast(mask, tf.int32))):
        data = data.map(each)
    return tx.load_pipeline(data)


def test_the_example_of_a_misaligned_mask_stops_at_the_flip_and_has_a_legend():
    first, second = (keras.layers.RandomFlip("horizontal", seed=seed) for seed in (1, 2))
    stepper = tx.view(masked(lambda image, mask: (first(image), second(mask))))
    stepper.open_finding([finding["rule"] for finding in stepper.panel.findings].index("mask-adrift"))
    step = stepper.trace.steps[stepper.step]
    assert step.title == "Flip left-right"
    assert step.picture[step.masks[0] > 0].max() < 150  # The mask is not on the bright patch.
    assert [name for name, _ in stepper.panel.run["steps"][stepper.step]["legend"]] == ["mask value 7"]


def test_a_flip_of_only_the_mask_is_named_rather_than_a_later_cast():
    pipeline = masked(lambda image, mask: (tf.image.random_brightness(image, 0.01), mask[:, :, ::-1]))
    [node] = tx.check(pipeline).query("rule == 'mask-adrift'")["node"]
    assert "strided_slice" in node


def test_a_finding_that_has_no_run_to_show_cannot_be_clicked(photo):
    data = tf.data.Dataset.from_tensor_slices([photo] * 8).shuffle(8).take(4).map(tf.image.random_flip_left_right)
    findings = tx.view(tx.load_pipeline(data)).panel.findings
    assert [(finding["rule"], finding["canOpen"]) for finding in findings] == [("split-leaks", False)]


def test_skew_shows_an_image_of_another_range_in_that_range():
    viewer = tx.view(tx.skew(lambda image: tf.cast(image, tf.float32), lambda image: image[..., ::-1] / 255))
    trained, served = (
        np.asarray(Image.open(urlopen(picture["src"]))).mean(axis=(0, 1)) for _, picture in viewer.panel.pictures[:2]
    )
    np.testing.assert_allclose(served, trained[::-1], atol=2)
