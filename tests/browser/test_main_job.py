from playwright.sync_api import expect

import tfexplore as tx
from tests.browser.lab import LOAD

HALF = "Crop, covering at least 50% of a box"


def test_the_whole_job_on_the_core_files(lab, corpus):
    lab.open(
        f"{LOAD}graph = tx.load_graph({str(corpus / 'core/ssd_train.pbtxt')!r})\n%tfexplore graph graph",
        "%tfexplore augment graph",
        f'%tfexplore "{corpus}/core/ssd_benchmark.log"',
    )
    graph = lab.run(0)
    graph.locator(".box", has_text="BoxPredictor").dblclick()
    expect(graph.locator(".box", has_text="BoxPredictor_5")).to_be_visible()

    stepper = lab.run(1)
    picture = stepper.locator(".tfx-after img")
    before = picture.get_attribute("src")
    stepper.get_by_role("button", name=f"Force {HALF}: yes").click()
    expect(stepper.locator(".tfx-after header")).to_contain_text(HALF)
    expect(stepper.locator(".tfx-window")).to_be_visible()
    assert picture.get_attribute("src") != before

    timings = lab.run(2)
    expect(timings.locator(".tfx-figure").first).to_contain_text("146.4 ms")
    expect(timings.locator(".ytick").first).to_have_text("Conv2D")
    assert timings.locator(".svg-container").bounding_box()["height"] > 300
    timings.get_by_role("tab", name="Scopes").click()
    expect(timings.locator(".iciclelayer")).to_contain_text("FeatureExtractor")


def test_stepping_uploading_and_the_gallery(lab):
    lab.open(f"{LOAD}%tfexplore augment tx.examples.detector_input")
    stepper = lab.run(0)
    stepper.get_by_role("button", name="Input", exact=True).first.click()
    stepper.get_by_role("button", name="Next step").click()
    expect(stepper.locator(".tfx-after header")).to_contain_text("Convert to float32")

    stepper.locator("input[type=file]").set_input_files(tx.examples.rocket)
    expect(stepper.get_by_label("Image").locator("option")).to_have_count(5)
    stepper.get_by_role("tab", name="All paths").click()
    expect(stepper.locator(".tfx-card")).to_have_count(28)
    stepper.locator(".tfx-card").last.click()
    expect(stepper.locator(".tfx-after figcaption")).to_contain_text("427×640×3")

    stepper.locator("input[type=file]").set_input_files(tx.examples.detector_log)
    expect(stepper.get_by_role("alert")).to_contain_text("detector.log is not an image")


def test_the_table_filters_and_sorts(lab):
    lab.open(f"{LOAD}%tfexplore tx.examples.detector_log")
    timings = lab.run(0)
    timings.get_by_role("searchbox").fill("block_1/*Relu6")
    expect(timings.locator("tbody tr")).to_have_count(2)
    timings.get_by_role("button", name="Node", exact=True).click()
    expect(timings.locator("tbody td").first).to_have_text("FeatureExtractor/block_1/depthwise/Relu6")
    expect(timings.locator(".ytick")).to_have_text(["Relu6"])
