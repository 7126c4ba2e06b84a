from playwright.sync_api import expect

from tests.browser.lab import LOAD


def test_a_bad_run_opens_in_the_stepper_and_a_slider_pins_its_crop(lab):
    lab.open(f"{LOAD}%tfexplore audit tx.examples.detector_input tx.examples.boxes --runs 25")
    audit = lab.run(0)
    expect(audit.locator(".tfx-finding").first).to_contain_text("of boxes")
    audit.locator("tbody tr").first.click()
    expect(audit.locator(".tfx-box.dropped").first).to_be_visible()

    audit.get_by_role("slider", name="left").fill("0")
    expect(audit.get_by_role("button", name="Reset to random")).to_be_visible()
    expect(audit.locator(".tfx-window")).to_have_css("left", "0px")
