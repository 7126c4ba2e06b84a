"""Checks every real log in the corpus against its manifest."""

import gzip
import json
import os
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import tfexplore as tx

MANIFEST = Path(os.environ.get("TFEXPLORE_CORPUS", "absent")) / "logs/manifest.json"
FILES = (
    {entry["file"]: entry["expected"] for entry in json.loads(MANIFEST.read_text())["files"]}
    if MANIFEST.exists()
    else {"none": None}
)


def check_table(profile, facts):
    ops = profile.ops
    assert (len(ops), profile.complete, profile.node_count) == (
        facts["op_rows"],
        facts["complete"],
        facts["nodes_observed"],
    )
    assert profile.iterations == facts.get("iterations")
    if "node_sum_ms" in facts:
        assert profile.op_time_ms == approx(facts["node_sum_ms"], rel=0.005)
    if len(ops):
        assert ops["name"].nunique() == facts["distinct_names"]
        assert ops["call_ms"].sum() == approx(facts["sum_of_avg_ms"], abs=1e-4)
        assert ops.loc[ops["call_ms"].idxmax(), ["name", "op", "call_ms"]].tolist() == list(
            facts["slowest_by_avg_ms"].values()
        )
        assert 100 * ops["share"].sum() == approx(100 if profile.complete else facts["last_cdf_pct"], abs=0.05)
    if largest := facts.get("largest_share"):
        assert ops.loc[ops["share"].idxmax(), ["name", "op", "share"]].tolist() == [
            largest["name"],
            largest["type"],
            approx(largest["pct"] / 100, abs=1e-3),
        ]


def check_trace(profile, facts):
    ops, steps = profile.ops.set_index("name"), profile.iterations
    assert (len(ops), round(ops["calls"].sum() * steps), profile.complete) == (
        facts["op_rows"],
        facts["op_events"],
        True,
    )
    assert profile.latency_ms == (facts["mean_wall_ms"] and approx(facts["mean_wall_ms"], abs=1e-3))
    totals = {"steps": steps, "op_sum_ms_per_step": profile.op_time_ms, "op_sum_ms": profile.op_time_ms * steps}
    for fact in totals.keys() & facts.keys():
        assert totals[fact] == approx(facts[fact], rel=1e-5, abs=1e-4), fact
    if slowest := facts.get("slowest"):
        row = ops.loc[ops["time_ms"].idxmax()]
        figures = {"ms_per_step": row["time_ms"], "avg_ms": row["call_ms"], "calls": row["calls"] * steps}
        found = {"name": row.name, "type": row["op"], **figures}
        assert {fact: found[fact] for fact in slowest} == approx(slowest, abs=1e-4)
    else:
        longest = facts["longest_event"]
        row = ops.loc[longest["name"]]
        assert row["op"] == longest["type"]
        assert row["call_ms"] <= longest["ms"] <= row["time_ms"] * steps + 1e-9


@pytest.mark.parametrize("name", FILES)
def test_a_file_matches_its_manifest(corpus, tmp_path, name):
    file, expected = corpus / "logs" / name, FILES[name]
    if expected is None:
        with pytest.raises(tx.TfExploreError, match="graph"):
            tx.load_profiles(file)
        return
    profiles = tx.load_profiles(file)
    assert len(profiles) == expected["run_count"]
    for profile, run in zip(profiles, expected.get("runs", ()), strict=False):
        assert profile.latency_ms == (run["mean_wall_ms"] and approx(run["mean_wall_ms"]))
        assert profile.profiled_latency_ms == run.get("mean_wall_ms_with_stats")
        assert run["graphs"] or "no per-op table" in profile.notes[-1]
        for index, facts in enumerate(run["graphs"]):
            check_table(profile.subgraphs[facts["graph"]] if index else profile, facts)
    if "runs" not in expected:
        check_trace(profiles[0], expected)

    last = profiles[-1]
    for copy in (
        tx.load_profile(last.save(tmp_path / "saved.json")),
        tx.load_profiles(gzip.compress(file.read_bytes()) if file.suffix != ".gz" else file)[-1],
    ):
        pd.testing.assert_frame_equal(copy.ops, last.ops)
        assert (copy.spread, copy.settings, copy.notes, list(copy.subgraphs)) == (
            last.spread,
            last.settings,
            last.notes,
            list(last.subgraphs),
        )
    assert tx.view(last).preview()


def test_an_xplane_agrees_with_the_trace_of_the_same_capture(corpus):
    xplane, trace = (
        tx.load_profile(corpus / f"logs/tfprofiler2021_cnn.{end}") for end in ("xplane.pb", "trace.json.gz")
    )
    assert (xplane.iterations, xplane.op_time_ms) == (trace.iterations, approx(trace.op_time_ms))


def test_run_metadata_in_an_event_file(corpus):
    profiles = tx.load_profiles(corpus / "graphs/events/generated_run_metadata")
    assert [profile.op_time_ms for profile in profiles] == approx([22.716, 0.428, 0.271])


def test_a_partial_table_shows_what_it_does_not_list(corpus):
    profile = tx.load_profile(corpus / "logs/tf2016_top_by_duration_issue_cut.txt")
    for kind in ("op", "nodes"):
        assert profile.chart(kind).data[0].x[-1] == approx(182.9 - 42.899, abs=0.02)
