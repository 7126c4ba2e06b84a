"""Measures real tf.data data sets and Pipelines.

Real times vary, so these tests check only the structure of the results. test_generated_captures.py checks the times and
the findings that depend on them.
"""

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from pytest import approx  # noqa: PT013

import tfexplore as tx
from tests.truth import graph_around
from tfexplore.augment.pipeline import Pipeline

AUTOTUNE = tf.data.AUTOTUNE


def python_identity(value):
    """A stateful map function, which TensorFlow does not run in parallel automatically."""
    return tf.ensure_shape(tf.numpy_function(lambda x: x, [value], value.dtype), value.shape)


def rules(dataset):
    return set(tx.measure(dataset, runs=5).findings()["rule"])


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
def test_the_stages_of_a_data_set_are_listed_in_order(threads):
    numbers = tf.data.Dataset.range(10_000)
    dataset = numbers.map(python_identity, threads).shuffle(2).map(python_identity, threads).batch(2).prefetch(1)
    stages = tx.measure(dataset, runs=30).stages
    assert stages["stage"].tolist() == ["range", "map", "shuffle", "map and batch", "prefetch"]
    assert stages["is_parallel"].tolist() == [False, bool(threads), False, bool(threads), False]


def test_calls_are_counted_per_output_element():
    options = tf.data.Options()
    options.autotune.enabled = False  # No stage then works in advance, so the counts are exact.
    dataset = tf.data.Dataset.range(10_000).batch(3).map(python_identity).with_options(options)
    assert tx.measure(dataset, runs=10).stages["calls"].tolist() == [3, 1, 1]


def test_each_input_of_a_zip_has_its_own_stages():
    numbers = tf.data.Dataset.range(10_000)
    reading = numbers.interleave(lambda _: numbers.take(2).map(python_identity), 2, num_parallel_calls=2)
    profile = tx.measure(tf.data.Dataset.zip(reading, numbers.map(python_identity)), runs=30)
    assert [stage for stage in profile.stages["stage"] if stage.startswith("map")] == ["map 1", "map 2"]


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


def test_a_map_that_tensorflow_runs_in_parallel_is_not_reported(files):
    profile = tx.measure(files.map(loading()), runs=5)
    assert profile.stages.set_index("stage")["is_parallel"]["map"]
    assert any("parallel" in note for note in profile.notes)


@pytest.mark.parametrize("autotunes", [False, True])
def test_only_a_prefetch_that_the_user_wrote_counts(autotunes):
    options = tf.data.Options()
    options.autotune.enabled = autotunes  # With autotuning, TensorFlow adds a prefetch of its own.
    dataset = tf.data.Dataset.range(1000).map(python_identity).with_options(options)
    assert "no-prefetch" in rules(dataset)
    assert "no-prefetch" not in rules(dataset.prefetch(AUTOTUNE).repeat(2))


@pytest.mark.parametrize(("ratio", "decoded"), [(1, [1200, 1600]), (8, [150, 200])])
def test_the_decoded_and_final_image_sizes_are_recorded(files, ratio, decoded):
    dataset = tx.measure(files.map(loading(ratio)).batch(2), runs=3).dataset
    assert (list(dataset.decoded_size), list(dataset.final_size)) == (decoded, [128, 160])


def test_the_stages_before_a_full_cache_do_not_run():
    dataset = tf.data.Dataset.from_tensor_slices(tf.ones([2, 8, 8, 3])).map(python_identity)
    assert "PyFunc" in set(tx.measure(dataset, runs=5).ops["op"])
    assert "PyFunc" not in set(tx.measure(dataset.cache(), runs=5).ops["op"])


def test_a_capture_has_the_same_stages_as_a_measurement(tmp_path):
    dataset = tf.data.Dataset.range(24).map(python_identity).shuffle(2).batch(2).prefetch(1)
    with tf.profiler.experimental.Profile(str(tmp_path)):
        list(dataset)
    for profile in (tx.load_profile(tmp_path), tx.measure(dataset, runs=24)):
        assert profile.stages["stage"].tolist() == ["range", "map", "shuffle", "batch", "prefetch"]


def test_a_capture_of_fit_keeps_the_input_pipeline_apart_from_the_model(tmp_path):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    dataset = tf.data.Dataset.from_tensor_slices(tf.ones([24, 4])).map(python_identity).map(lambda x: (x, 1.0)).batch(4)
    model.fit(dataset, verbose=0, shuffle=False)
    with tf.profiler.experimental.Profile(str(tmp_path)):
        model.fit(dataset, verbose=0, shuffle=False)
    profile = tx.load_profile(tmp_path)
    assert profile.ops["op"].str.contains("MatMul").any()
    assert "PyFunc" in set(profile.subgraphs["input pipeline"].ops["op"])


def test_the_profile_of_a_data_set_is_saved_in_full(files, tmp_path):
    profile = tx.measure(files.map(loading()), runs=5)
    again = tx.load_profile(profile.save(tmp_path / "saved.json"))
    assert again.ops.equals(profile.ops)
    assert (again.dataset, again.elements_per_s) == (profile.dataset, profile.elements_per_s)


def test_the_rate_is_measured_while_another_profiler_runs(tmp_path):
    with tf.profiler.experimental.Profile(str(tmp_path)):
        profile = tx.measure(tf.data.Dataset.range(5))
    assert profile.elements_per_s > 0
    assert profile.stages.empty
    assert any("profiler" in note for note in profile.notes)


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (lambda: tf.data.Dataset.range(0), {}, "no elements"),
        (lambda: tf.data.TFRecordDataset("absent.tfrecord"), {}, "absent.tfrecord"),
        (lambda: tf.data.Dataset.range(3), {"threads": 2}, "threads="),
    ],
)
def test_a_data_set_that_cannot_be_timed_is_an_error(dataset, options, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.measure(dataset(), **options)


def test_steps_are_weighted_by_their_probability(photo, monkeypatch):
    time_ops = Pipeline.time_ops

    def two_ms_per_op(*arguments):
        path = time_ops(*arguments)
        path.op_ms.update(dict.fromkeys(path.op_ms, 2.0))
        return path

    monkeypatch.setattr(Pipeline, "time_ops", two_ms_per_op)

    def augment(image):
        image = tf.cond(tf.random.uniform([]) < 0.02, lambda: tf.image.adjust_hue(image, 0.2), lambda: image)
        return tf.where(tf.random.uniform([]) < 0.3, tf.image.adjust_saturation(image, 2.0), image)

    ops = tx.measure(tx.load_pipeline(graph_around(augment)), runs=8, samples=[photo]).ops.set_index("op")
    hue, saturation = ops.loc["AdjustHue"], ops.loc["AdjustSaturation"]
    assert (hue["scope"], hue["calls"], hue["time_ms"]) == ("Hue", approx(0.02), approx(0.04))
    assert (saturation["calls"], saturation["time_ms"]) == approx((1, 2))  # tf.where computes both of its inputs.


def test_the_calls_of_the_ssd_crops_match_their_probability(ssd_pipeline):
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
def test_print_ops_are_skipped(photo, how):
    def augment(image):
        if how == "Print":
            return tf.image.random_flip_up_down(tf.compat.v1.Print(image, [image, tf.shape(image)]))
        with tf.control_dependencies([tf.print(image)]):
            return tf.image.random_flip_up_down(tf.identity(image))

    assert "Flip up-down" in set(tx.measure(tx.load_pipeline(graph_around(augment)), runs=3).ops["scope"])
