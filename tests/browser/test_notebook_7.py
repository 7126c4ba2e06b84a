"""Each viewer is drawn in Jupyter Notebook 7, and answers a click."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import LOAD

EXAMPLES = "from tfexplore import examples as x\n"
AUDIT = "tx.load_pipeline(x.detector_input).audit(x.boxes, 4)"
# Each viewer has its code, an element to click, and an element that appears after the kernel has answered.
VIEWERS = {
    "start page": ("tx.view()", "button:has-text('Before and after')", ".ytick"),
    "graph": ("tx.view(x.detector)", ".box:has-text('Postprocessor')", ".tfx-details h3:text('Postprocessor')"),
    "diff": ("%tfexplore diff x.detector x.detector_folded", ".tfx-hits .tfx-link", ".tfx-histogram"),
    "timings": ("tx.view(x.detector_log)", "[role=tab]:text('Slowest nodes')", ".x2title"),
    "comparison": ("tx.view(x.detector_log, x.detector_folded_log)", "button:has-text('Swap')", ":text('rose')"),
    "trend": ("tx.view(x.detector_log, x.detector_folded_log, x.detector_log)", "th button", ".main-svg"),
    "workbench": ("tx.view(x.detector, x.detector_log)", "[role=tab]:text('Timings')", ".barlayer .point"),
    "stepper": ("tx.view(x.detector_input, x.cat)", "[role=tab]:text('All paths')", ".tfx-card img"),
    "audit": (f"tx.view({AUDIT})", "tbody td", ".tfx-after img"),
    "audit changes": (f"tx.view({AUDIT}.compare({AUDIT}))", None, "tbody td"),
    "skew": ("tx.view(tx.skew(x.imagenet_input, lambda image: image[::2, ::2, ::-1]))", None, "img"),
    "batches": (
        "import numpy as np\ntx.view((np.ones((2, 8, 8, 3)) * level, np.arange(2)) for level in range(9))",
        None,
        "img",
    ),
    "predictions": ("tx.view(x.shape_classifier, x.shapes)", "[role=tab]:text('Confusion matrix')", "g.ytick"),
    "verification": ("%tfexplore verify x.classifier_float x.classifier_int8", "th button", ".main-svg"),
    "variants": ("tx.view(tx.speed_up(x.detector, variants=[]))", None, "tbody td"),
}


@pytest.fixture(scope="module", autouse=True)
def _in_notebook_7(server):
    server.close()
    server.in_notebook_7 = True
    server.open("")  # Notebook logs an error of its own while it starts, which must not count against a viewer.
    yield
    server.close()
    server.in_notebook_7 = False


@pytest.mark.parametrize(("code", "clicked", "shown"), VIEWERS.values(), ids=VIEWERS)
def test_a_viewer_works(lab, code, clicked, shown):
    assert "/notebooks/" in lab.open(LOAD + EXAMPLES + code).url
    output = lab.run(0)
    if clicked:
        output.locator(clicked).locator("visible=true").first.click()
    expect(output.locator(shown).locator("visible=true").first).to_be_visible()
    lab.settle()
    expect(output.locator(".tfx-problem:not(:empty)")).to_have_count(0)
