from playwright.sync_api import expect

from tests.browser.lab import LOAD


def test_from_a_model_and_a_folder_to_the_probe(lab):
    lab.open(LOAD + "%tfexplore tx.examples.shape_classifier tx.examples.shapes")
    output = lab.run(0)
    worst = output.locator(".tfx-prediction").first
    expect(worst).to_contain_text("True class")
    assert worst.locator("img").bounding_box()["width"] > 100

    output.get_by_text("Show this preprocessing as NumPy code").press("Enter")
    expect(output.get_by_text("def preprocess(image):")).to_be_visible()

    output.get_by_label("Class").select_option(label="star")
    expect(worst).to_contain_text("star")
    output.get_by_role("tab", name="Confusion matrix").click()
    expect(output.locator("g.ytick")).to_have_text(["circle", "cross", "square", "star", "triangle"])
    output.get_by_role("tab", name="Gallery").click()
    lab.settle()

    top_class = worst.locator(".tfx-score").first.text_content()
    worst.press("Enter")
    probed = output.locator(".tfx-probe-prediction")
    expect(probed.locator(".tfx-score").first).to_have_text(top_class)
    output.get_by_label("Preprocessing", exact=True).select_option("0..255")
    expect(probed).to_contain_text("The preprocessing is 0..255")
    output.locator(".box", has_text="norm1").click()
    expect(output.locator(".tfx-details img").first).to_be_visible()


def test_long_class_names_are_shown_whole(lab):
    names = "[f'n0{number}630670_a_common_newt_of_northern_Europe' for number in range(5)]"
    lab.open(LOAD + f"tx.view(tx.predict(tx.examples.shape_classifier, tx.examples.cat, classes={names}))")
    name = lab.run(0).locator(".tfx-score span").first
    expect(name).to_contain_text("northern_Europe")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
