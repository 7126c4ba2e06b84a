import json
from pathlib import Path

import pytest

import tfexplore as tx

FORMAT_1 = Path(__file__).parent / "saved/format_1.json"  # written by the first release
FORMAT_2 = FORMAT_1.with_name("format_2.json")  # a GPU capture with an input pipeline


def test_format_1_opens_in_full():
    profile = tx.load_profile(FORMAT_1)
    assert profile.ops[["name", "op", "time_ms", "memory_bytes"]].to_numpy().tolist() == [
        ["net/conv", "Conv2D", 2.0, 4096],
        ["net/relu", "Relu", 0.5, 0],
    ]
    assert (profile.latency_ms, profile.warmup_ms, profile.complete, profile.fused) == (3, 9, True, {})
    assert profile.notes == ["This is run 2 of the 2 in the file. %tfexplore runs shows them all."]


def test_format_2_opens_in_full_and_is_written_with_the_same_fields(tmp_path):
    profile = tx.load_profile(FORMAT_2)
    assert (profile.latency_ms, profile.device.busy_ms, profile.device.waits_ms["host"]) == (10, 1, 9)
    assert profile.stages["time_ms"].tolist() == [0.5, 7.5, 1]
    saved = profile.save(tmp_path / "again.json")
    written, original = (json.loads(file.read_text())["otherData"]["tfexplore"] for file in (saved, FORMAT_2))
    assert {name for name in original if written[name] != original[name]} == {"format", "subgraphs"}
    assert tx.load_profile(saved).stages.equals(profile.stages)


def test_format_2_takes_the_batch_size_from_the_input_shapes():
    trace = json.loads(FORMAT_2.read_text())
    trace["otherData"]["tfexplore"]["settings"] = {"input_shapes": "8,32,32,3:1"}
    assert tx.load_profile(json.dumps(trace).encode()).batch_size == 8


def test_a_newer_format_is_an_error():
    trace = json.loads(FORMAT_1.read_text())
    trace["otherData"]["tfexplore"]["format"] = 99
    with pytest.raises(tx.TfExploreError, match="newer tfexplore"):
        tx.load_profile(json.dumps(trace).encode())
