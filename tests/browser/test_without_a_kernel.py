"""Viewers stay readable after their kernel has stopped."""

import re

import nbformat
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from tests.browser.lab import LOAD

HINT = "run the notebook from its first cell"


@pytest.fixture(autouse=True)
def _new_kernel_afterwards(lab):
    yield
    lab.close()


def test_a_reopened_notebook_shows_the_static_previews(lab):
    page = lab.open(
        f"{LOAD}tx.view(tx.examples.detector)",
        "%tfexplore audit tx.examples.detector_input tx.examples.boxes --runs 5",
        "%tfexplore",
    )
    graph, _, start = (lab.run(index) for index in range(3))
    first = page.locator(".tfx-static-preview img").first.get_attribute("src")
    graph.locator(".box", has_text="Postprocessor").dblclick()
    start.get_by_role("button", name="Before and after").click()
    expect(page.locator(".tfx-static-preview img").first).not_to_have_attribute("src", first)
    expect(page.locator(".tfx-static-preview").last).to_contain_text("detector_folded.log")
    expect(page.locator(".tfx-static-preview:visible")).to_have_count(0)

    lab.command("docmanager:save")
    lab.on_kernel("shutdown")
    page.reload()
    expect(page.locator(".tfx-static-preview:visible")).to_have_count(3)
    expect(page.locator(".tfx-static-preview").first).to_contain_text(HINT)
    expect(page.get_by_text("model not found").first).to_be_attached()
    assert "widget" not in page.locator(".jp-Notebook").inner_text()
    saved = nbformat.read(lab.path, 4)
    assert str(saved.cells[1].outputs).count("widget-view") == 1  # The progress bar is not a widget.
    lab.errors.clear()  # JupyterLab reports the widget models that it cannot find.


def test_the_chosen_chart_filter_and_rows_survive_saving_and_exporting(lab):
    page = lab.open(
        f"{LOAD}tx.view(tx.examples.detector_log)", "%tfexplore diff tx.examples.detector tx.examples.detector_folded"
    )
    timings, _ = lab.run(0), lab.run(1)
    first_chart = page.locator(".tfx-static-preview img").first.get_attribute("src")
    timings.get_by_role("tab", name="Slowest nodes").click()
    timings.get_by_role("searchbox").fill("block_3")
    expect(page.locator(".tfx-static-preview img").first).to_have_attribute("alt", re.compile("Slowest.*block_3"))
    top_row = timings.locator("tbody td").first.inner_text()
    lab.command("docmanager:save")
    page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")
    lab.on_kernel("shutdown")

    def check(previews):
        expect(previews.first.locator("img")).to_be_visible()
        expect(previews.first.locator("img")).not_to_have_attribute("src", first_chart)
        expect(previews.first.locator("tbody td").first).to_have_text(top_row)
        expect(previews.last).to_contain_text("weights differ", use_inner_text=True)

    page.reload()
    check(page.locator(".tfx-static-preview"))
    exported = lab.browser.new_page(java_script_enabled=False, offline=True)
    exported.set_content(HTMLExporter().from_filename(lab.path)[0])
    check(exported.locator(".tfx-static-preview"))
    exported.close()
    lab.errors.clear()  # JupyterLab reports the widget models that it cannot find.


@pytest.mark.parametrize("ending", ["restartKernel", "shutdown"])
def test_a_viewer_says_that_its_kernel_has_stopped(lab, ending):
    cell = lab.open(f"{LOAD}tx.view(tx.examples.regression)").locator(".jp-Cell").first
    expect(lab.run(0).locator(".box").first).to_be_visible()
    lab.on_kernel(ending)
    cell.locator(".box, .tfx-static-preview:visible").first.click()  # An exiting kernel may close its widgets first.
    expect(cell).to_contain_text(HINT, use_inner_text=True)
    expect(cell.locator("[data-busy]")).to_have_count(0)


def test_a_closed_widget_leaves_its_static_preview(lab):
    page = lab.open(f"{LOAD}tx.view(tx.examples.regression)", "import ipywidgets\nipywidgets.Widget.close_all()")
    expect(lab.run(0).locator(".box").first).to_be_visible()
    expect(page.locator(".jp-Cell").first).not_to_contain_text(HINT, use_inner_text=True)
    lab.run(1)
    expect(page.locator(".tfx-static-preview img")).to_be_visible()
    expect(page.locator(".jp-Cell").first).to_contain_text(HINT, use_inner_text=True)
