"""Small TFLite models with the features that need special handling. Each is converted when it is first needed."""

import tempfile
from functools import cache

import numpy as np
import tensorflow as tf

from tests.truth import converted

_WEIGHTS = np.random.default_rng(0).normal(size=(3, 3, 3, 8)).astype("float32")


def _network(image):
    return {"logits": tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(image, _WEIGHTS, 1, "SAME")), [1, 2])}


@cache
def dynamic_size():
    return converted(_network, tf.TensorSpec([None, None, None, 3], name="image"))


@cache
def float16_weights():
    options = {
        "optimizations": [tf.lite.Optimize.DEFAULT],
        "target_spec": tf.lite.TargetSpec(supported_types=[tf.float16]),
    }
    return converted(_network, tf.TensorSpec([1, 9, 9, 3], name="image"), **options)


@cache
def int8_input():
    """Return a model whose input was calibrated on -1..1."""
    return converted(
        _network,
        tf.TensorSpec([1, 9, 9, 3], name="image"),
        optimizations=[tf.lite.Optimize.DEFAULT],
        representative_dataset=lambda: [[np.linspace(-1, 1, 243, dtype="float32").reshape(1, 9, 9, 3)]],
        inference_input_type=tf.int8,
        inference_output_type=tf.int8,
    )


@cache
def loop():
    def repeat(x):
        return tf.while_loop(lambda i, _: i < 3, lambda i, value: (i + 1, tf.sin(value)), (0, x))[1]

    return converted(repeat, tf.TensorSpec([4], name="x"))


@cache
def two_signatures():
    module, spec = tf.Module(), tf.TensorSpec([1, 27], name="x")
    module.decode = tf.function(lambda x: tf.exp(x), input_signature=[spec])
    module.encode = tf.function(lambda x: x @ _WEIGHTS.reshape(27, 8), input_signature=[spec])
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, {"decode": module.decode, "encode": module.encode})
        return tf.lite.TFLiteConverter.from_saved_model(folder, ["decode", "encode"]).convert()


ALL = [dynamic_size, float16_weights, int8_input, loop, two_signatures]
