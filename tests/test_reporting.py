from html import unescape

import pytest

import tfexplore as tx


@pytest.fixture
def report(tmp_path):
    return lambda *things: unescape(tx.report(*things, path=tmp_path / "report.html").read_text())


def test_every_result_goes_into_a_report(detector_pipeline, report):
    audit = detector_pipeline.audit(tx.examples.boxes, runs=2)
    results = [
        audit.compare(audit),
        tx.verify(tx.examples.classifier_float, tx.examples.classifier_float),
        tx.speed_up(tx.examples.regression, feeds={"x": [1.0], "y": [2.0]}),
    ]
    page = report(results, tx.skew(lambda image: image, lambda image: image[..., ::-1]))
    for result in results:
        viewer = tx.view(result)
        assert f"<h2>{viewer.heading}</h2>" in page
        assert all(f"<h3>{title}</h3>" in page for title in viewer.figures())
    assert "BGR" in page


def test_a_report_takes_the_viewers_and_tables_that_magics_return(detector_pipeline, report):
    timings = tx.view(tx.examples.detector_log)
    page = report([timings, tx.view(detector_pipeline), tx.check(detector_pipeline), detector_pipeline.settings])
    assert all(f"<h2>{title}</h2>" in page for title in ("Timings: detector.log", "Augmentation", "Checks", "Table"))
    assert timings.comm is not None


def test_the_charts_come_before_the_rows(report):
    page = report(tx.examples.detector_log)
    assert page.rindex("<div data-figure") < page.index(">Time (ms)</th>")
