import shutil

import pytest
from playwright.sync_api import expect

import tfexplore as tx
from tests.browser.lab import LOAD
from tests.keras_models import save_retrained_pair

WEIGHTS = "FeatureExtractor/block_3/pointwise/weights"


def test_open_search_inspect_trace_probe_and_export(lab):
    lab.open(f"{LOAD}viewer = tx.view(tx.examples.detector)\nviewer", "print(viewer.selection)")
    graph = lab.run(0)
    graph.locator(".box", has_text="Postprocessor").click()
    lab.settle()
    lab.page.keyboard.press("Enter")
    expect(graph.locator(".frame-title")).to_contain_text("Postprocessor")

    graph.get_by_role("searchbox").fill("block_3/point*/weights")
    graph.locator(".tfx-hits .tfx-link", has_text=WEIGHTS).click()
    expect(graph.locator(".tfx-histogram")).to_be_visible()
    expect(graph.locator(".tfx-crumbs")).to_contain_text("block_3")
    graph.locator(".tfx-details .tfx-link", has_text="Conv2D").click()
    graph.get_by_role("button", name="Trace downstream").click()
    expect(graph.locator(".box.dim", has_text="Preprocessor")).to_have_count(1)
    expect(graph.locator(".box.dim", has_text="BoxPredictor_0")).to_have_count(0)

    graph.get_by_label("Probe").select_option(label="Probe: cat.jpg")
    expect(graph.get_by_alt_text("Channel maps")).to_be_visible()
    with lab.page.expect_download() as download:
        graph.get_by_role("button", name="Export SVG").click()
    assert download.value.path().read_text().startswith("<svg")
    expect(lab.run(1)).to_contain_text("FeatureExtractor/block_3/pointwise/Conv2D")


def test_diff_and_compare(lab):
    lab.open(
        f"{LOAD}%tfexplore diff tx.examples.detector tx.examples.detector_folded",
        "%tfexplore compare tx.examples.detector_log tx.examples.detector_folded_log",
    )
    diff = lab.run(0)
    expect(diff.locator(".box", has_text="FeatureExtractor")).to_contain_text("+46 −92 ~46")
    diff.locator(".box", has_text="FeatureExtractor").click()
    expect(diff.locator(".tfx-details")).to_contain_text("Changes (184)")
    diff.locator(".tfx-hits .tfx-link").first.click()
    expect(diff.locator(".tfx-details")).to_contain_text("weights differ")
    expect(lab.run(1).locator(".ytick").first).to_have_text("Op time before")


def test_one_selection_across_the_tabs(lab):
    slowest = tx.load_profile(tx.examples.detector_log).ops.nlargest(1, "time_ms")["name"].item()
    lab.open(f"{LOAD}%tfexplore")
    page = lab.run(0)
    page.locator("input[type=file]").set_input_files([tx.examples.detector, tx.examples.detector_log])
    expect(page.get_by_title("Remove")).to_have_count(2)
    page.get_by_role("button", name="Open", exact=True).click()
    page.get_by_role("tab", name="Timings").click()
    page.get_by_role("tab", name="Slowest nodes").click()
    expect(page.locator(".x2title")).to_be_visible()
    lab.settle()
    page.locator(".barlayer .point").first.hover(force=True)
    page.locator(".barlayer .point").first.click(force=True, delay=100)
    expect(page.locator("tbody tr")).to_have_count(1)

    page.get_by_role("tab", name="Graph").click()
    expect(page.locator(".tfx-details h3")).to_have_text(slowest)
    link = page.locator(".tfx-details .tfx-link span").first
    neighbour = link.inner_text()
    link.click()
    page.get_by_role("tab", name="Timings").click()
    expect(page.locator("tbody td").first).to_have_text(neighbour)


def test_the_selection_follows_between_the_graph_and_its_augmentation(lab):
    lab.open(f"{LOAD}%tfexplore tx.examples.detector_input tx.examples.detector_log")
    page = lab.run(0)
    page.get_by_role("searchbox").fill("ReverseV2")
    page.get_by_role("searchbox").press("Enter")
    expect(page.locator(".tfx-details h3")).to_contain_text("ReverseV2")
    page.get_by_role("tab", name="Augmentation").click()
    expect(page.locator(".tfx-after header")).to_contain_text("Flip left-right")

    page.get_by_role("button", name="Crop anywhere", exact=True).first.click()
    expect(page.locator(".tfx-after header")).to_contain_text("Crop anywhere")
    page.get_by_role("tab", name="Graph").click()
    expect(page.locator(".tfx-details h3")).to_contain_text("Slice")


@pytest.mark.parametrize("suffix", [".keras", ""], ids=["Keras", "SavedModel"])
def test_a_changed_weight_is_shown_on_its_layer(lab, tmp_path, suffix):
    before, after = save_retrained_pair(tmp_path, suffix)
    lab.open(f"{LOAD}%tfexplore diff {before} {after}")
    diff = lab.run(0)
    diff.locator(".tfx-hits .tfx-link", has_text="logits/kernel").click()
    expect(diff.locator(".box.picked")).to_contain_text("~1")
    expect(diff.locator(".tfx-value")).to_have_count(2)
    diff.get_by_role("searchbox").fill("stem")
    expect(diff.locator(".tfx-hits .tfx-link").first).to_contain_text("layer")
    diff.locator(".tfx-hits .tfx-link").first.click()
    expect(diff.locator(".tfx-details")).to_contain_text("stem/bias")
    expect(diff.locator(".tfx-crumbs")).not_to_contain_text("__inference")


def test_a_viewer_waits_for_state_that_arrives_late(lab):
    lab.open(
        f"{LOAD}viewer = tx.view(tx.examples.detector)\n"
        "state = {piece: getattr(viewer.panel, piece) for piece in viewer.pieces}\n"
        "viewer.publish(**dict.fromkeys(state))\nviewer.panel",
        "viewer.publish(**state)",
    )
    graph = lab.run(0)
    expect(graph.locator(".tfx-panel")).to_be_attached()
    lab.run(1)
    expect(graph.locator(".box").first).to_be_visible()


def test_files_are_named_on_their_tabs_and_a_guessed_order_says_so(lab):
    shutil.copy(tx.examples.detector_log, lab.folder / "run_before.log")
    shutil.copy(tx.examples.detector_folded_log, lab.folder / "run_after.log")
    lab.open(f"{LOAD}%tfexplore run_*.log", "%tfexplore tx.examples.detector tx.examples.detector_folded run_*.log")
    expect(lab.run(0)).to_contain_text("guess")
    expect(lab.run(1).get_by_role("tab", name="run_after.log")).to_be_visible()
