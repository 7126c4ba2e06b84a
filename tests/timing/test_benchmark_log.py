import re

import pandas as pd
import pytest

import tfexplore as tx

LOG = tx.examples.detector_log.read_text()


def test_the_core_log(corpus):
    profile = tx.load_profile(corpus / "core/ssd_benchmark.log")
    assert (profile.latency_ms, profile.profiled_latency_ms, profile.iterations) == (146.418, 159.704, 63)
    assert (len(profile.ops), len(profile.by_op()), profile.complete) == (4407, 55, True)
    assert profile.op_time_ms == pytest.approx(230.697)
    assert profile.by_op().iloc[0, :3].tolist() == ["Conv2D", 55, pytest.approx(108.726)]
    assert profile.by_scope()["time_ms"][:4].round(1).tolist() == [98.9, 36.2, 34.2, 31.1]
    assert profile.ops.set_index("name").loc["ToFloat", "memory_bytes"] == 1920 * 1080 * 3 * 4
    assert "overlap" in profile.explanation()


def test_times_are_per_inference_not_per_call():
    profile = tx.load_profile("""
[node type] [first] [avg ms] [%] [cdf%] [mem KB] [times called] [Name]
MatMul 0.1 0.120 60.000% 60.000% 0.000 5 loop/mm
Conv2D 0.3 0.300 30.000% 90.000% 0.000 1 conv
Add 0.2 0.200 10.000% 100.000% 0.000 0 cond/sometimes
Timings (microseconds): count=10 first=1000 curr=1000 min=900 max=1100 avg=1000 std=1
""")
    assert profile.ops["time_ms"].tolist() == pytest.approx([0.6, 0.3, 0.1])
    assert profile.ops[["start_ms", "memory_bytes"]].isna().all(axis=None)
    assert profile.latency_ms is None


def prefixed(prefix):
    return lambda log: "".join(prefix + line for line in log.splitlines(keepends=True))


REFORMATTINGS = {
    "CRLF": lambda log: log.replace("\n", "\r\n"),
    "spaces": lambda log: log.expandtabs(),
    "squeezed": lambda log: re.sub(r"[ \t]+", " ", log),
    "Markdown": lambda log: f"# Results\n\nIt is 5% or 10% slower:\n```\n{log}```\nThanks",
    "blank lines": lambda log: log.replace("\n", "\n\n"),
    "logger": prefixed("2020-01-01 10:00:00.123456: I tensorflow/core/util/stat_summarizer.cc:468] "),
    "logcat": lambda log: prefixed("05-30 15:16:44.857  3380  3380 I tflite  : ")(log).expandtabs(),
    "quoted": lambda log: prefixed("> ")(log).expandtabs(),
    "noise": lambda log: log.replace("\n", "\nW [driver] fan at 40 percent\n", 40),
}


@pytest.mark.parametrize("reformatting", REFORMATTINGS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_reformatted_log_equals_the_original(reformatting, encoding):
    clean, profile = tx.load_profile(LOG), tx.load_profile(REFORMATTINGS[reformatting](LOG).encode(encoding))
    pd.testing.assert_frame_equal(profile.ops, clean.ops)
    assert (profile.latency_ms, profile.complete, profile.settings) == (
        clean.latency_ms,
        True,
        clean.settings,
    )


def test_a_truncated_log_is_partial_and_keeps_the_real_total():
    whole = tx.load_profile(LOG)
    cut = tx.load_profile(LOG[: LOG.index("block_5/pointwise/Conv2D") + 5])
    assert not cut.complete
    assert cut.op_time_ms == pytest.approx(whole.op_time_ms, rel=0.01)
    assert set(cut.ops["name"]) < set(whole.ops["name"])
    assert "1 row" in cut.notes[0]


CSV = [
    "node type,first,avg_ms,%,cdf%,mem KB,times called,name",
    "Convolution (NHWC, F32),0.1,0.75,75%,75%,0,1,Delegate/Convolution:0",
    "ADD,0.1,0.25,25%,100%,0,1,[a;b]:1",
]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda line: line,
        lambda line: f"{line},checked",
        lambda line: f"index,{line}",
        lambda line: f"{line},,,",
        lambda line: line.replace(",", ";").replace("0.", "0,"),
        lambda line: line.replace(",", "\t"),
    ],
    ids=["plain", "column after", "column before", "padded", "semicolons", "tabs"],
)
def test_a_csv_that_has_been_through_a_spreadsheet(rewrite):
    ops = tx.load_profile("\n".join(map(rewrite, CSV)) + "\n").ops
    assert ops[["op", "time_ms", "name"]].to_numpy().tolist() == [
        ["Convolution (NHWC, F32)", 0.75, "Delegate/Convolution:0"],
        ["ADD", 0.25, "[a;b]:1"],
    ]


def test_a_name_that_a_spreadsheet_quoted_for_its_tab_loses_the_quotes():
    lines = [line.replace(",", "\t").replace("[a;b]:1", '"[a\tb]:1"') for line in CSV]
    assert tx.load_profile("\n".join([*lines, ""])).ops["name"][1] == "[a\tb]:1"


def test_rows_that_do_not_follow_their_header_are_not_read():
    backwards = ",".join(reversed(CSV[2].split(",")))
    profile = tx.load_profile("\n".join([*CSV[:2], backwards, ""]))
    assert (profile.ops["time_ms"].tolist(), profile.complete) == ([0.75], False)


def test_a_control_character_in_a_number_drops_only_that_row():
    header = "[node type] [first] [avg ms] [%] [cdf%] [Name]\n"
    profile = tx.load_profile(f"{header}Add 1 1.0 50% 50% a\nMul 1 0.5 25% \x1f75% b\nSub 1 0.5 25% 100% c\n")
    assert profile.ops["name"].tolist() == ["a", "c"]


@pytest.mark.parametrize("command", ["$ ./benchmark_model --graph=b.tflite", "adb shell benchmark_model \\"])
def test_a_command_line_starts_a_new_run(command):
    latency = "Inference timings in us: Init: 900, First inference: 9000, Warmup (avg): 8000, Inference (avg): 7000"
    table = (
        "[node type] [first] [avg ms] [%] [cdf%] [mem KB] [times called] [Name]\nADD 2.0 2.0 100.0% 100.0% 0.0 1 [a]:0"
    )
    runs = tx.load_profiles(f"{latency}\n\n{command}\n\n{table}\n")
    assert [(run.latency_ms, len(run.ops)) for run in runs] == [(7, 0), (None, 1)]
