"""Profiler captures that are built span by span, so that every expected figure can be worked out by hand."""

import pytest
from pytest import approx  # noqa: PT013

import tfexplore as tx
from tests.timing.generated import GPU, Event, chrome_trace, repeated, xplane

STEP = Event("train", 0, 10, {"step_num": 1})
MATMUL = {"tf_op": "net/dense/MatMul:MatMul"}


@pytest.fixture(params=[chrome_trace, xplane])
def load(request):
    """Load a capture that repeats the events four times, 10 ms apart."""
    return lambda *events: tx.load_profile(request.param(repeated(events, 4, 10)))


def kernel(name, start, duration, stats=MATMUL, stream=1, device=GPU):
    return Event(name, start, duration, stats, f"Stream #{stream}", device)


def rows(profile):
    return profile.ops[["name", "op", "time_ms"]].to_numpy().tolist()


def costs(profile):
    return profile.findings().set_index("rule")["time_ms"].to_dict()


def test_kernels_are_listed_under_the_node_that_launched_them(load):
    profile = load(STEP, kernel("MemcpyH2D", 0, 7, {}, stream=2), kernel("sgemm", 7, 2), kernel("splitKreduce", 9, 1))
    assert rows(profile) == [["MemcpyH2D", "CopyToDevice", 7], ["net/dense/MatMul", "MatMul", 3]]
    assert (profile.iterations, profile.latency_ms) == (4, 10)
    assert profile.device.kernels["net/dense/MatMul"] == ["sgemm", "splitKreduce"]
    assert (profile.device.busy_ms, profile.device.idle_ms, profile.device.waits_ms["copies"]) == (10, 0, 7)
    assert profile.chart("timeline").layout.yaxis.ticktext == ("Stream #1", "Stream #2")


@pytest.mark.parametrize(
    ("events", "waits"),
    [
        ([kernel("sgemm", 0, 4)], {"host": 6}),
        ([kernel("sgemm", 6, 4), Event("IteratorGetNextOp::DoCompute", 1, 4)], {"input": 6}),
        ([kernel("sgemm", 6, 4), kernel("MemcpyH2D", 5, 1, {})], {"input": 5, "copies": 1}),
        ([kernel("sgemm", start, 0.5) for start in range(10)], {"launches": 5}),
    ],
)
def test_idle_time_is_divided_by_cause(load, events, waits):
    profile = load(STEP, *events)
    assert {cause: ms for cause, ms in profile.device.waits_ms.items() if ms} == approx(waits)
    assert costs(profile)["idle-device"] == approx(profile.summary()["device_idle_ms"])


def test_a_busy_device_has_no_findings(load):
    profile = load(STEP, kernel("sgemm", 0, 9))
    assert costs(profile) == {}
    assert (profile.summary()["device_busy_ms"], profile.summary()["device_idle_ms"]) == (9, 1)
    cards = {card.title: card.value for card in tx.view(profile).panel.headline["cards"]}
    assert (cards["Device busy"], cards["Device idle"]) == ("9 ms", "1 ms")


def test_two_devices_are_averaged(load):
    other = kernel("sgemm", 0, 4, {"tf_op": "replica/MatMul:MatMul"}, device="/device:GPU:1")
    profile = load(STEP, kernel("sgemm", 0, 8), other)
    assert (profile.op_time_ms, profile.device.busy_ms, profile.device.idle_ms) == (12, 6, 4)
    assert len(set(profile.device.streams.values())) == 2


def test_without_markers_the_latency_is_the_period_of_the_kernels(load):
    profile = load(kernel("sgemm", 0, 2))
    assert (profile.iterations, profile.latency_ms, profile.op_time_ms) == (4, 10, 2)


def test_two_devices_without_markers_run_the_same_steps(load):
    profile = load(kernel("sgemm", 0, 2), kernel("sgemm", 0, 2, device="/device:GPU:1"))
    assert (profile.iterations, profile.latency_ms) == (4, 10)


def test_a_step_with_gradients_is_called_a_training_step(load):
    profile = load(STEP, kernel("sgemm", 0, 2, {"tf_op": "gradient_tape/net/dense/MatMul:MatMul"}))
    assert profile.unit_name == "training step"
    assert "per inference" not in repr(profile.summary())


def test_xla_kernels_get_an_op_type_from_their_names(load):
    profile = load(
        STEP,
        kernel("sm90_fprop", 0, 3, {"hlo_op": "custom-call.1", "hlo_module": "step"}),
        kernel("loop_add_fusion", 3, 2, {"hlo_op": "loop_add_fusion", "name": "net/bn"}),
        kernel("mystery", 5, 1, {}),
    )
    assert rows(profile) == [
        ["step/custom-call.1/sm90_fprop", "Convolution", 3],
        ["net/bn/loop_add_fusion", "Fusion", 2],
        ["mystery", "Kernel", 1],
    ]


def test_an_xla_instruction_on_the_host_lasts_until_its_end_event(load):
    profile = load(STEP, Event("dot.1", 1, 0.5, {"hlo_op": "dot.1"}), Event("end: dot.1", 4, 0, lane="pool"))
    assert rows(profile) == [["dot.1", "MatMul", 3]]


def span(name, start, duration, lane="main", **stats):
    return Event(name, start, duration, {"long_name": name, **stats}, lane)


