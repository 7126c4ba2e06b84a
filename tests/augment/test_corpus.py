"""Tests that real pipelines are found without hints, and that they agree with a Session or with Keras."""

import io

import keras
import numpy as np
import pytest
from PIL import Image

import tfexplore as tx
from tests.truth import function_as_graph_def, graph_def_of, session_for

# For each file: the function that contains the pipeline, the input, the output, and the number of paths.
SESSION_CHECKED = {
    "slim_inception_mobilenet_v2.meta": (None, "case/cond/Merge", "distort_image/Mul", 2),
    "cifar10_queue_2017.pbtxt": (None, "transpose", "Div", 2),
    "cifar10_events": (None, "data_augmentation/transpose", "data_augmentation/per_image_standardization", 2),
    "carc34_brightness_contrast.pbtxt": (None, "DecodeJpeg", "div", 1),
    "cifar10_tfdata.meta": (
        "tf_data_structured_function_wrapper_dlzs3aEbwmo",
        "Reshape",
        "per_image_standardization_0",
        2,
    ),
    "pixel_link_ssd_preprocessing.pbtxt": (None, "input_image", "ssd_preprocessing_train/sub", 80),
}


def only_pipeline(corpus, name):
    [pipeline] = tx.find_pipelines(corpus / "graphs/augment" / name)
    return pipeline


@pytest.mark.parametrize("name", SESSION_CHECKED)
def test_every_path_equals_a_session(corpus, photo, name):
    function, entry, output, paths = SESSION_CHECKED[name]
    pipeline = only_pipeline(corpus, name)
    assert len(pipeline.paths) == paths
    graph_def = function_as_graph_def(pipeline.graph, function) if function else graph_def_of(pipeline.graph)
    session = session_for(graph_def, [output])
    boxes = np.array([[0.1, 0.1, 0.6, 0.7]], np.float32)
    for choices in pipeline.paths["choices"]:
        if choices.get("Rotate") == "yes":
            with pytest.raises(tx.TfExploreError, match="random_rotate90/PyFunc"):
                pipeline.run(photo, boxes, force=choices | {"Has boxes": "yes"})
            continue
        trace = pipeline.run(photo, boxes, force=choices)
        feeds = {f"{entry}:0": trace.steps[0].image} | trace.draws
        feeds |= {"icdar2015_data_provider/transpose:0": boxes} if pipeline.plan.boxes else {}
        np.testing.assert_array_equal(trace.image, session.run(f"{output}:0", feeds), strict=True)


def test_boxes_follow_a_crop_to_its_end(corpus, photo):
    trace = only_pipeline(corpus, "pixel_link_ssd_preprocessing.pbtxt").run(
        photo, [[0.4, 0.4, 0.6, 0.6]], force={"Rotate": "no"}
    )
    top, left, bottom, right = next(step.window for step in trace.steps if step.window)
    expected = (np.array([0.4, 0.4, 0.6, 0.6]) - [top, left] * 2) / ([bottom - top, right - left] * 2)
    np.testing.assert_allclose(trace.boxes, [expected], atol=1e-5)


def test_a_flip_inside_map_fn_is_listed_once_and_equals_a_session(corpus, photo):
    pipeline = only_pipeline(corpus, "contrib_rotate_flip.pbtxt")
    session = session_for(graph_def_of(pipeline.graph), ["train_input/Mul_8"])
    Image.fromarray(photo).save(encoded := io.BytesIO(), "PNG")
    feeds = {"train_input/ParseExample_8/ParseExample:1": [encoded.getvalue()]}
    theirs = {session.run("train_input/Mul_8:0", feeds).tobytes() for _ in range(40)}
    assert {pipeline.run(photo, force=choices).image.tobytes() for choices in pipeline.paths["choices"]} == theirs


def test_the_contrib_op_is_named(corpus, photo):
    file = corpus / "graphs/augment/contrib_rotate_flip.pbtxt"
    with pytest.raises(tx.TfExploreError, match="ImageProjectiveTransform is unknown"):
        tx.load_pipeline(file, output="train_input/Mul_16").run(photo)


def test_an_image_and_its_mask_turn_together_as_in_a_session(corpus, photo):
    pipeline = only_pipeline(corpus, "estimator_bee_segmentation.meta")
    assert [len(options) for options in pipeline.decisions["options"]] == [2, 4]
    session = session_for(function_as_graph_def(pipeline.graph, "Dataset_map_<class 'functools.partial'>_61"))
    for choices in pipeline.paths["choices"]:
        trace = pipeline.run(photo, masks=photo[..., 0] > 150, force=choices)
        feeds = {"arg0:0": trace.steps[1].image[None, ..., None], "arg1:0": trace.steps[0].masks[..., None]}
        feeds |= {name.removeprefix("MapDataset/"): value for name, value in trace.draws.items()}
        image, masks = session.run(["rot90/cond/Merge:0", "rot90_1/cond/Merge:0"], feeds)
        np.testing.assert_array_equal(trace.image, image[0])
        np.testing.assert_array_equal(trace.masks, masks[..., 0])


@pytest.mark.parametrize(
    ("name", "paths"), [("keras_tf215_rice", 4), ("keras_if_potato", 4), ("keras_while_crop_disease", 1)]
)
def test_saved_models_agree_with_keras(corpus, photo, name, paths):
    pipeline = only_pipeline(corpus, name)
    assert len(pipeline.paths) == paths
    assert pipeline.serving is None
    for choices in pipeline.paths["choices"]:
        trace = pipeline.run(photo, force=choices, seed=2)
        image = trace.steps[0].image / np.float32(255)
        titles = [step.title for step in trace.steps]
        image = image[:: -1 if "Flip up-down" in titles else 1, :: -1 if "Flip left-right" in titles else 1]
        dial = trace.steps[-1].dials[0]
        turn = 0.4 * (dial.value - dial.low) / (dial.high - dial.low) - 0.2  # all three have RandomRotation(0.2)
        np.testing.assert_allclose(trace.image, keras.layers.RandomRotation((turn, turn))(image), atol=2e-3)


def test_the_imagenet_stages(corpus):
    stages = (
        tx.load_pipeline(corpus / "core/imagenet_pipeline.pbtxt").stages.drop_duplicates("stage").set_index("stage")
    )
    assert list(stages.index) == ["files", "shuffle", "repeat", "interleave", "map", "prefetch", "batch", "filter"]
    assert stages["settings"]["batch"] == {"batch_size": 64}
