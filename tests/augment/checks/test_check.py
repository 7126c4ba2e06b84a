import re

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.augment.checks import pipelines
from tests.augment.checks.output_pipelines import CASES
from tests.truth import graph_around
from tfexplore.cli import main


@pytest.mark.parametrize("name", CASES)
def test_a_pipeline_gets_its_findings_and_no_others(name):
    build, rules = CASES[name]
    findings = tx.check(build())
    assert list(findings.columns) == ["rule", "node", "message", "remedy"]
    assert set(findings["rule"]) == set(rules.split()), findings["message"].tolist()
    assert findings.notna().all(axis=None)


def test_the_corpus(corpus):
    files = [corpus / "core/ssd_train.pbtxt", corpus / "core/imagenet_pipeline.pbtxt"]
    found = {file.name: tx.check(file)["rule"].tolist() for file in [*files, *(corpus / "graphs/augment").iterdir()]}
    assert len(found) > 10
    assert {name: rules for name, rules in found.items() if rules} == {
        "keras_while_crop_disease": ["flip-always"],
        "pixel_link_ssd_preprocessing.pbtxt": ["not-checked"] * 2,  # Python callbacks rotate, and compute the labels.
    }


def test_the_finding_names_the_step_that_misaligns_the_boxes():
    [finding] = tx.check(pipelines.rare_turn_that_forgets_the_boxes()).itertuples()
    assert "'Rotate 180°'" in finding.message


def test_boxes_in_one_format_under_a_step_that_reads_another():
    xywh = np.concatenate([pipelines.XYXY[..., :2], pipelines.XYXY[..., 2:] - pipelines.XYXY[..., :2]], -1)
    data = pipelines.rows(pipelines.PHOTOS, xywh).map(lambda image, boxes: pipelines.shifted(image, boxes, 1))
    assert re.search(r"\bxywh\b.*\bxyxy\b", tx.check(data)["message"].item())


def test_the_remedy_suits_the_value_range():
    too_large = pipelines.network(pipelines.layers.Rescaling(1 / 255), pipelines.layers.RandomBrightness(0.2))
    [finding] = tx.check(too_large).itertuples()
    assert (finding.rule, "value_range=(0, 1)" in finding.remedy) == ("out-of-range", True)
    fixed = pipelines.network(pipelines.layers.Rescaling(1 / 255), pipelines.layers.RandomBrightness(0.2, (0, 1)))
    assert tx.check(fixed).empty
    assert "by 255" in tx.check(pipelines.unit_brightness_on_bytes())["remedy"].item()


def test_a_check_that_cannot_run_is_reported(tmp_path):
    assert tx.check(tx.examples.regression)["rule"].tolist() == ["not-checked"]
    saved = tx.load_graph(pipelines.python_flip_cached()).save(tmp_path / "data.pb")
    assert tx.check(saved)["rule"].tolist() == ["not-checked"]


def test_samples_add_the_rates_of_an_audit():
    assert tx.check(tx.examples.detector_input).empty
    assert "lost-boxes" in set(tx.check(tx.examples.detector_input, tx.examples.boxes)["rule"])


def test_an_audit_includes_the_findings(photo):
    audit = tx.load_pipeline(pipelines.both_flips_on_one_seed()).audit(photo, runs=3)
    assert audit.findings()["rule"].tolist() == ["shared-draw"]


def test_a_fixed_graph_is_not_live_in_serving(tmp_path, photo):
    module = tf.Module()
    module.serve = tf.function(lambda image: image / 255, input_signature=[tf.TensorSpec([None, None, 3], name="x")])
    tf.saved_model.save(module, str(tmp_path), signatures=module.serve)
    graph = tx.load_graph(tmp_path)
    [division] = [name for name in tx.load_preprocessing(graph).plan.program.ops if name.endswith("truediv")]
    pipeline = tx.load_pipeline(graph, image=graph.inputs[0], output=division)
    assert pipeline.audit(photo, runs=2).findings()["rule"].tolist() == ["no-augmentation"]


def test_the_stepper_opens_the_run_that_shows_a_finding(photo):
    stepper = tx.view(tx.load_pipeline(pipelines.shift_the_wrong_way()), samples=tx.Sample(photo, [[0, 0, 0.5, 0.5]]))
    assert stepper.trace.boxes is None
    assert "box_format=" in " ".join(stepper.trace.notes)
    assert "boxes-adrift" in stepper.preview()
    stepper.open_finding(0)
    columns = np.flatnonzero((stepper.trace.image[..., 0] > 180).any(axis=0)) / pipelines.COLUMNS
    assert abs(stepper.trace.boxes[0, 1] - columns[0]) > 0.1


def test_the_command_exits_with_1_on_findings(tmp_path, capsys):
    assert main(["check", str(tx.examples.imagenet_input)]) == 0
    assert "Every check ran" in capsys.readouterr().out
    faulty = tx.load_graph(graph_around(lambda x: tf.image.stateless_random_hue(x, 0.1, (1, 2)))).save(
        tmp_path / "g.pb"
    )
    assert main(["check", str(faulty)]) == 1
    assert "constant-seed at " in capsys.readouterr().out


def test_a_wrong_flip_is_blamed_although_the_boxes_change_format_before_it():
    def augment(image, boxes):
        x, y, width, height = tf.unstack(boxes, 4, axis=-1)
        top, left, bottom, right = y - height / 2, x - width / 2, y + height / 2, x + width / 2
        boxes = tf.stack([top, left, bottom, right], -1)
        if tf.random.uniform([]) < 0.5:
            image, boxes = tf.image.flip_left_right(image), tf.stack([1 - bottom, left, 1 - top, right], -1)
        begin, size, window = tf.image.sample_distorted_bounding_box(
            tf.shape(image), [[[0.0, 0, 1, 1]]], min_object_covered=0.4
        )
        corner, far = tf.split(window[0, 0], 2)
        return tf.slice(image, begin, size), (boxes - tf.tile(corner, [2])) / tf.tile(far - corner, [2])

    data = tf.data.Dataset.from_tensors((tf.zeros([120, 160, 3]), [[0.5, 0.5, 0.2, 0.3]])).map(augment)
    assert "'Flip left-right'" in tx.check(data).set_index("rule")["message"]["boxes-adrift"]
