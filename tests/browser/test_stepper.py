"""The stepper shows the run that it claims to show."""

from PIL import Image
from playwright.sync_api import expect

import tfexplore as tx
from tests.browser.lab import LOAD

BOXES = "[[0.05, 0.05, 0.2, 0.2], [0.7, 0.7, 0.95, 0.95]]"


def test_a_lost_box_of_a_large_photograph_is_lost_in_the_stepper_too(lab):
    Image.open(tx.examples.cat).resize((2400, 1600)).save(lab.folder / "large.jpg")
    lab.open(f"{LOAD}tx.view(tx.load_pipeline(tx.examples.detector_input).audit(tx.Sample('large.jpg', {BOXES}), 12))")
    audit = lab.run(0)
    for row in range(3):
        cells = audit.locator("tbody tr").nth(row).locator("td")
        cells.first.click()
        lab.settle()
        left, height, width = (cells.nth(column).inner_text() for column in (4, 5, 6))
        expect(audit.locator(".tfx-after figcaption")).to_contain_text(f"{height}×{width}×3")
        expect(audit.locator(".tfx-after .tfx-box")).to_have_count(int(left))


def test_an_unreadable_image_empties_every_tab(lab):
    lab.open(f"{LOAD}tx.view(tx.examples.detector_input, samples=[tx.examples.cat, tx.Sample(b'no', name='bad')])")
    stepper = lab.run(0)
    stepper.get_by_role("tab", name="Settings").click()
    expect(stepper.locator(".tfx-settings img")).to_be_visible()
    stepper.get_by_label("Image").select_option(label="bad")
    for tab in ("Settings", "All paths", "Steps"):
        stepper.get_by_role("tab", name=tab).click()
        lab.settle()
        expect(stepper.get_by_role("alert")).not_to_be_empty()
        expect(stepper.locator("img:visible, .tfx-working:visible")).to_have_count(0)
    stepper.get_by_role("tab", name="All paths").click()
    stepper.get_by_label("Image").select_option(index=0)
    expect(stepper.locator(".tfx-card").first).to_be_visible()


def test_a_result_does_not_submit_a_half_typed_setting(lab):
    page = lab.open(f"{LOAD}stepper = tx.view(tx.examples.detector_input, samples=tx.examples.boxes)\nstepper")
    stepper = lab.run(0)
    stepper.get_by_role("tab", name="Settings").click()
    first, second = (stepper.get_by_label("probability").nth(index) for index in (0, 1))
    first.fill("0")
    second.fill("0.")  # Leaving the first field submits it.
    expect(stepper.get_by_role("status")).to_be_visible()
    expect(stepper).to_contain_text("300 runs on 4 images")
    page.keyboard.type("25")
    expect(second).to_have_value("0.25")
    expect(stepper.locator("label.edited")).to_have_count(1)
    stepper.get_by_role("tab", name="Steps").click()
    expect(stepper.locator(".tfx-edited")).to_be_visible()
    expect(stepper.locator("label.edited")).to_have_count(2)
    stepper.get_by_role("button", name="Undo all changes").click()
    expect(stepper.locator(".tfx-edited")).to_be_hidden()


def test_a_mask_has_a_legend(lab):
    lab.open(
        f"{LOAD}import tensorflow as tf\n"
        "signature = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, None, 1], tf.uint8)\n"
        "data = tf.data.Dataset.from_generator(list, output_signature=signature)\n"
        "data = data.map(lambda image, mask: (tf.image.random_flip_left_right(image), mask))\n"
        "%tfexplore augment data"
    )
    stepper = lab.run(0)
    stepper.get_by_role("button", name="mask-adrift").click()
    expect(stepper.locator(".tfx-legend")).to_have_text("mask value 7")


def test_the_diagram_is_shown_before_the_first_run_has_finished(lab):
    waiting = (
        "import os, time\nfrom tfexplore.viewers.augment import stepper\nattempt = stepper.attempt\n"
        "def wait(*arguments):\n    stepper.attempt = attempt\n    while not os.path.exists('go'): time.sleep(0.05)\n"
        "    return attempt(*arguments)\nstepper.attempt = wait\n"
    )
    page = lab.open(f"{LOAD}{waiting}%tfexplore augment tx.examples.detector_input")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    try:
        expect(page.get_by_text("Starting TensorFlow")).to_be_visible()
        expect(page.locator(".tfx-diagram")).to_contain_text("Flip left-right")
        expect(page.get_by_text("found no problems")).to_be_hidden()
    finally:
        (lab.folder / "go").touch()
    expect(page.locator(".tfx-static-preview")).to_be_attached()
    expect(page.locator(".tfx-after img")).to_have_count(1)
