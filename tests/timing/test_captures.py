"""Real profiler captures: GPU captures from the corpus, and CPU captures that TensorFlow makes during the test."""

import gzip
import json
import shutil

import keras
import pandas as pd
import pytest
import tensorflow as tf
from pytest import approx  # noqa: PT013

import tfexplore as tx

INFERENCE, TRAINING = "h100_mobilenetv2_infer", "h100_cnn_train_input_bound"
COPIES = ["CopyToDevice", "CopyToHost", "CopyOnDevice", "Memset"]


@pytest.mark.parametrize("name", [INFERENCE, TRAINING])
def test_a_gpu_capture_matches_its_manifest(corpus, tmp_path, name):
    captures = json.loads((corpus / "modern/manifest.json").read_text())["captures"]
    [entry] = [entry for entry in captures if entry["files"][0].startswith(name)]
    xplane, trace = (tx.load_profile(corpus / "modern" / file) for file in entry["files"])
    kernels = xplane.ops[~xplane.ops["op"].isin(COPIES)]
    assert entry["facts"] == approx(
        {
            "steps": xplane.iterations,
            "kernel_ms_per_step": kernels["time_ms"].sum(),
            "with_copies_ms_per_step": xplane.op_time_ms,
            "step_ms": xplane.latency_ms,
        },
        rel=1e-3,
    )
    pd.testing.assert_frame_equal(xplane.ops, trace.ops, atol=1e-5)
    assert xplane.device.busy_ms + xplane.device.idle_ms == approx(xplane.latency_ms, rel=0.01)
    assert tx.load_profile(xplane.save(tmp_path / "saved.json")).device == xplane.device


def test_kernels_are_grouped_and_keep_their_names(corpus):
    profile = tx.load_profile(corpus / f"modern/{INFERENCE}.xplane.pb")
    assert profile.by_op().iloc[0][["op", "share"]].tolist() == ["Convolution", approx(0.54, abs=0.005)]
    assert len(profile.filter("block_1_project_BN/loop_add_fusion").ops) == 1
    assert set(profile.filter("conv2d_c1_k1_nhwc").ops["op"]) == {"Convolution"}


def test_each_stream_has_a_lane(corpus):
    figure = tx.load_profile(corpus / f"modern/{TRAINING}.xplane.pb").chart("timeline")
    assert len(figure.layout.yaxis.ticktext) == len({lane for bars in figure.data for lane in bars.y}) == 3


@pytest.mark.parametrize(("name", "cause"), [(TRAINING, "input"), (INFERENCE, "launches")])
def test_the_cause_of_an_idle_device(corpus, name, cause):
    profile = tx.load_profile(corpus / f"modern/{name}.xplane.pb")
    waits = profile.device.waits_ms
    assert (profile.findings()["rule"][0], max(waits, key=waits.get)) == ("idle-device", cause)


@pytest.mark.parametrize("name", [INFERENCE, TRAINING])
def test_steps_are_inferred_without_markers(corpus, name):
    file = corpus / f"modern/{name}.trace.json.gz"
    events = json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
    unmarked = json.dumps({"traceEvents": [event for event in events if "step_num" not in event.get("args", {})]})
    marked, inferred = tx.load_profile(file), tx.load_profile(unmarked.encode())
    assert (inferred.iterations, inferred.op_time_ms) == (marked.iterations, approx(marked.op_time_ms))
    assert inferred.latency_ms == approx(marked.latency_ms, rel=0.05)


def test_a_real_log_folder_opens_its_last_capture(corpus, tmp_path):
    for date, name in [("2026_01_02_10_00_00", TRAINING), ("2026_01_03_09_00_00", INFERENCE)]:
        (run := tmp_path / "train/plugins/profile" / date).mkdir(parents=True)
        for end in ("xplane.pb", "trace.json.gz"):
            shutil.copy(corpus / f"modern/{name}.{end}", run / f"host.{end}")
    assert tx.load_profile(tmp_path).iterations == tx.view(tmp_path).profile.iterations == 7
    assert [profile.iterations for profile in tx.load_profiles(tmp_path)] == [6, 7]


def captured(folder, work):
    work()
    with tf.profiler.experimental.Profile(str(folder)):
        work()
    return tx.load_profile(folder)


def two_convolutions(images):
    for _ in range(2):
        images = tf.nn.relu(tf.nn.conv2d(images, tf.ones([3, 3, 8, 8]) * images[0, 0, 0], 1, "SAME"))
    return tf.reduce_sum(images)


@pytest.mark.parametrize("is_marked", [False, True])
@pytest.mark.parametrize("how", ["eager", "graph", "XLA"])
def test_a_capture_on_the_cpu(tmp_path, how, is_marked):
    function = two_convolutions if how == "eager" else tf.function(two_convolutions, jit_compile=how == "XLA")
    images = tf.random.uniform([8, 64, 64, 8])

    def work():
        for step in range(5):
            with tf.profiler.experimental.Trace("step", **({"step_num": step, "_r": 1} if is_marked else {})):
                function(images).numpy()

    profile = captured(tmp_path, work)
    assert (profile.iterations, profile.latency_ms is not None) == (5, is_marked)
    if how != "XLA":  # XLA may fuse a convolution, depending on the CPU.
        assert profile.ops.loc[profile.ops["op"].str.contains("Conv2D"), "calls"].sum() == 2
    assert (profile.ops["calls"] % 1 == 0).all()


def test_a_capture_of_fit(tmp_path):
    layers = [keras.layers.Conv2D(4, 3), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((32, 32, 3)), *layers])
    model.compile("sgd", "mse")
    data = tf.data.Dataset.from_tensor_slices((tf.ones([48, 32, 32, 3]), tf.ones([48])))
    data = data.map(lambda image, label: (image * 2, label)).batch(8)
    profile = captured(tmp_path, lambda: model.fit(data, verbose=0, shuffle=False))
    assert profile.iterations == 6
    assert profile.ops.loc[profile.ops["op"].str.contains("BackpropFilter"), "calls"].tolist() == [1]
    assert "MakeIterator" not in set(profile.ops["op"])


def test_a_note_reports_time_that_the_rows_do_not_account_for():
    events = [
        {"ph": "X", "pid": 1, "tid": 1, "name": "SessionRun", "ts": 0, "dur": 1000},
        {"ph": "X", "pid": 1, "tid": 2, "name": "Add", "ts": 10, "dur": 20, "args": {"long_name": "a:AddV2"}},
    ]
    assert " 2% " in tx.load_profile(json.dumps({"traceEvents": events}).encode()).notes[0]
