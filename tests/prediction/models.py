"""Models for the tests of predictions, and their results as Keras and LiteRT compute them."""

from functools import cache

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import tfexplore as tx
from tests.truth import converted

SHAPE_NAMES = ["circle", "cross", "square", "star", "triangle"]


@cache
def shapes():
    """Return the bundled images of shapes, and their labels."""
    files = sorted(tx.examples.shapes.glob("*/*.jpg"))
    labels = [SHAPE_NAMES.index(file.parent.name) for file in files]
    return np.stack([np.asarray(Image.open(file)) for file in files]), np.array(labels)


def labelled(step=1):
    images, labels = shapes()
    return [tx.Sample(image, labels=label) for image, label in zip(images[::step], labels[::step], strict=True)]


@cache
def classifier():
    """Return the bundled classifier, which was trained on -1..1."""
    return keras.saving.load_model(tx.examples.shape_classifier)


@cache
def true_scores():
    return classifier()(shapes()[0] / 127.5 - 1).numpy()


@cache
def lite_classifier(calibration_scale=None):
    """Return the classifier in TFLite, which has no batch norm. With a scale, it is int8, calibrated on ±scale."""
    converter = tf.lite.TFLiteConverter.from_keras_model(classifier())
    if calibration_scale:
        images = (shapes()[0][::8, None] / np.float32(127.5) - 1) * calibration_scale
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([image] for image in images)
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return tx.load_graph(converter.convert())


def constant_outputs(outputs, size=(64, 64), is_lite=False):
    """Return a model of an image whose outputs are these arrays, by name."""

    def function(image):
        return {name: np.float32(value) + 0 * tf.reduce_mean(image) for name, value in outputs.items()}

    spec = tf.TensorSpec([1, *size, 3], name="image")
    return converted(function, spec) if is_lite else tf.function(function, input_signature=[spec])


def pasted(found):
    """Return the function that `infer_preprocessing` offers as code."""
    namespace = {}
    exec(found.code, namespace)
    return namespace["preprocess"]
