"""The static preview of a viewer, which a saved notebook keeps, shows what was on screen."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import tfexplore as tx


def chart_in(html):
    [encoded] = re.findall(r"data:image/png;base64,([^\"]+)", html)
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))


def test_a_preview_has_the_chosen_chart_filter_and_rows():
    viewer = tx.view(tx.examples.detector_log)
    first = chart_in(viewer.preview())
    viewer.choose_chart("nodes")
    viewer.filter(op="Relu6")
    html = viewer.preview()
    assert "Slowest nodes · op type Relu6" in html
    assert all(row[0] in html for row in viewer.panel.table["rows"])
    assert ">Conv2D<" not in html
    assert not np.array_equal(chart_in(html), first)


@pytest.mark.parametrize("kind", ["op", "nodes", "scope", "memory"])
def test_every_chart_of_a_profile_is_drawn_in_colour(kind):
    viewer = tx.view(tx.examples.detector_log)
    viewer.choose_chart(kind)
    assert (np.ptp(chart_in(viewer.preview()), axis=2) > 50).mean() > 0.001


def test_a_diff_displays_its_changes_as_the_last_line_of_a_cell():
    diff = tx.load_graph(tx.examples.detector).diff(tx.examples.detector_folded)
    html = diff._repr_html_()
    assert diff.nodes["name"][0] in html
    assert diff.tally in html


def test_a_probe_keeps_its_activation_maps():
    graph = tx.load_graph(tx.examples.shape_classifier)
    viewer = tx.view(graph)
    viewer.probe_with(0)
    viewer.select(graph.of_category("convolution")[0])
    assert viewer.panel.details["probed"]["maps"] in viewer.preview()


def test_results_display_themselves(detector_pipeline, photo):
    profile = tx.load_profile(tx.examples.detector_log)
    results = [
        tx.load_graph(tx.examples.regression),
        profile,
        tx.compare(profile, tx.examples.detector_folded_log),
        detector_pipeline,
        detector_pipeline.run(photo, seed=0),
        detector_pipeline.audit(tx.examples.boxes, runs=2),
    ]
    assert all("<img" in result._repr_html_() for result in results)
