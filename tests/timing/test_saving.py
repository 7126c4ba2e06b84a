import json
from pathlib import Path

import pytest

import tfexplore as tx

FORMAT_1 = Path(__file__).parent / "saved/format_1.json"  # written by the first release


def test_format_1_opens_whole():
    profile = tx.load_profile(FORMAT_1)
    assert profile.ops[["name", "op", "time_ms", "memory_bytes"]].to_numpy().tolist() == [
        ["net/conv", "Conv2D", 2.0, 4096],
        ["net/relu", "Relu", 0.5, 0],
    ]
    assert (profile.latency_ms, profile.warmup_ms, profile.complete, profile.fused) == (3, 9, True, {})
    assert profile.notes == ["This is run 2 of the 2 in the file. %tfexplore runs shows them all."]


def test_a_later_format_is_refused_by_name():
    trace = json.loads(FORMAT_1.read_text())
    trace["otherData"]["tfexplore"]["format"] = 99
    with pytest.raises(tx.TfExploreError, match="newer tfexplore"):
        tx.load_profile(json.dumps(trace).encode())
