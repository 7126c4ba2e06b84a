"""Logs that a terminal, a CI system or a spreadsheet has changed."""

import pandas as pd
import pytest

import tfexplore as tx

DECORATIONS = {
    "colours": lambda number, line: f"\x1b[1;33m{line}\x1b[0m\x1b[K",
    "colours as text": lambda number, line: f"^[[32m{line}^[[0m",
    "GitHub Actions": lambda number, line: f"2025-03-01T09:15:{number % 60:02}.{number:07}Z {line}",
    "Jenkins": lambda number, line: f"[2025-03-01T09:15:{number % 60:02}.123Z] {line}",
    "Compose": lambda number, line: f"\x1b[36mbench_1  |\x1b[0m {line}",
    "BuildKit": lambda number, line: f"#14 {number / 7:.3f} {line}",
    "kernel clock": lambda number, line: f"[{number * 3.7:12.6f}] {line}",
}


@pytest.mark.parametrize("decoration", DECORATIONS)
@pytest.mark.parametrize("name", [None, "tflite_imx_cpu_ssd_mobilenet.log", "tf2017_docs_style_wrapped_header.md"])
def test_colours_and_prefixes_change_nothing(request, name, decoration):
    path = request.getfixturevalue("corpus") / "logs" / name if name else tx.examples.detector_log
    lines = path.read_text().splitlines()
    clean, decorated = (
        tx.load_profile(path),
        tx.load_profile("\n".join(map(DECORATIONS[decoration], range(10**6), lines)) + "\n"),
    )
    pd.testing.assert_frame_equal(decorated.ops, clean.ops)
    assert (decorated.settings, decorated.latency_ms) == (clean.settings, clean.latency_ms)


@pytest.mark.parametrize(
    "text",
    [
        "node type\tcount\tavg_ms\tavg %\nConv (NHWC, F32)\t4\t7.5\t75%\nADD\t2\t2.5\t25%\n",
        "Pixel 8\r\n\r\nNode Type;Avg ms;Remark\r\nConv (NHWC, F32);7,5;slow\r\nADD;2,5;\r\nTotal;10;\r\n",
        "| [Node type] | [avg ms] |\n|---|---|\n| Conv (NHWC, F32) | 7.5 |\n| ADD | 2.5 |\n",
        "  [node type]  [avg ms]  [times called]  [Name]\n Conv (NHWC, F32)  2.5  3  a/b\n  ADD  2.5  1  [c, d]:1\n",
        "\t[node type]\t[avg ms]\t[%]\t[Name]\n\tConv (NHWC, F32)\t7.5\t75.0%\ta\n\tADD\t2.5\t25.0%\tb\n",
    ],
)
def test_a_table_with_fewer_columns(text):
    table = tx.view(text).profile.by_op()
    assert table[["op", "time_ms", "share"]].to_numpy().tolist() == [
        ["Conv (NHWC, F32)", 7.5, 0.75],
        ["ADD", 2.5, 0.25],
    ]


@pytest.mark.parametrize("number", ["1,900.5", "1 900,5", "n/a", ""])
def test_a_row_is_never_dropped_from_a_short_table(number):
    with pytest.raises(tx.TfExploreError, match="CONV_2D"):
        tx.load_profile(f"node type;count;avg ms\rCONV_2D;4;{number}\rADD;2;2,5\r".encode())


def test_the_total_is_inferred_from_the_percentages():
    profile = tx.load_profile("name,avg_ms,%\nstem/conv,3.0,30%\nhead/conv,1.0,10%\n")
    assert (profile.op_time_ms, profile.complete) == (pytest.approx(10), False)


def test_a_prefix_on_the_benchmarks_lines_alone():
    lines = tx.examples.detector_log.read_text().splitlines()
    text = "\n".join(["$ ./run.sh", *map(DECORATIONS["Jenkins"], range(10**6), lines), "# # done"])
    assert tx.load_profile(text).settings == tx.load_profile(tx.examples.detector_log).settings


def test_a_table_without_a_header_is_an_error():
    with pytest.raises(tx.TfExploreError, match="header"):
        tx.view("CONV_2D 40 900 90%\nMUL 2 60 6%\n")
