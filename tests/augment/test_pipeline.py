import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import graph_around, graph_def_of

BOXES = [[0.0, 0.0, 0.2, 0.2], [0.4, 0.4, 0.6, 0.6], [0.8, 0.7, 1.0, 0.9]]
HALF = "Crop, covering at least 50% of a box"


@pytest.mark.parametrize("which", ["detector_pipeline", "ssd_pipeline"])
def test_nine_decisions_and_28_exact_paths(request, which):
    pipeline = request.getfixturevalue(which)
    assert list(pipeline.decisions["kind"]) == ["chance"] * 9
    assert pipeline.decisions["parent"].notna().sum() == 7
    assert {"Flip left-right", HALF} <= set(pipeline.decisions["name"])
    assert sorted(pipeline.paths["probability"]) == pytest.approx([0.15 / 14] * 14 + [0.85 / 14] * 14, abs=1e-12)


def test_imagenet_has_two_data_decisions(corpus):
    pipeline = tx.load_pipeline(corpus / "core/imagenet_pipeline.pbtxt")
    assert list(pipeline.decisions["kind"]) == ["data", "data", "chance"]
    assert len(pipeline.paths) == 6
    assert pipeline.paths["probability"].isna().all()


def test_discovery_ignores_names():
    graph_def = graph_def_of(tx.load_graph(tx.examples.detector_input))
    names = {node.name: f"n{index}" for index, node in enumerate(reversed(graph_def.node))}
    for node in graph_def.node:
        node.name = names[node.name]
        for index, source in enumerate(node.input):
            name = source.lstrip("^").partition(":")[0]
            node.input[index] = source.replace(name, names[name], 1)
    graph_def.node.reverse()
    pipeline = tx.load_pipeline(graph_def)
    assert len(pipeline.paths) == 28
    assert HALF in set(pipeline.decisions["name"])


def test_ids_survive_a_changed_setting(detector_pipeline, photo):
    graph_def = graph_def_of(detector_pipeline.graph)
    searches = [node for node in graph_def.node if node.op == "SampleDistortedBoundingBoxV2"]
    for node in graph_def.node:
        if node.name in {search.input[2] for search in searches} and node.attr["value"].tensor.float_val == [0.5]:
            node.attr["value"].tensor.float_val[0] = 0.6
    edited = tx.load_pipeline(graph_def)
    before, after = (pipeline.decisions.set_index("id")["name"] for pipeline in (detector_pipeline, edited))
    assert before.index.is_unique
    assert before.index.equals(after.index)
    [changed] = before.index[before != after]
    assert (before[changed], after[changed]) == (HALF, "Crop, covering at least 60% of a box")
    by_title = detector_pipeline.run(photo, BOXES, seed=1, force={HALF: "yes"})
    by_id = edited.run(photo, BOXES, seed=1, force={changed: 0})
    assert [step.id for step in by_id.steps] == [step.id for step in by_title.steps]
    assert by_id.steps[-1].title == after[changed]


def test_a_seed_gives_the_same_run_in_a_new_process(detector_pipeline):
    script = "import tfexplore as tx; t = tx.load_pipeline(tx.examples.detector_input).run(tx.examples.cat, seed=7)"
    printed = subprocess.check_output([sys.executable, "-c", f"{script}; print(t.draws, t.image.sum())"], text=True)
    trace = detector_pipeline.run(tx.examples.cat, seed=7)
    assert printed == f"{trace.draws} {trace.image.sum()!s}\n"


def test_reading_the_steps_of_one_run_does_not_change_the_next_run():
    pipeline = tx.load_pipeline(tx.examples.detector_input)
    first = pipeline.run(tx.examples.cat, seed=7)
    images = [step.image for step in first.steps]
    second = pipeline.run(tx.examples.cat, seed=7)
    np.testing.assert_equal(second.draws, first.draws)
    np.testing.assert_equal([step.image for step in second.steps], images)


def test_draws_replay_a_forced_run(photo):
    pipeline = tx.load_pipeline(tx.examples.imagenet_input)
    for choices in pipeline.paths["choices"]:
        trace = pipeline.run(photo, force=choices)
        again = pipeline.run(photo, draws=trace.draws)
        assert trace.choices == again.choices == choices
        np.testing.assert_array_equal(trace.image, again.image)


def test_forcing_one_decision_does_not_change_other_random_values(detector_pipeline, photo):
    runs = [detector_pipeline.run(photo, seed=3, force={"Flip left-right": flip}) for flip in (True, False)]
    assert [key for key in runs[0].draws if np.any(runs[0].draws[key] != runs[1].draws[key])] == [
        "flip/draw/RandomUniform:0"
    ]


def test_the_crop_window_and_the_kept_labels_are_correct(detector_pipeline, photo):
    labels = ["a", "b", "c"]
    losses = 0
    for seed in range(12):
        trace = detector_pipeline.run(photo, BOXES, labels, seed=seed, force={HALF: "yes"})
        before, crop = trace.steps[-2:]
        top, left, bottom, right = np.rint(np.multiply(crop.window, photo.shape[:2] * 2)).astype(int)
        np.testing.assert_array_equal(crop.image, before.image[top:bottom, left:right])
        overlap = np.minimum(before.boxes[:, 2:], crop.window[2:]) - np.maximum(before.boxes[:, :2], crop.window[:2])
        shown = overlap.clip(0).prod(axis=1) / 0.04
        assert trace.labels.tolist() == [label for label, share in zip(labels, shown, strict=True) if share >= 0.5]
        losses += len(trace.boxes) < 3
    assert losses


def test_a_normalised_image_is_shown_in_its_true_colours(photo):
    def augment(image):
        blue, green, red = tf.split(image[..., ::-1], 3, axis=2)
        return tf.image.random_flip_left_right(tf.concat([blue - 104, green - 117, red - 124], 2) / 58)

    trace = tx.load_pipeline(graph_around(augment)).run(photo, force={"Flip left-right": "yes"})
    assert trace.image.min() < 0
    np.testing.assert_allclose(trace.steps[-1].picture, photo[:, ::-1], atol=1)


def test_named_tensors_override_discovery(photo):
    pipeline = tx.load_pipeline(tx.examples.detector_input, output="flip/cond/Merge")
    assert list(pipeline.decisions["name"]) == ["Flip left-right"]
    np.testing.assert_array_equal(pipeline.run(photo, force={"Flip left-right": "yes"}).image, photo[:, ::-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"force": {"Flip": "yes"}}, "Flip left-right"),
        ({"force": {"Flip left-right": "maybe"}}, "'yes', 'no'"),
        ({"force": {HALF: "yes", "Crop anywhere": "yes"}}, "never reached"),
        ({"draws": {"flip/draw": 0.1}}, "flip/draw/RandomUniform:0"),
        ({"boxes": [[10, 20, 50, 60]]}, "in pixels"),
        ({"boxes": [[0.5, 0.1, 0.2, 0.3]]}, "inverted"),
        ({"boxes": [[0.1, 0.2, 0.3]]}, "shape 1×3"),
        ({"boxes": BOXES, "labels": [1]}, "3 boxes but 1 label"),
        ({"seed": "lucky"}, "whole number"),
    ],
)
def test_the_error_for_a_bad_argument_names_the_problem(detector_pipeline, photo, arguments, message):
    with pytest.raises(tx.TfExploreError, match=message):
        detector_pipeline.run(photo, **arguments)
