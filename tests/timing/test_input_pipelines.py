"""Timing tf.data and Pipelines. Work of a known length comes from sleeping, which takes as long on any CPU."""

import time

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from pytest import approx  # noqa: PT013

import tfexplore as tx
from tests.truth import graph_around

AUTOTUNE = tf.data.AUTOTUNE


def sleeping(ms):
    def sleep(value):
        time.sleep(ms / 1000)
        return value

    return lambda value: tf.ensure_shape(tf.numpy_function(sleep, [value], value.dtype), value.shape)


def findings(dataset, runs=10):
    return tx.measure(dataset, runs=runs).findings().set_index("rule")


def stage_times(profile):
    return profile.stages.set_index("stage")["time_ms"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    path = tmp_path_factory.mktemp("photos") / "large.jpg"
    Image.open(tx.examples.cat).resize((1600, 1200)).save(path)
    return tf.data.Dataset.from_tensor_slices([str(path)] * 8)


def loading(ratio=1):
    @tf.function
    def load(path):
        return tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), 3, ratio=ratio), (128, 160))

    return load


@pytest.mark.parametrize("threads", [None, 2])
def test_each_stage_has_its_own_time(threads):
    numbers = tf.data.Dataset.range(10_000)
    dataset = numbers.map(sleeping(20), threads).shuffle(2).map(sleeping(5), threads).batch(2).prefetch(1)
    profile = tx.measure(dataset, runs=15)
    stages = profile.stages.set_index("stage")
    assert stages.index.tolist() == ["range", "map", "shuffle", "map and batch", "prefetch"]
    assert stages["calls"].tolist() == approx([2, 2, 2, 1, 1], rel=0.35)
    assert stages["is_parallel"].tolist() == [False, bool(threads), False, bool(threads), False]
    assert stages["time_ms"]["map"] > 25  # 40, less the calls that the capture cuts through
    assert stages["time_ms"]["map and batch"] > 6
    assert stages["share"][["shuffle", "prefetch"]].max() < 0.1  # they only wait
    assert profile.elements_per_s < 30 * (threads or 1)
    assert profile.op_time_ms == approx(stages["time_ms"].sum())


def test_the_sides_of_a_zip_and_the_files_of_an_interleave():
    numbers = tf.data.Dataset.range(10_000)
    reading = numbers.interleave(lambda _: numbers.take(2).map(sleeping(10)), 2, num_parallel_calls=2)
    times = stage_times(tx.measure(tf.data.Dataset.zip(reading, numbers.map(sleeping(30))), runs=20))
    assert times.nlargest(2).index.tolist() == ["map 2", "map 1"]


def test_ops_have_the_steppers_titles(files):
    def augment(image):
        return tf.image.random_hue(tf.image.random_flip_left_right(image), 0.1) / 255

    dataset = files.map(loading(4)).map(augment).batch(4)
    profile = tx.measure(dataset, runs=10)
    scopes = profile.ops.groupby("op")["scope"].first()
    assert scopes[["DecodeJpeg", "AdjustHue", "ReverseV2"]].tolist() == [
        "map/Decode",
        "map and batch/Hue",
        "map and batch/Flip left-right",
    ]
    titles = [step.title for step in tx.load_pipeline(dataset).plan.steps]
    assert scopes["ResizeBilinear"] == f"map/{titles[0]}"


def test_a_serial_map_and_its_remedy():
    def dataset(threads):
        return tf.data.Dataset.range(1000).map(sleeping(3), threads).batch(4).prefetch(AUTOTUNE)

    assert "num_parallel_calls=tf.data.AUTOTUNE" in findings(dataset(None))["remedy"]["serial-map"]
    assert "serial-map" not in findings(dataset(AUTOTUNE)).index


def test_a_map_that_tensorflow_runs_in_parallel_is_no_finding(files):
    profile = tx.measure(files.map(loading()), runs=5)
    assert "serial-map" not in set(profile.findings()["rule"])
    assert "in parallel unasked" in profile.notes[0]


@pytest.mark.parametrize("autotunes", [False, True])
def test_a_missing_prefetch_and_its_remedy(autotunes):
    options = tf.data.Options()
    options.autotune.enabled = autotunes
    dataset = tf.data.Dataset.range(1000).map(sleeping(3)).with_options(options)
    assert (findings(dataset)["time_ms"]["no-prefetch"] > 2) is not autotunes  # TensorFlow adds one only then
    assert "no-prefetch" not in findings(dataset.prefetch(AUTOTUNE).repeat(2)).index


def test_an_oversized_decode_and_its_remedies(files):
    found = findings(files.map(loading()).batch(2))
    assert "decoded at 1200×1600, only to end as 128×160" in found["message"]["oversized-decode"]
    assert "8 times smaller" in found["remedy"]["oversized-decode"]
    assert "oversized-decode" not in findings(files.map(loading(8)).batch(2)).index
    assert "oversized-decode" not in findings(files.map(loading()).cache().batch(2)).index


