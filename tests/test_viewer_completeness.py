"""Viewers give access to all the data, and say so when they omit or change something for display."""

import numpy as np
import tensorflow as tf

import tfexplore as tx
from tests.truth import graph_around
from tfexplore.augment.paths import likeliest_paths
from tfexplore.viewers.timing.comparison import ComparisonViewer


def test_the_image_menu_reaches_every_image(photo):
    stepper = tx.view(tx.examples.detector_input, samples=[tx.Sample(photo, name=f"n{n}") for n in range(650)])
    for _ in range(3):
        index, _ = stepper.panel.samples["choices"][-1]
        stepper.choose_sample(index)
    assert stepper.panel.samples["choices"][-1] == (649, "n649")


def test_records_show_their_class_and_file_names(corpus, ssd_pipeline):
    samples = tx.load_samples(corpus / "graphs/records/raccoon_first6.record")
    stepper = tx.view(ssd_pipeline, samples=samples)
    assert stepper.panel.samples["choices"][0][1].startswith("raccoon-")
    assert stepper.panel.run["steps"][0]["boxes"][0]["label"] == "raccoon"
    assert samples[0].labels.tolist() == [1]


def test_the_gallery_has_the_likeliest_paths():
    def augment(image):
        for chance in (0.1, 0.9, 0.2, 0.8, 0.3, 0.7, 0.15, 0.95):
            image = tf.cond(tf.random.uniform([]) < chance, lambda x=image: tf.reverse(x, [0]), lambda x=image: x)
        return image

    pipeline = tx.load_pipeline(graph_around(augment))
    chances = [chance for chance, _ in likeliest_paths(pipeline.plan.outline, 64)]
    np.testing.assert_allclose(chances, pipeline.paths["probability"].nlargest(64))


def test_a_slider_keeps_the_crop_within_its_constraints(detector_pipeline, photo):
    step = "Crop, covering at least 90% of a box"
    box = np.array([0.4, 0.4, 0.6, 0.6])
    for seed in range(8):
        run = {"image": photo, "boxes": [box], "seed": seed, "force": {step: "yes"}}
        crop = next(each for each in detector_pipeline.run(**run).steps if each.title == step)
        for draws in (dial.pinned(end) for dial in crop.dials for end in (-1e9, 1e9)):
            window = next(each for each in detector_pipeline.run(**run, draws=draws).steps if each.title == step).window
            covered = np.prod(np.minimum(window[2:], box[2:]) - np.maximum(window[:2], box[:2])) / 0.04
            assert covered >= 0.89


def test_opening_a_path_from_the_gallery_resets_the_sliders(detector_pipeline):
    stepper = tx.view(detector_pipeline)
    stepper.force({"Crop anywhere": "yes"})
    stepper.go_to(next(index for index, step in enumerate(stepper.trace.steps) if step.dials))
    picks, image = stepper.trace.picks, stepper.trace.image
    stepper.pin(1, 0)
    assert not np.array_equal(stepper.trace.image, image)
    stepper.take_path(picks)
    assert np.array_equal(stepper.trace.image, image)


def test_the_caption_says_when_normalisation_is_reversed():
    stepper = tx.view(tx.load_pipeline(graph_around(lambda x: tf.image.random_flip_left_right(x) / 127.5 - 1)))
    captions = [step["about"] for step in stepper.panel.run["steps"]]
    assert ("normalis" in captions[0].lower(), "normalis" in captions[-1].lower()) == (False, True)


def test_the_start_page_keeps_two_files_of_one_name():
    page = tx.view()
    for log in (tx.examples.detector_log, tx.examples.detector_folded_log):
        page.upload("run.log", log.read_bytes())
    page.open_chosen()
    assert page.panel.chosen == ["run.log", "run.log (2)"]
    assert isinstance(page.viewer, ComparisonViewer)


def test_every_run_of_an_uploaded_log_can_be_chosen():
    logs = [tx.examples.detector_log, tx.examples.detector_folded_log]
    viewer = tx.view(b"\n".join(log.read_bytes() for log in logs))
    assert len(viewer.panel.choices["runs"]) == 2
    viewer.show_run(0)
    assert viewer.profile.latency_ms == tx.load_profile(logs[0]).latency_ms


def test_a_report_has_every_run_and_their_chart(tmp_path):
    for number in range(47):
        (tmp_path / f"run{number}.log").write_bytes(tx.examples.detector_folded_log.read_bytes())
    html = tx.report(tx.load_profiles(tmp_path), path=tmp_path / "report.html").read_text()
    assert (html.count('left">run'), html.count("<div data-figure")) == (47, 1)
