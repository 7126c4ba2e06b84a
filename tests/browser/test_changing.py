from playwright.sync_api import expect

from tests.browser.lab import LOAD


def test_a_setting_is_edited_in_the_stepper(lab):
    lab.open(LOAD + "%tfexplore augment tx.examples.detector_input")
    output = lab.run(0)
    output.get_by_role("tab", name="Settings").click()
    field = output.get_by_label("probability").first
    for value, result in (("7", "cannot be 7"), ("0.2", "probability: 0.2")):
        field.fill(value)
        field.press("Enter")
        expect(output).to_contain_text(result)
    expect(output.get_by_role("row", name="Flip left-right")).to_contain_text("50%20%")
    expect(output.get_by_role("row", name="Boxes lost")).to_be_visible()
    expect(output.locator(".tfx-settings img")).to_have_count(2)
    expect(field).to_be_focused()


def test_skew_and_verify(lab):
    lab.open(
        LOAD + "def serve(image): return image[::2, ::2, ::-1]\n%tfexplore skew tx.examples.imagenet_input serve",
        "%tfexplore verify tx.examples.classifier_float tx.examples.classifier_int8",
    )
    expect(lab.run(0).locator("tr.tfx-warning", has_text="BGR")).to_be_visible()
    output = lab.run(1)
    output.get_by_label("Table").select_option("layers")
    output.get_by_role("cell", name="classifier/stem/mul").first.click()
    expect(output.get_by_role("heading", name="classifier/stem/mul")).to_be_visible()


def test_the_best_variant_is_saved_and_its_layers_are_ranked(lab):
    page = lab.open(
        LOAD + "model, shapes = tx.examples.shape_classifier, tx.examples.shapes\n"
        "result = tx.speed_up(model, shapes, max_drop=0.05, goal='size', variants=['int8'])\ntx.view(result)",
        "tx.view(tx.verify(model, result['int8'], shapes))",
    )
    with page.expect_download() as download:
        lab.run(0).get_by_role("button", name="Save int8").click()
    assert download.value.path().read_bytes()[4:8] == b"TFL3"
    output = lab.run(1)
    output.get_by_label("Table").select_option("sensitivity")
    expect(output.get_by_role("button", name="Share of the harm")).to_be_visible()