def serial_pipeline(op="DecodeJpeg"):
    """Return one batch of range().map().batch(2). Per element, range takes 0.25 ms and the map's own work 3.75 ms."""
    element = [
        span("Iterator::Batch::Map", 0.5, 4),
        span("Iterator::Batch::Map::Range", 0.5, 0.25),
        span("InstantiatedCapturedFunction::Run", 1, 3.25, id=7),
        span(f"work:{op}", 1, 3),
    ]
    return [span("Iterator::Batch", 0, 9), *repeated(element, 2, 4)]


PARALLEL_PIPELINE = [
    span("Iterator::Prefetch", 0, 0.5),
    span("PrefetchConsume", 0.25, 0.125),
    span("PrefetchProduce", 0, 9, "prefetch"),
    span("Iterator::Prefetch::ParallelMapV2", 0, 9, "prefetch", parallelism=2),
    span("ParallelMapConsume", 8, 0.5, "prefetch"),
    span("ParallelMapProduce", 0, 1, "map"),
    span("Iterator::Prefetch::ParallelMapV2::Range", 0, 0.25, "map"),
    span("InstantiatedCapturedFunction::RunAsync", 0.5, 0.25, "map", id=7),
    span("ExecutorState::Process", 1, 6, "pool", id=7),
    span("work:AdjustHue", 1, 5, "pool"),
]


def test_each_stage_has_only_its_own_time(load):
    profile = load(*serial_pipeline())
    assert profile.stages[["stage", "time_ms", "calls", "is_parallel"]].to_numpy().tolist() == [
        ["range", 0.5, 2, False],
        ["map", 7.5, 2, False],
        ["batch", 1, 1, False],
    ]
    assert profile.elements_per_s == approx(4 / 0.039)
    assert profile.summary()["ms_by_stage"] == {"range": 0.5, "map": 7.5, "batch": 1}
    bars = profile.chart("steps")
    assert dict(zip(bars.layout.yaxis.ticktext, bars.data[0].x, strict=True))["map › Decode"] == 6


def test_a_stage_that_works_in_advance_is_not_charged_for_waiting(load):
    assert load(*PARALLEL_PIPELINE).stages[["stage", "time_ms", "is_parallel"]].to_numpy().tolist() == [
        ["range", 0.25, False],
        ["map", 6, True],
        ["prefetch", 0, False],
    ]


def test_a_parallel_map_and_a_prefetch_remove_their_findings(load):
    assert costs(load(*serial_pipeline())) == {"no-prefetch": 9, "serial-map": 7.5, "dominant-step": 6}
    assert costs(load(*PARALLEL_PIPELINE)) == {"dominant-step": 6}


@pytest.mark.parametrize(("op", "advice"), [("DecodeJpeg", "cache()"), ("PyFunc", "TensorFlow"), ("Mul", "resize")])
def test_the_remedy_for_a_dominant_step_depends_on_its_op(load, op, advice):
    finding = load(*serial_pipeline(op)).findings().set_index("rule").loc["dominant-step"]
    assert op in finding["message"]
    assert advice in finding["remedy"]


@pytest.mark.parametrize(("decoded", "cost"), [([1200, 1600], 6), ([150, 200], None)])
def test_an_oversized_decode(load, decoded, cost):
    profile = load(*serial_pipeline())
    profile.dataset = profile.dataset._replace(decoded_size=decoded, final_size=[128, 160])
    assert costs(profile).get("oversized-decode") == cost
    assert any("ratio=8" in remedy for remedy in profile.findings()["remedy"]) == bool(cost)


def test_an_input_pipeline_is_reported_only_if_the_model_waits_for_it(load):
    waiting = load(STEP, kernel("sgemm", 9, 1), *serial_pipeline())
    assert rows(waiting) == [["net/dense/MatMul", "MatMul", 1]]
    viewer = tx.view(waiting)
    viewer.open_finding([finding["rule"] for finding in viewer.panel.findings].index("serial-map"))
    assert viewer.selection["name"].tolist() == ["map", "map/work"]
    assert costs(load(STEP, kernel("sgemm", 0, 9), *PARALLEL_PIPELINE)) == {}


def test_a_log_folder_opens_its_last_capture(tmp_path):
    for date, steps in [("2026_01_02_10_00_00", 2), ("2026_01_03_09_00_00", 3)]:
        (run := tmp_path / "plugins/profile" / date).mkdir(parents=True)
        events = repeated([STEP, kernel("sgemm", 0, 9)], steps, 10)
        (run / "host.xplane.pb").write_bytes(xplane(events))
        (run / "host.trace.json").write_bytes(chrome_trace(events))
    assert tx.load_profile(tmp_path).iterations == 3
    assert [profile.iterations for profile in tx.load_profiles(tmp_path)] == [2, 3]


@pytest.mark.parametrize("write", [chrome_trace, xplane])
def test_an_empty_or_truncated_capture_is_an_error_that_names_the_file(tmp_path, write):
    for data in (write([STEP]), write([STEP, kernel("sgemm", 0, 9)])[:-5]):
        (tmp_path / "broken").write_bytes(data)
        with pytest.raises(tx.TfExploreError, match="broken"):
            tx.load_profile(tmp_path / "broken")
