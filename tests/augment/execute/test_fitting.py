"""A pipeline must start from the same pixels that the graph's decoder would return."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfexplore as tx
from tests.truth import graph_around

DECODERS = {
    "float": lambda file: tf.io.decode_image(file, 3, tf.float32, expand_animations=False),
    "16 bits": lambda file: tf.io.decode_png(file, 3, tf.uint16),
    "alpha": lambda file: tf.io.decode_png(file, 4),
    "ratio": lambda file: tf.io.decode_jpeg(file, 3, ratio=4),
    "accurate": lambda file: tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE"),
}


def pipeline_with(decode):
    return tx.load_pipeline(graph_around(lambda file: tf.image.random_flip_up_down(decode(file)), (), tf.string))


@pytest.mark.parametrize("name", DECODERS)
def test_a_file_goes_through_the_graphs_decoder(name, photo):
    Image.fromarray(np.dstack([photo, photo[..., 0]])).save(png := io.BytesIO(), "PNG")
    file = png.getvalue() if name in ("16 bits", "alpha") else tx.examples.cat.read_bytes()
    trace = pipeline_with(DECODERS[name]).run(file, force={"Flip up-down": False})
    np.testing.assert_array_equal(trace.image, DECODERS[name](file), strict=True)


def test_an_array_is_saved_for_the_decoder(photo):
    np.testing.assert_allclose(pipeline_with(DECODERS["float"]).run(photo).steps[0].image, photo / 255, atol=1e-6)
    assert (pipeline_with(DECODERS["alpha"]).run(photo).image[..., 3] == 255).all()
    assert pipeline_with(DECODERS["ratio"]).run(photo).image.shape == (20, 30, 3)


@pytest.mark.parametrize(("channels", "declared"), [(2, 2), (4, 4), (8, 8), (13, None)])
def test_any_number_of_channels(channels, declared):
    bands = np.random.default_rng(0).random((20, 30, channels), np.float32)
    pipeline = tx.load_pipeline(graph_around(tf.image.random_flip_left_right, (None, None, declared)))
    trace = pipeline.run(bands, force={"Flip left-right": True})
    np.testing.assert_array_equal(trace.image, bands[:, ::-1])
    assert trace.steps[-1].picture.shape == (20, 30, 3)
