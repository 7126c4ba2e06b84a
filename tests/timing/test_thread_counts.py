import pytest

import tfexplore as tx
from tests.timing.generated import CLEAN, log_of


def run_on(threads, latency_us=15_000):
    setting = "" if threads is None else f"Num threads: [{threads}]"
    return log_of(CLEAN, f"{setting}\nInference timings in us: Inference (avg): {latency_us}")


@pytest.mark.parametrize(("threads", "text"), [(4, "4 threads"), (-1, "default"), (None, "not recorded")])
def test_every_display_of_a_latency_states_the_thread_count(threads, text):
    profile = run_on(threads)
    assert text in repr(profile.summary())
    assert text in tx.view(profile).panel.headline["about"]
    assert text in tx.compare(profile, run_on(1, 30_000)).verdict()
    assert text in tx.view(tx.load_profiles([profile] * 3)).panel.headline["cards"][0].remark


@pytest.mark.parametrize(("threads", "has_note"), [(4, True), (1, False), (None, False)])
def test_a_comparison_notes_thread_counts_that_differ(threads, has_note):
    assert any("thread" in note for note in tx.compare(run_on(1), run_on(threads)).notes) == has_note
