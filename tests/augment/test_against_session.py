"""With the same random values, every path must return exactly what a TensorFlow Session returns."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfexplore as tx
from tests.truth import function_as_graph_def, graph_def_of, session_for

BOXES = np.array([[0.1, 0.3, 0.4, 0.6], [0.7, 0.05, 0.95, 0.2], [0.0, 0.0, 1.0, 1.0]], np.float32)
LABELS = np.array([7, 8, 9])


def check_every_detector_path(pipeline, photo, inputs, outputs):
    session = session_for(graph_def_of(pipeline.graph), outputs)
    for seed, choices in enumerate(pipeline.paths["choices"]):
        trace = pipeline.run(photo, BOXES, LABELS, seed=seed, force=choices)
        assert trace.choices == choices
        expected = session.run(outputs, dict(zip(inputs, (photo, BOXES, LABELS), strict=True)) | trace.draws)
        for ours, theirs in zip((trace.image, trace.boxes, trace.labels), expected, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
        np.testing.assert_array_equal(trace.steps[-1].image, trace.image)
        np.testing.assert_array_equal(trace.steps[-1].boxes, trace.boxes)
        np.testing.assert_array_equal(trace.steps[-1].labels, trace.labels)


def test_the_bundled_detector(detector_pipeline, photo):
    inputs = [f"IteratorGetNext:{port}" for port in range(3)]
    check_every_detector_path(detector_pipeline, photo, inputs, ["crop/Merge:0", "crop/Merge_1:0", "crop/Merge_2:0"])


def test_ssd(ssd_pipeline, photo):
    inputs = [f"IteratorGetNext:{port}" for port in (8, 2, 3)]
    check_every_detector_path(ssd_pipeline, photo, inputs, ["Merge:0", "Merge_1:0", "Merge_2:0"])


def example_of(pixels, label):
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "PNG")
    example = tf.train.Example()
    example.features.feature["image/encoded"].bytes_list.value.append(encoded.getvalue())
    example.features.feature["image/class/label"].int64_list.value.append(label)
    return example.SerializeToString()


@pytest.mark.parametrize("shape", ["landscape", "square"])
def test_imagenet(corpus, photo, shape):
    pipeline = tx.load_pipeline(corpus / "core/imagenet_patch.txt")
    session = session_for(function_as_graph_def(pipeline.graph, "tf_map_func_74b6b15c"))
    for seed, choices in enumerate(pipeline.paths["choices"]):
        trace = pipeline.run(photo if shape == "landscape" else photo[:, :80], labels=5, seed=seed, force=choices)
        assert trace.choices == choices
        record = example_of(trace.steps[0].image, 5)
        image, label = session.run(["Reshape_1:0", "sub_1:0"], {"arg0:0": record} | trace.draws)
        np.testing.assert_array_equal(trace.image, image, strict=True)
        assert trace.labels == label == 4
        was_turned = any("turned" in note for note in trace.notes)
        assert was_turned == (shape == "landscape" and choices.get("Taller than wide") == "yes")
