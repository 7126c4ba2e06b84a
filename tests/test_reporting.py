from html import unescape

import tfexplore as tx


def test_every_result_goes_into_a_report(detector_pipeline, tmp_path):
    audit = detector_pipeline.audit(tx.examples.boxes, runs=2)
    results = [
        audit.compare(audit),
        tx.skew(lambda image: image, lambda image: image[..., ::-1]),
        tx.verify(tx.examples.classifier_float, tx.examples.classifier_float),
        tx.speed_up(tx.examples.regression, feeds={"x": [1.0], "y": [2.0]}),
    ]
    page = unescape(tx.report(*results, path=tmp_path / "report.html").read_text())
    for result in results:
        viewer = tx.view(result)
        assert f"<h2>{viewer.heading}</h2>" in page
        assert all(f"<h3>{title}</h3>" in page for title in viewer.figures())
    assert "BGR" in page
