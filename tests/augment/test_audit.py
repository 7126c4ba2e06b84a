import gc
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from distributed import Client, LocalCluster

import tfexplore as tx
from tests.truth import graph_around
from tfexplore.augment.audit.rows import RowCollector, RunRow
from tfexplore.utils.rates import rate_of

BOX = [[0.1, 0.3, 0.4, 0.6]]


def rules(pipeline, sample, runs=30):
    return set(pipeline.audit([sample], runs).findings()["rule"])


def test_the_ssd_rates_in_the_corpus_facts(ssd_pipeline):
    audit = ssd_pipeline.audit(tx.Sample(np.zeros((512, 512, 3), np.uint8), BOX), runs=4000, workers=1)
    assert audit.summary()["no_box"] == pytest.approx(0.024, abs=0.007)
    emptied = (audit.runs["boxes_out"] == 0).groupby(audit.runs["path"].str.contains("anywhere")).mean()
    assert emptied[True] == pytest.approx(0.166, abs=0.045)
    assert emptied[False] < 0.003
    paths = audit.by_path()
    assert paths["probability"].between(paths["share_low"], paths["share_high"]).sum() >= 24
    assert "'Crop anywhere'" in audit.findings().set_index("rule")["message"]["lost-boxes"]


def test_the_worst_step_is_the_one_that_loses_the_most_boxes(ssd_pipeline):
    audit = ssd_pipeline.audit(tx.examples.boxes, runs=150)
    crops = audit.runs.groupby(audit.runs["path"].str.extract(r"; (Crop[^;:]*): yes", expand=False))
    lost = 1 - crops["boxes_out"].sum() / crops["boxes_in"].sum()
    message = audit.findings().set_index("rule")["message"]["lost-boxes"]
    assert repr(lost.idxmax()) in message
    assert f"{100 * lost.max():.3g}%" in message


@pytest.mark.parametrize(("size", "rate"), [((512, 512), 0.051), ((300, 451), 0.065), ((128, 512), 0.159)])
def test_the_imagenet_rates_in_the_corpus_facts(corpus, size, rate):
    pipeline = tx.load_pipeline(corpus / "core/imagenet_pipeline.pbtxt")
    runs = pipeline.audit(np.zeros((*size, 3), np.uint8), runs=700).runs
    assert runs["path"].str.contains("whole image: yes").mean() == pytest.approx(rate, abs=3 * (rate / 700) ** 0.5)


def test_wilson_interval_against_a_textbook_value():
    assert rate_of(81, 263)[1:] == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_a_rate_is_exact_at_its_limits_and_missing_without_runs():
    assert rate_of(0, 20) == pytest.approx((0, 0, 0.1611), abs=1e-4)
    assert rate_of(20, 20) == pytest.approx((1, 0.8389, 1), abs=1e-4)
    assert np.isnan(rate_of(0, 0)).all()


def test_a_row_can_be_replayed_and_an_unreadable_image_gets_a_row(detector_pipeline, photo):
    audit = detector_pipeline.audit([tx.Sample(photo, BOX), "absent.jpg", tx.Sample(b"not an image")], runs=4)
    assert audit.runs["error"].notna().tolist() == [False] * 4 + [True] * 8
    assert "failed-runs" in set(audit.findings()["rule"])
    for row in audit.runs.head(4).itertuples():
        trace = detector_pipeline.run(audit.samples[row.sample], seed=row.seed)
        assert (*trace.image.shape[:2], len(trace.boxes), trace.image.max()) == (
            row.height,
            row.width,
            row.boxes_out,
            row.max,
        )


def flipped(image):
    return tf.image.random_flip_left_right(image)


def on_bytes(augment):
    return tx.load_pipeline(graph_around(lambda image: augment(tf.cast(image, tf.float32)), dtype=tf.uint8))


@pytest.mark.parametrize(
    ("augment", "expected"),
    [
        (lambda x: tf.clip_by_value(tf.image.random_brightness(flipped(x) / 255, 0.1), 0, 1), set()),
        (lambda x: tf.clip_by_value(tf.image.random_contrast(x, 0.9, 1.1), 0, 1), {"flat-image"}),
        (lambda x: tf.image.random_brightness(x / 255, 63), {"out-of-range"}),
        (lambda x: tf.image.random_brightness(x, 0.2), {"no-effect"}),
        (lambda x: tf.image.random_brightness(x / 255, 0.001), {"no-effect"}),
        (lambda x: tf.image.random_contrast(x / 255, 4, 5), {"out-of-range"}),
        (lambda x: tf.cond(tf.random.uniform([]) < 50, lambda: x[:, ::-1], lambda: x), {"flip-always"}),
        (lambda x: tf.cond(tf.random.uniform([], 0, 1, tf.int32) > 0, lambda: x[:, ::-1], lambda: x), {"flip-never"}),
        (lambda x: tf.image.random_crop(x, [224, 224, 3]), {"failed-runs"}),
    ],
)
def test_findings(photo, augment, expected):
    assert rules(on_bytes(augment), photo) == expected


