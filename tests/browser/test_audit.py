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


def test_a_harmful_step_opens_with_the_prediction_under_each_step(lab):
    lab.open(
        f"{LOAD}import tensorflow as tf\n"
        "data = tf.data.Dataset.from_tensors(tf.zeros([64, 64, 3], tf.uint8))\n"
        "data = data.map(lambda image: tf.image.random_crop(image, [12, 12, 3]))\n"
        "%tfexplore audit data tx.examples.shapes --runs 1 --model tx.examples.shape_classifier"
    )
    audit = lab.run(0)
    expect(audit.locator(".js-plotly-plot")).to_contain_text("No augmentation")
    audit.locator(".tfx-finding", has_text="top-1 accuracy").click()
    expect(audit.locator(".tfx-top-class").first).to_contain_text("✓")
    expect(audit.locator(".tfx-top-class").last).to_contain_text("✕")
    audit.get_by_role("button", name="Predictions").click()
    expect(audit.locator(".tfx-top-class")).to_have_count(0)
