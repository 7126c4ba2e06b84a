"""Files that are opened together are paired correctly, or not at all."""

import shutil

import pytest

import tfexplore as tx

EXAMPLES = tx.examples


def report_text(folder, *things):
    return tx.report(*things, path=folder / "report.html").read_text()


@pytest.mark.parametrize("order", [1, -1])
def test_each_log_is_joined_to_its_own_model(order):
    logs = [EXAMPLES.detector_log, EXAMPLES.detector_folded_log][::order]
    workbench = tx.view(EXAMPLES.detector, EXAMPLES.detector_folded, *logs)
    links = [workbench[title].link for title in ("Timings 1", "Timings 2")][::order]
    assert [link.graph.name for link in links] == [EXAMPLES.detector.name, EXAMPLES.detector_folded.name]
    assert dict(workbench.panel.tabs["titles"])["Timings 1"] == f"Timings 1: {logs[0].name}"


def test_a_log_that_matches_two_models_equally_is_joined_to_neither(tmp_path):
    models = [shutil.copy(EXAMPLES.detector, tmp_path / name) for name in ("a.pb", "b.pb")]
    workbench = tx.view(*models, EXAMPLES.detector_log)
    assert workbench["Timings"].link is None
    assert "equally well" in workbench.panel.tabs["notes"][0]["text"]


@pytest.mark.parametrize("expanded_by_shell", [False, True])
def test_a_glob_compares_before_with_after(tmp_path, expanded_by_shell):
    shutil.copy(EXAMPLES.detector_log, tmp_path / "before.log")
    shutil.copy(EXAMPLES.detector_folded_log, tmp_path / "after.log")
    viewer = tx.view(*(sorted(tmp_path.glob("*.log")) if expanded_by_shell else [f"{tmp_path}/*.log"]))
    assert (viewer.comparison.before.name, viewer.comparison.after.name) == ("before.log", "after.log")
    assert "guess" in viewer.panel.view["remark"]


def test_an_order_that_the_user_chose_is_not_called_a_guess():
    assert not tx.view(EXAMPLES.detector_folded_log, EXAMPLES.detector_log).panel.view["remark"]


def test_a_report_compares_only_runs_of_one_model(corpus, tmp_path):
    unrelated = report_text(tmp_path, EXAMPLES.detector_log, corpus / "logs/tfprofiler2021_cnn.xplane.pb")
    assert "are not compared" in unrelated
    assert "are not compared" not in report_text(tmp_path, EXAMPLES.detector_log, EXAMPLES.detector_folded_log)


def test_one_capture_in_two_formats_is_opened_once(corpus):
    files = sorted(corpus.glob("logs/tfprofiler2021_cnn.*"))
    assert len(files) == 2
    assert repr(tx.view(*files)).startswith("Timings viewer")


def test_a_log_of_many_runs_without_op_times_opens_on_a_chart_of_the_runs(corpus, tmp_path):
    log = corpus / "logs/tflite_no_op_table_many_runs.log"
    viewer = tx.view(log)
    assert list(viewer.panel.view["charts"]) == ["runs"]
    assert viewer.panel.table["count"] == len(tx.load_profiles(log))
    assert "Op time (ms)" not in [title for _, title, *_ in viewer.panel.table["columns"]]
    assert "<div data-figure" in report_text(tmp_path, log)