def test_boxes_that_are_not_flipped(detector_pipeline, photo):
    pipeline = tx.load_pipeline(tf.function(lambda image, boxes: (flipped(image), boxes)))
    assert rules(pipeline, tx.Sample(photo, BOX)) == {"boxes-not-flipped", "boxes-adrift"}
    assert "boxes-not-flipped" not in rules(detector_pipeline, tx.Sample(photo, BOX))


def test_a_flip_frozen_in_at_tracing(corpus, photo):
    assert rules(tx.load_pipeline(corpus / "graphs/augment/keras_while_crop_disease"), photo, 2) == {"flip-always"}


def test_augmentation_that_is_served(tmp_path, photo):
    module = tf.Module()
    module.serve = tf.function(flipped, input_signature=[tf.TensorSpec([None, None, 3])])
    tf.saved_model.save(module, str(tmp_path), signatures=module.serve)
    assert rules(tx.load_pipeline(tmp_path), photo) == {"live-in-serving"}


def test_an_interrupt_keeps_the_finished_rows(detector_pipeline, photo, monkeypatch):
    def interrupt(bar, count):
        raise KeyboardInterrupt

    whole = detector_pipeline.audit(photo, runs=50)
    monkeypatch.setattr("tqdm.tqdm.update", interrupt)
    audit = detector_pipeline.audit(photo, runs=100_000, workers=1)
    assert not audit.complete
    pd.testing.assert_frame_equal(audit.runs, whole.runs)


@pytest.mark.parametrize("tasks", [1, 4])
def test_an_interrupted_audit_reports_how_many_samples_it_covered(detector_pipeline, monkeypatch, tasks):
    counts = []

    def interrupt(bar, count):
        counts.append(count)
        if len(counts) == tasks:
            raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.tqdm.update", interrupt)
    audit = detector_pipeline.audit(tx.examples.boxes, runs=5000, workers=1)
    reached = audit.runs["sample"].nunique()
    assert reached == 1 if tasks == 1 else reached > 1
    assert ("on 4 samples" if reached == 4 else f"on {reached} of 4 samples") in repr(audit)
    assert "not-checked" in set(audit.findings()["rule"])


def test_the_viewer_opens_on_an_audit_with_no_run_to_chart(detector_pipeline, monkeypatch):
    unreadable = detector_pipeline.audit(tx.Sample(b"not an image"), runs=2)
    assert [finding["rule"] for finding in tx.view(unreadable).panel.findings] == ["failed-runs"]
    monkeypatch.setattr("tfexplore.augment.audit.job.wait", Mock(side_effect=KeyboardInterrupt))
    assert "0 of 400" in tx.view(detector_pipeline.audit(tx.examples.boxes)).preview()


def test_seeds_are_those_of_the_first_release(detector_pipeline, photo):
    seeds = detector_pipeline.audit([photo, photo], runs=120, seed=5).runs["seed"]
    assert seeds.tolist() == [s for n in (0, 1) for s in np.random.default_rng([5, n]).integers(2**40, size=120)]


@pytest.fixture(scope="module")
def reference(detector_pipeline):
    return detector_pipeline.audit(tx.examples.boxes, runs=150, workers=1).runs


@pytest.mark.slow
def test_results_do_not_depend_on_the_workers(detector_pipeline, reference):
    pd.testing.assert_frame_equal(detector_pipeline.audit(tx.examples.boxes, runs=150, workers=2).runs, reference)
    with ThreadPoolExecutor(2) as threads:
        pd.testing.assert_frame_equal(detector_pipeline.audit(tx.examples.boxes, 150, executor=threads).runs, reference)


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_midway(detector_pipeline, reference, monkeypatch):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]
        monkeypatch.setattr("tqdm.tqdm.update", lambda *_: victims and os.kill(victims.pop(), signal.SIGKILL))
        audit = detector_pipeline.audit(tx.examples.boxes, runs=150, executor=client)
    assert not victims
    pd.testing.assert_frame_equal(audit.runs, reference)


def test_rows_keep_their_order_however_the_tasks_finish():
    collector = RowCollector()
    for task in (2, 0, 1):
        collector.add(task, [RunRow(task, seed) for seed in range(3000)])
    expected = [[sample, seed] for sample in range(3) for seed in range(3000)]
    assert collector.table()[["sample", "seed"]].to_numpy().tolist() == expected


def test_a_thread_executor_does_not_freeze_the_garbage_collector(detector_pipeline, photo):
    frozen = gc.get_freeze_count()
    with ThreadPoolExecutor(1) as threads:
        assert detector_pipeline.with_settings({}).audit(photo, runs=2, executor=threads).complete
    assert gc.get_freeze_count() <= frozen


def test_a_comparison_names_the_findings_that_were_fixed(photo):
    audits = [
        tx.load_pipeline(tf.function(lambda image, boxes, change=change: (change(image), boxes))).audit(
            tx.Sample(photo, BOX), runs=20
        )
        for change in (flipped, lambda image: tf.image.random_hue(image, 0.1))
    ]
    changes = audits[0].compare(audits[1])
    assert (changes.attrs["mended"], changes.attrs["new"]) == (["boxes-adrift", "boxes-not-flipped"], [])
    [note] = tx.view(changes).panel.headline["notes"]
    assert "boxes-adrift, boxes-not-flipped" in note
