from playwright.sync_api import expect

from tests.browser.lab import LOAD

FAULTY = """
import tensorflow as tf
signature = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, 4])
data = tf.data.Dataset.from_generator(list, output_signature=signature)
data = data.map(lambda image, boxes: (tf.image.random_flip_left_right(image), boxes))
"""


def test_a_finding_opens_the_run_that_shows_it(lab):
    page = lab.open(f"{LOAD}{FAULTY}%tfexplore augment data", "%tfexplore check data")
    stepper = lab.run(0)
    stepper.get_by_role("button", name="boxes-adrift").focus()
    page.keyboard.press("Enter")
    expect(stepper.locator("select option:checked").first).to_have_text("test image")
    expect(stepper.locator(".tfx-after")).to_contain_text("Flip left-right")
    expect(lab.run(1)).to_contain_text("the new xmin is 1 - xmax")
