"""A small classifier in the style of MobileNetV3, as TFLite in float and in int8. Its weights were never trained."""

import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

SIZE = 160
BLOCKS = [
    (48, 16, 2),
    (64, 16, 1),
    (96, 24, 2),
    (96, 24, 1),
    (144, 40, 2),
]  # expanded channels, output channels, stride


def build(photos: Path) -> dict[str, bytes]:
    """Return the float model and the int8 model, which is calibrated on the photographs."""
    images = [np.asarray(Image.open(path).resize((SIZE, SIZE)), "float32") for path in sorted(photos.glob("*.jpg"))]
    with tempfile.TemporaryDirectory() as folder:
        _model().export(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        float_model = converter.convert()
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([image[None]] for image in images)
        return {"float": float_model, "int8": converter.convert()}


def _model() -> keras.Model:
    keras.utils.set_random_seed(0)
    layers = keras.layers
    options = {"padding": "same", "activation": "hard_swish"}
    image = keras.Input((SIZE, SIZE, 3), batch_size=1, name="image")
    features = layers.Rescaling(1 / 127.5, -1, name="rescale")(image)
    features = layers.Conv2D(16, 3, 2, kernel_initializer="he_normal", name="stem", **options)(features)
    for number, (expanded, channels, stride) in enumerate(BLOCKS, start=1):
        name = f"block{number}"
        block = layers.Conv2D(expanded, 1, kernel_initializer="he_normal", name=f"{name}_expand", **options)(features)
        initializer = keras.initializers.RandomNormal(stddev=0.45)
        block = layers.DepthwiseConv2D(
            3, stride, depthwise_initializer=initializer, name=f"{name}_depthwise", **options
        )(block)
        block = layers.Conv2D(channels, 1, name=f"{name}_project")(block)
        features = layers.Add(name=f"{name}_add")([features, block]) if stride == 1 else block
    scores = layers.Dense(10, name="scores")(layers.GlobalAveragePooling2D(name="pool")(features))
    return keras.Model(image, scores, name="classifier")
