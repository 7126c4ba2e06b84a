"""Audits with a trained model. The truth is the Keras model, run on what the pipeline returns."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import loky
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.augment.checks.pipelines import files, flip_both, generated
from tests.prediction.models import classifier, labelled, lite_classifier, shapes, true_scores
from tfexplore.utils.rates import clustered_rate

MODEL = tx.examples.shape_classifier


def cropping(smallest_area, finish=lambda image: image / 127.5 - 1, size=None):
    def augment(image):
        begin, extent, _ = tf.image.sample_distorted_bounding_box(
            tf.shape(image), [[[0.0, 0, 1, 1]]], min_object_covered=0, area_range=(smallest_area, 1)
        )
        resized = tf.image.resize(tf.slice(image, begin, extent), size or shapes()[0].shape[1:3])
        return finish(tf.image.random_flip_left_right(resized))

    return tx.load_pipeline(files().map(augment))


@cache
def strong_audit():
    return cropping(0.005).audit(labelled(3), runs=4, model=MODEL)


def test_each_run_has_the_accuracy_that_keras_gives():
    audit, samples = strong_audit(), labelled(3)
    runs = audit.runs[:80]
    images = np.stack([audit.pipeline.run(samples[run.sample], seed=run.seed).image for run in runs.itertuples()])
    is_right = classifier()(images).numpy().argmax(axis=1) == shapes()[1][::3][runs["sample"]]
    assert 0.2 < is_right.mean() < 0.9
    assert (runs["accuracy"] == is_right).mean() > 0.97  # The images are rounded to 8 bits.


def test_accuracy_by_option_and_by_strength():
    audit = strong_audit()
    table = audit.accuracy()
    assert list(table.columns) == ["step", "level", "accuracy", "low", "high", "runs"]
    plain, augmented, *crops, flipped, unflipped = table.itertuples()
    assert plain.accuracy == pytest.approx((true_scores().argmax(axis=1) == shapes()[1])[::3].mean())
    assert (augmented.accuracy, augmented.runs) == (pytest.approx(audit.runs["accuracy"].mean()), len(audit.runs))
    assert [each.level.startswith("area kept") for each in crops] == [True] * 4
    assert crops[0].high < crops[-1].low
    assert flipped.accuracy == pytest.approx(audit.runs[audit.runs["path"].str.endswith("yes")]["accuracy"].mean())
    assert sum(each.runs for each in crops) == flipped.runs + unflipped.runs == augmented.runs
    assert ((table["low"] <= table["accuracy"]) & (table["accuracy"] <= table["high"])).all()


def test_a_harmful_step_is_reported_with_a_setting_that_fixes_it():
    audit = strong_audit()
    [finding] = audit.findings().itertuples()
    [setting] = [id_ for id_ in audit.pipeline.settings["id"] if repr(id_) in finding.remedy]
    assert (finding.rule, "'Crop" in finding.message, "training" in finding.message) == ("harmful-step", True, True)
    gentler = audit.pipeline.with_settings({setting: 0.85}).audit(labelled(3), runs=4, model=MODEL)
    changes = audit.compare(gentler)
    assert changes.attrs["mended"] == ["harmful-step"]
    assert changes.set_index("measure")["low"]["accuracy"] > 0.1


def test_a_rare_step_is_blamed_rather_than_the_steps_around_it():
    def augment(image):
        image = tf.image.random_flip_up_down(tf.cast(image, tf.float32))
        image = tf.cond(tf.random.uniform([]) < 0.3, lambda: tf.image.adjust_contrast(image, 0.02), lambda: image)
        return tf.image.random_flip_left_right(image)

    findings = tx.load_pipeline(files().map(augment)).audit(labelled(3), runs=4, model=MODEL).findings()
    [finding] = findings[findings["rule"] == "harmful-step"].itertuples()
    assert ("'Contrast'" in finding.message, "probability" in finding.remedy) == (True, True)


@pytest.mark.parametrize(
    ("finish", "note"),
    [
        (lambda image: image, "were scaled to -1..1"),
        (lambda image: tf.transpose(image / 127.5 - 1, [2, 0, 1]), "pipeline's scaling, -1..1"),
    ],
)
def test_the_model_is_fed_as_it_expects_however_the_pipeline_ends(finish, note):
    audit = cropping(0.005, finish).audit(labelled(3), runs=4, model=MODEL)
    assert audit.runs["accuracy"].mean() == pytest.approx(strong_audit().runs["accuracy"].mean(), abs=0.08)
    assert note in " ".join(audit.notes)


@pytest.mark.parametrize("model", [lambda: MODEL, lite_classifier, classifier])
def test_the_results_do_not_depend_on_the_executor(model):
    pipeline, samples = strong_audit().pipeline, labelled(12)
    with ThreadPoolExecutor(2) as threads:
        audits = [pipeline.audit(samples, runs=4, model=model(), executor=each) for each in (None, threads)]
    pd.testing.assert_frame_equal(*(audit.accuracy() for audit in audits))


def test_a_saved_model_runs_in_a_process_pool(tmp_path):
    classifier().export(tmp_path / "saved", verbose=False)
    with loky.ProcessPoolExecutor(1) as pool:
        audit = strong_audit().pipeline.audit(labelled(3), runs=4, model=tmp_path / "saved", executor=pool)
    assert audit.runs["accuracy"].mean() == pytest.approx(strong_audit().runs["accuracy"].mean(), abs=0.01)


def test_too_few_samples_do_not_pass():
    audit = strong_audit().pipeline.audit(labelled(60), runs=2, model=MODEL)
    assert audit.findings()["rule"].tolist() == ["not-checked"]


def test_a_large_loss_in_few_runs_does_not_pass():
    audit = strong_audit()
    scores = audit.scored.step_scores
    crops = scores[(scores["quantity"] == "area kept") & (scores["before"] == 1)].drop_duplicates("sample")
    few = crops.groupby("after").head(2)  # The crop loses two of four correct answers.
    scored = replace(audit.scored, runs=audit.runs[:4], step_scores=few)
    [finding] = replace(audit, scored=scored).findings().itertuples()
    assert (finding.rule, "from 100% to 50% in 4 runs" in finding.message) == ("not-checked", True)


def test_an_audit_without_a_model_or_without_labels(photo):
    pipeline = strong_audit().pipeline
    plain = pipeline.audit(labelled(3), runs=4)
    pd.testing.assert_frame_equal(plain.runs, strong_audit().runs.drop(columns="accuracy"), atol=1e-5)
    with pytest.raises(tx.TfExploreError, match="model="):
        plain.accuracy()
    with pytest.raises(tx.TfExploreError, match="no labels"):
        pipeline.audit(photo, model=MODEL)


def test_repeating_a_sample_does_not_narrow_the_interval():
    hits, samples = np.arange(40) % 4 > 0, np.arange(40)
    repeated = clustered_rate(np.repeat(hits, 50).astype(float), np.repeat(samples, 50))
    assert repeated == pytest.approx(clustered_rate(hits.astype(float), samples), abs=0.005)


def test_the_viewers_show_the_accuracy_and_each_steps_prediction():
    viewer = tx.view(strong_audit())
    assert "Accuracy by step" in viewer.figures()
    viewer.open_finding(0)
    given, *_, last = viewer.stepper.panel.run["steps"]
    assert (given["prediction"]["isWrong"], last["prediction"]["lines"][0]["score"] > 0) == (False, True)
    assert any(step["prediction"]["isWrong"] for step in viewer.stepper.panel.run["steps"])


def test_a_real_classifier_is_harmed_by_tiny_crops_but_not_by_the_usual_ones(corpus):
    samples, model = tx.load_samples(corpus / "imagenet")[::8], tx.load_graph(corpus / "trained/mobilenet_v3.keras")
    audits = [cropping(area, tf.identity, (224, 224)).audit(samples, runs=2, model=model) for area in (0.005, 0.2)]
    assert [audit.findings()["rule"].tolist() for audit in audits] == [["harmful-step"], []]


def test_a_real_detector_is_scored_on_the_boxes_after_each_step(corpus):
    model = tx.load_graph(next((corpus / "trained").glob("ssd_mobilenet_v1_coco*")))
    found = tx.predict(model, [tx.examples.astronaut, tx.examples.cat])
    samples = [each.altered(boxes=each.boxes[:2], labels=each.labels[:2]) for each in found]
    data = generated(tf.TensorSpec((None, None, 3), tf.uint8), tf.TensorSpec((None, 4)))
    audit = tx.load_pipeline(data.map(flip_both)).audit(samples, runs=6, model=model)
    accuracy = audit.accuracy().set_index("level")["accuracy"]
    assert (accuracy["no"], accuracy["yes"]) == (
        pytest.approx(accuracy["none"], abs=0.15),
        pytest.approx(accuracy["none"], abs=0.3),
    )
    assert accuracy["none"] > 0.5
