"""Small Chrome timelines, ONNX Runtime profiles and RunMetadata messages with known timings."""

import pytest
import tensorflow as tf
from pytest import approx  # noqa: PT013

import tfexplore as tx
from tests.timing.generated import Event, chrome_trace, repeated
from tests.truth import v1

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


def node(name, op, start, duration, device=CPU):
    return Event(op, start, duration, {"name": name, "op": op}, process=device)


def times(profile):
    return profile.ops.set_index("name")["time_ms"].to_dict()


def test_a_timeline_is_averaged_over_its_steps():
    step = [node("_SOURCE", "NoOp", 0, 0), node("conv", "Conv2D", 1, 3), *repeated([node("add", "Add", 4, 1)], 2, 1)]
    profile = tx.load_profile(chrome_trace(repeated(step, 3, 10)))
    assert profile.ops[["name", "start_ms", "time_ms", "calls", "call_ms"]].to_numpy().tolist()[1:] == [
        ["conv", 1, 3, 1, 3],
        ["add", 4, 2, 2, 1],
    ]
    assert (profile.iterations, profile.op_time_ms, profile.latency_ms) == (3, 5, None)


def test_a_gpu_kernel_is_counted_once():
    devices = {"/device:GPU:0/stream:all": 4, "/device:GPU:0/stream:7": 4, "/job:localhost/device:GPU:0": 0.25}
    profile = tx.load_profile(chrome_trace([node("conv", "Conv2D", 0, ms, device) for device, ms in devices.items()]))
    assert times(profile) == {"conv": 4}
    assert "0.25 ms" in profile.notes[0]


@pytest.mark.parametrize(
    ("caller", "inner", "expected"),
    [
        ("PartitionedCall", "other", {"other": 2}),
        ("While", "outer/body/add", {"outer/body/add": 2}),
        ("While", "other", {"outer": 5, "other": 2}),
    ],
)
def test_a_call_or_loop_is_dropped_only_if_its_body_was_traced(caller, inner, expected):
    assert times(tx.load_profile(chrome_trace([node("outer", caller, 0, 5), node(inner, "Add", 1, 2)]))) == expected


def test_an_onnx_runtime_profile():
    def run(start, wall, conv):
        return [Event("model_run", start, wall), Event("conv_kernel_time", start + 1, conv, {"op_name": "Conv"})]

    profile = tx.load_profile(chrome_trace([*run(0, 8, 6), *run(10, 4, 2)]))
    assert times(profile) == {"conv": 4}
    assert (profile.latency_ms, profile.warmup_ms, profile.spread.std_ms) == (6, 8, 2)


def test_an_event_with_a_bad_time_is_an_error():
    with pytest.raises(tx.TfExploreError, match="malformed"):
        tx.load_profile(chrome_trace([node("a", "Add", 1, 2)]).replace(b'"ts": 1000', b'"ts": "soon"'))


def run_metadata(conv_us=3000):
    metadata = v1.RunMetadata()
    nodes = metadata.step_stats.dev_stats.add(device=CPU).node_stats
    for name, op, start, duration, size in [("conv", "Conv2D", 0, conv_us, 4096), ("relu", "Relu", conv_us, 500, 16)]:
        stats = nodes.add(node_name=name, all_start_micros=10**6 + start, all_end_rel_micros=duration)
        stats.timeline_label = f"{name} = {op}(x)"
        stats.memory.add(total_bytes=size)
    return metadata


@pytest.mark.parametrize("serialise", [str, lambda message: message.SerializeToString()], ids=["text", "binary"])
@pytest.mark.parametrize("message", [run_metadata(), run_metadata().step_stats], ids=["RunMetadata", "StepStats"])
def test_run_metadata(message, serialise):
    ops = tx.load_profile(serialise(message)).ops
    assert ops[["name", "op", "start_ms", "time_ms", "memory_bytes"]].to_numpy().tolist() == [
        ["conv", "Conv2D", 0, 3, 4096],
        ["relu", "Relu", 3, 0.5, 16],
    ]


@pytest.mark.parametrize("data", [run_metadata().SerializeToString()[:-9], str(run_metadata()).encode()[:-9]])
def test_truncated_run_metadata_is_an_error(data):
    with pytest.raises(tx.TfExploreError, match="RunMetadata"):
        tx.load_profile(data)


def event_file(path, *messages):
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(v1.Event(wall_time=1, file_version="brain.Event:2").SerializeToString())
        for index, message in enumerate(messages):
            tagged = {"tag": f"step{index}", "run_metadata": message.SerializeToString()}
            writer.write(v1.Event(wall_time=1, tagged_run_metadata=tagged).SerializeToString())
    return path


def test_an_event_file_has_a_run_for_each_tag(tmp_path):
    profiles = tx.load_profiles(event_file(tmp_path / "events", run_metadata(3000), run_metadata(1000)))
    assert [profile.op_time_ms for profile in profiles] == approx([3.5, 1.5])
    with pytest.raises(tx.TfExploreError, match="FULL_TRACE"):
        tx.load_profile(event_file(tmp_path / "empty"))
