import csv

import pytest

import tfexplore as tx
from tests.timing.generated import CLEAN, log_of
from tfexplore.timing.measurements import Delegation


def timed(mean, std):
    passes = f"Running benchmark for 1\ncount=1 curr=9\nRunning benchmark for 50\ncount=50 first=1 avg={mean} std={std}"
    return log_of(CLEAN, passes)


def test_rows_align_by_name_and_absent_ones_are_missing():
    comparison = tx.compare(log_of(CLEAN), log_of([("Conv2D", 3.0, CLEAN[0][2]), *CLEAN[2:], ("Cast", 0.5, "new")]))
    assert comparison.ops.head(3).fillna(-1).to_numpy().tolist() == [
        ["layer_0/Conv2D", "Conv2D", 1.0, 3.0, 2.0, "both"],
        ["new", "Cast", -1, 0.5, 0.5, "added"],
        ["layer_0/Relu", "Relu", 0.1, -1, -0.1, "removed"],
    ]
    bars = comparison.chart().data[0].x
    assert sum(bars[:-1]) == pytest.approx(bars[-1])


def test_the_chart_of_changes_puts_regressions_first():
    before = log_of([("Conv2D", 4.0, "a"), ("Add", 1.0, "b"), ("Mul", 2.0, "c")])
    after = log_of([("Conv2D", 1.0, "a"), ("Add", 1.5, "b")])
    chart = tx.compare(before, after).chart("changes")
    assert (chart.layout.yaxis.ticktext, chart.data[0].x) == (("b", "c", "a"), (0.5, -2, -3))
    viewer = tx.view(tx.compare(before, after))
    viewer.show_rows("removed")
    assert [row[0] for row in viewer.panel.table["rows"]] == ["c"]


def test_runs_with_no_figure_in_common_cannot_be_compared():
    comparison = tx.compare(log_of(CLEAN), b"Inference timings in us: Inference (avg): 5000\n")
    assert comparison.latency_delta_ms is None
    for action in (comparison.relative_change, comparison.chart):
        with pytest.raises(tx.TfExploreError):
            action()


def test_a_slowdown_is_attributed_to_the_op_that_is_not_delegated():
    wall = "Inference timings in us: Inference (avg): {}"
    fast = log_of([("CONV_2D", 2.0, "conv"), ("HARD_SWISH", 0.5, "swish")], wall.format(2500))
    slow = log_of([("CONV_2D", 1.0, "conv"), ("HARD_SWISH", 4.0, "swish")], wall.format(5000))
    slow.delegation = Delegation([["conv"]], ["swish"], {})
    for comparison in (tx.compare(fast, slow), tx.compare(slow, fast)):
        assert all(part in comparison.notes[0] for part in ("HARD_SWISH", "4 ms"))


def test_other_names_fall_back_to_op_types():
    comparison = tx.compare(log_of(CLEAN), log_of([(op, 2 * ms, f"other/{name}") for op, ms, name in CLEAN]))
    assert (comparison.by, comparison.matched) == ("op", 1)
    assert comparison.ops["delta_ms"].tolist() == pytest.approx([14.5, 1])
    assert comparison.matches["name"] == 0


def test_a_partial_table_does_not_make_nodes_removed():
    text = tx.examples.detector_log.read_text()
    assert set(tx.compare(text, text[:20_000], by="name").ops["presence"]) == {"both", "unlisted"}


@pytest.mark.parametrize(("after", "beyond"), [(10_400, False), (12_000, True)])
def test_a_change_is_compared_with_the_run_to_run_variation(after, beyond):
    assert tx.compare(timed(10_000, 500), timed(after, 500)).beyond_spread is beyond


def test_many_runs_have_a_table_and_a_trend_chart(tmp_path):
    for threads, latency in ((4, 3000), (1, 9000), (2, 5000)):
        (tmp_path / f"{latency}.log").write_text(
            f"Num threads: [{threads}]\nInference timings in us: Inference (avg): {latency}\n"
        )
    (tmp_path / "README").write_text("Notes")
    profiles = tx.load_profiles(tmp_path)
    line = profiles.chart("threads").data[0]
    assert (line.x, line.y, len(profiles.notes)) == ((1, 2, 4), (9, 5, 3), 1)
    assert len(tx.load_profiles(tmp_path / "*.log").table()) == len(tx.view(profiles).panel.table["rows"]) == 3


def test_no_csv_cell_can_run_as_a_formula(tmp_path):
    names = ["=1+1", "+a", "-a", "@a", "a;=b"]
    with log_of([("Add", 1.0, name) for name in names]).save(tmp_path / "ops.csv").open() as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=1+1", "'+a", "'-a", "'@a", "a;'=b"]


def test_the_viewers_selection_follows_its_filter():
    viewer = tx.view(log_of(CLEAN))
    viewer.filter(op="Relu", scope="layer_3")
    assert viewer.selection["name"].tolist() == ["layer_3/Relu"]


@pytest.mark.parametrize("names", [("before.log", "after.log"), ("run2.log", "run10.log"), ("old/a.log", "new/a.log")])
def test_a_folder_is_compared_in_the_order_of_its_names(tmp_path, names):
    for name, log in zip(names, (tx.examples.detector_log, tx.examples.detector_folded_log), strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(log.read_bytes())
    gain = tx.compare(*(tmp_path / name for name in names))
    viewer = tx.view(tmp_path)
    for comparison in (gain, viewer.comparison):
        assert (comparison.before.name, comparison.after.name) == names
    viewer.swap()
    assert viewer.comparison.latency_delta_ms == -gain.latency_delta_ms
