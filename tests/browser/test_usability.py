"""Viewers keep the keyboard focus and the user's position, and show what went wrong."""

from playwright.sync_api import expect

import tfexplore as tx
from tests.browser.lab import LOAD

STEPPER = f"{LOAD}viewer = tx.view(tx.examples.detector_input, tx.examples.boxes)\nviewer"


def test_key_presses_stay_in_the_viewer(lab):
    page = lab.open(STEPPER, "%tfexplore tx.examples.detector_log", "print(viewer.seed)")
    stepper = lab.run(0)
    stepper.get_by_label("Image").press("m")
    expect(page.locator(".jp-MarkdownCell")).to_have_count(0)

    seed = stepper.get_by_label("Seed")
    seed.fill("123456789012345678901")
    seed.press("Enter")
    lab.settle()
    assert seed.evaluate("field => field.scrollWidth <= field.clientWidth")
    expect(seed).to_be_focused()
    stepper.get_by_role("button", name="Force Crop anywhere: yes").click()
    slider = stepper.locator("input[type=range]:enabled").first
    lab.settle()
    before = slider.input_value()
    slider.press("ArrowLeft" if before != slider.get_attribute("min") else "ArrowRight")
    expect(stepper.locator(".tfx-dial").first).to_contain_text("pinned")
    assert slider.input_value() != before
    expect(slider).to_be_focused()

    timings = lab.run(1)
    timings.get_by_role("button", name="Next page").press("Enter")
    expect(timings.locator(".tfx-pager")).to_contain_text("13–24")
    page.keyboard.press("Enter")
    expect(timings.locator(".tfx-pager")).to_contain_text("25–36")
    expect(lab.run(2)).to_contain_text("123456789012345678901")


def test_no_chart_offers_to_upload_itself(lab):
    lab.open(f"{LOAD}%tfexplore tx.examples.detector_log", "tx.load_profile(tx.examples.detector_log).chart()")
    report = lab.browser.new_page()
    report.goto(tx.report(tx.examples.detector_log, path=lab.folder / "charts.html").as_uri())
    for holder in (lab.run(0), lab.run(1), report):
        expect(holder.locator(".modebar-btn").first).to_be_attached()
        expect(holder.locator(".modebar-btn[data-title*='Share']")).to_have_count(0)
    report.close()


def test_the_current_step_is_kept_and_the_inspector_scrolls_to_the_top(lab):
    lab.open(STEPPER, "tx.view(tx.examples.detector)")
    stepper = lab.run(0)
    stepper.get_by_role("button", name="Convert to float32").last.click()
    stepper.get_by_role("button", name="Re-roll").click()
    expect(stepper.get_by_label("Seed")).not_to_have_value("0")
    expect(stepper.locator(".tfx-after header")).to_contain_text("Convert to float32")

    graph = lab.run(1)
    for name in ("block_3/pointwise/weights", "block_2/pointwise/Conv2D"):
        graph.locator(".tfx-details").evaluate("details => { details.style.height = '90px'; details.scrollTop = 60 }")
        graph.get_by_role("searchbox").fill(name)
        graph.get_by_role("searchbox").press("Enter")
        expect(graph.locator(".tfx-details h3")).to_contain_text(name)
        assert graph.locator(".tfx-details").evaluate("details => details.scrollTop") == 0


def test_an_unreadable_image_is_not_shown_and_its_failed_run_scrolls_into_view(lab):
    (lab.folder / "broken.jpg").write_bytes(tx.examples.cat.read_bytes()[:900])
    samples = "[tx.examples.cat, 'broken.jpg']"
    lab.open(
        f"{LOAD}tx.view(tx.examples.detector_input, samples={samples})",
        f"tx.view(tx.load_pipeline(tx.examples.detector_input).audit({samples}, runs=12))",
        height=700,
    )
    stepper = lab.run(0)
    stepper.get_by_label("Image").select_option("broken.jpg")
    expect(stepper.get_by_role("alert")).to_contain_text("broken.jpg")
    expect(stepper.locator("img")).to_have_count(0)
    audit = lab.run(1)
    audit.locator("tbody tr").first.press("Enter")
    expect(audit.locator(".tfx-stepper [role=alert]")).to_be_in_viewport()


def test_chart_labels_do_not_overlap_the_node_names(lab):
    lab.open(f"{LOAD}%tfexplore compare tx.examples.detector_log tx.examples.detector_folded_log")
    comparison = lab.run(0)
    comparison.get_by_role("tab", name="Regressions and gains").click()
    expect(comparison.locator(".textpoint").first).to_be_visible()
    names, labels = (
        [each.bounding_box() for each in comparison.locator(kind).all()] for kind in (".ytick", ".textpoint")
    )
    assert max(name["x"] + name["width"] for name in names) < min(label["x"] for label in labels)


def test_the_probe_takes_other_inputs_and_shapes_are_inferred(lab, corpus):
    lab.open(f"{LOAD}viewer = tx.view('{corpus}/graphs/frozen/mtcnn.pb')\nviewer.selection = 'box'\nviewer")
    graph = lab.run(0)
    graph.get_by_label("Probe").select_option(label="Probe: astronaut.jpg")
    expect(graph.locator(".tfx-details")).to_contain_text("min_size")
    graph.get_by_role("button", name="Inputs").click()
    for name, value in {"min_size": "40", "factor": "0.7", "thresholds": "[0.6, 0.7, 0.7]"}.items():
        graph.get_by_label(f"Value of {name}").fill(value)
    lab.page.keyboard.press("Enter")
    expect(graph.locator(".tfx-details")).to_contain_text("Output for this image1×4 float32")
    graph.get_by_label("Shape of input").fill("240 x 320 x 3")
    lab.page.keyboard.press("Enter")
    expect(graph.locator(".link text", has_text="1×240×320×3").first).to_be_attached()
