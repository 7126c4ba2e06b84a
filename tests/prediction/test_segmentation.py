import keras
import numpy as np
import pytest
from keras import layers

import tfexplore as tx

CLASSES = np.random.default_rng(0).integers(3, size=(5, 16, 16))
IMAGES = np.eye(3, dtype=np.uint8)[CLASSES] * 255


def strongest_channel(activation):
    model = keras.Sequential([keras.Input((16, 16, 3)), layers.Conv2D(3, 1, activation=activation)])
    model.set_weights([np.eye(3)[None, None], np.zeros(3)])
    return model


@pytest.mark.parametrize("activation", [None, "softmax"])
def test_masks_and_mean_iou_are_those_of_keras(activation):
    truths = CLASSES.copy()
    truths[:, :4], truths[:, -1] = 0, 255
    samples = [tx.Sample(image, masks=truth) for image, truth in zip(IMAGES, truths, strict=True)]
    result = tx.predict(strongest_channel(activation), samples, preprocess="0..1")
    assert result.task == "segmentation"
    np.testing.assert_array_equal(result[2].masks, CLASSES[2])
    expected = keras.metrics.MeanIoU(3, ignore_class=255)(truths, CLASSES)
    assert result.metrics.set_index("metric")["value"]["miou"] == pytest.approx(float(expected))


def test_a_mask_has_the_size_of_the_original_image():
    image = IMAGES[0].repeat(2, axis=0).repeat(3, axis=1)
    mask = tx.predict(strongest_channel("softmax"), image, preprocess="0..1")[0].masks
    np.testing.assert_array_equal(mask, image.argmax(axis=2))
