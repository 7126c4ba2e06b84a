import pytest

import tfexplore as tx
from tests.fake_clock import FakeClock, fake_latencies
from tfexplore.runtime import benchmark
from tfexplore.runtime.benchmark import Schedule, SpeedComparison, time_calls


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(benchmark, "perf_counter", clock := FakeClock())
    return clock


def test_warm_up_runs_are_not_timed(clock):
    durations = iter([50, 1, 2, 3])
    timed = time_calls([lambda: clock.advance(next(durations))], Schedule(runs=3, warm_up_runs=1))
    assert timed.ravel() == pytest.approx([1, 2, 3])


@pytest.mark.parametrize(("ms", "rounds"), [(1, 10), (150, 7), (900, 4)])
def test_rounds_continue_until_the_time_limit(clock, ms, rounds):
    schedule = Schedule(runs=1, min_rounds=4, max_rounds=10, max_seconds=1)
    assert len(time_calls([lambda: clock.advance(ms)], schedule)) == rounds


def test_a_machine_that_slows_down_does_not_favour_either_model(clock):
    def call():
        clock.advance(1 + 20 * clock.seconds)

    speed = SpeedComparison.of(time_calls([call, call], Schedule(runs=1, min_rounds=20)))
    assert speed.low < 1 < speed.high
    assert speed.speedup == pytest.approx(1, abs=0.001)


def test_measure_and_verify_report_the_same_latency():
    model = tx.examples.classifier_float
    with fake_latencies({model.read_bytes(): 5.0}):
        profile, verified = tx.measure(model, runs=4), tx.verify(model, model, [tx.examples.cat])
    assert (profile.latency_ms, profile.warmup_ms, verified.before_ms) == pytest.approx([5.0] * 3)


@pytest.mark.parametrize(("threads", "stated"), [(None, 1), (2, 2)])
def test_a_measurement_states_its_threads(threads, stated):
    assert tx.measure(tx.examples.classifier_float, runs=1, threads=threads).settings["threads"] == stated