def test_the_dominant_step_and_its_remedy():
    dataset = tf.data.Dataset.from_tensor_slices(tf.ones([6, 8, 8, 3])).map(sleeping(20), AUTOTUNE)
    found = findings(dataset.map(tf.image.random_flip_up_down))
    assert "'Python callback" in found["message"]["dominant-step"]
    assert "cache()" in found["remedy"]["dominant-step"]
    assert "dominant-step" not in findings(dataset.cache().map(tf.image.random_flip_up_down)).index


def test_a_capture_gives_the_same_stages(tmp_path):
    dataset = tf.data.Dataset.range(24).map(sleeping(10)).shuffle(2).batch(2).prefetch(1)
    with tf.profiler.experimental.Profile(str(tmp_path)):
        list(dataset)
    captured, measured = tx.load_profile(tmp_path), tx.measure(dataset, runs=12)
    assert captured.stages["stage"].tolist() == measured.stages["stage"].tolist()
    assert stage_times(captured).idxmax() == "map"
    assert set(captured.findings()["rule"]) == set(measured.findings()["rule"]) == {"serial-map", "dominant-step"}


def test_a_capture_of_fit_blames_the_stage_that_it_waits_for(tmp_path):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    dataset = tf.data.Dataset.from_tensor_slices(tf.ones([24, 4])).map(sleeping(20)).map(lambda x: (x, 1.0)).batch(4)
    model.fit(dataset, verbose=0, shuffle=False)
    with tf.profiler.experimental.Profile(str(tmp_path)):
        model.fit(dataset, verbose=0, shuffle=False)
    profile = tx.load_profile(tmp_path)
    assert stage_times(profile).idxmax().startswith("map")
    viewer = tx.view(profile)
    viewer.open_finding([finding["rule"] for finding in viewer.panel.findings].index("serial-map"))
    assert "PyFunc" in set(viewer.selection["op"])


def test_a_data_sets_profile_is_saved_whole(files, tmp_path):
    profile = tx.measure(files.map(loading()), runs=5)
    again = tx.load_profile(profile.save(tmp_path / "saved.json"))
    assert again.ops.equals(profile.ops)
    assert (again.dataset, again.elements_per_s) == (profile.dataset, profile.elements_per_s)


def test_another_profile_leaves_the_rate(tmp_path):
    with tf.profiler.experimental.Profile(str(tmp_path)):
        profile = tx.measure(tf.data.Dataset.range(5))
    assert profile.elements_per_s > 0
    assert "another profile" in profile.notes[0]


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (lambda: tf.data.Dataset.range(0), {}, "no elements"),
        (lambda: tf.data.TFRecordDataset("absent.tfrecord"), {}, "failed.*absent.tfrecord"),
        (lambda: tf.data.Dataset.range(3), {"threads": 2}, "Leave out threads="),
    ],
)
def test_what_cannot_be_timed(dataset, options, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.measure(dataset(), **options)


def test_steps_are_weighted_by_their_probability(photo):
    def augment(image):
        image = tf.cond(tf.random.uniform([]) < 0.02, lambda: tf.image.adjust_hue(image, 0.2), lambda: image)
        return tf.where(tf.random.uniform([]) < 0.3, tf.image.adjust_saturation(image, 2.0), image)

    ops = tx.measure(tx.load_pipeline(graph_around(augment)), runs=8, samples=[photo]).ops.set_index("op")
    hue, saturation = ops.loc["AdjustHue"], ops.loc["AdjustSaturation"]
    assert (hue["scope"], hue["calls"]) == ("Hue", approx(0.02, abs=0.002))
    assert hue["time_ms"] == approx(hue["calls"] * hue["call_ms"])
    assert saturation["calls"] == approx(1)  # tf.where computes both sides


def test_the_ssd_pipelines_crops(ssd_pipeline):
    ops = tx.measure(ssd_pipeline, runs=10).ops
    assert ops.loc[ops["op"].str.contains("SampleDistorted"), "calls"].tolist() == approx([0.85 / 7] * 7, abs=1e-3)


def test_a_data_set_in_a_file_is_timed_as_a_pipeline(corpus):
    profile = tx.measure(corpus / "core/imagenet_pipeline.pbtxt", runs=5)
    assert "Flip left-right" in set(profile.by_scope()["scope"])
    assert np.isfinite(profile.ops["time_ms"]).all()


def test_the_stepper_shows_costs(detector_pipeline):
    stepper = tx.view(detector_pipeline)
    stepper.show_costs()
    assert {step.id for step in stepper.trace.steps[1:]} <= stepper.panel.costs.keys()
    assert sum(float(cost["share"][:-1]) for cost in stepper.panel.costs.values()) == approx(100, abs=1)


@pytest.mark.parametrize("how", ["Print", "PrintV2"])
def test_a_print_is_passed_over(photo, how):
    def augment(image):
        if how == "Print":
            return tf.image.random_flip_up_down(tf.compat.v1.Print(image, [image, tf.shape(image)]))
        with tf.control_dependencies([tf.print(image)]):
            return tf.image.random_flip_up_down(tf.identity(image))

    assert "Flip up-down" in set(tx.measure(tx.load_pipeline(graph_around(augment)), runs=3).ops["scope"])
