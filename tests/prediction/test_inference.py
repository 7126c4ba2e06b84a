import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from PIL import Image

import tfexplore as tx
from tests.prediction import models
from tests.truth import run_interpreter


def behind(*steps):
    return keras.Sequential([keras.Input((64, 64, 3)), *steps, models.classifier()])


@pytest.mark.parametrize("has_own_images", [True, False])
def test_batch_norm_identifies_the_scaling_without_labels(has_own_images):
    samples = list(models.shapes()[0][::20]) if has_own_images else None
    found = tx.infer_preprocessing(tx.examples.shape_classifier, samples)
    assert (found.preset, found.is_certain) == ("-1..1", has_own_images)
    assert found.evidence.set_index("preset")["batch_norm"].idxmin() == "-1..1"
    assert "batch norm" in repr(found)


@pytest.mark.parametrize(("scale", "preset"), [(1 / 127.5, "0..255"), (2, "0..1")])
def test_scaling_inside_the_graph_is_not_applied_twice(scale, preset):
    found = tx.infer_preprocessing(behind(layers.Rescaling(scale, -1)))
    assert (found.preset, found.is_certain) == (preset, True)


def test_a_converted_model_without_labels_is_unknown_and_keeps_raw_pixels():
    assert not tx.infer_preprocessing(models.lite_classifier()).is_certain
    result = tx.predict(models.lite_classifier())
    assert result.preprocessing == "0..255"
    assert any("may be wrong" in note for note in result.notes)


def test_labels_identify_the_scaling_of_a_converted_model():
    found = tx.infer_preprocessing(models.lite_classifier(), tx.examples.shapes)
    assert found.preset == "-1..1"
    assert found.evidence.set_index("preset")["accuracy"]["-1..1"] > 0.9


def test_an_untrained_model_is_never_certain():
    keras.utils.set_random_seed(0)
    assert not tx.infer_preprocessing(keras.models.clone_model(models.classifier()), models.labelled(5)).is_certain


def test_a_quantised_input_suggests_the_scaling_but_does_not_prove_it():
    found = tx.infer_preprocessing(models.lite_classifier(1))
    assert (found.preset, found.is_certain) == ("-1..1", False)


def test_labels_overrule_a_wrong_calibration():
    assert tx.infer_preprocessing(models.lite_classifier(2.4), tx.examples.shapes).preset == "-1..1"


def test_labels_decide_the_channel_order():
    def is_red_or_blue(image):  # The first channel is read as blue.
        return tf.nn.softmax(tf.gather(tf.reduce_mean(image, [1, 2]), [2, 0], axis=1))

    model = tf.function(is_red_or_blue, input_signature=[tf.TensorSpec([1, 8, 8, 3])])
    colours = np.uint8([(200, 90, 20), (20, 90, 200)] * 20)
    samples = [tx.Sample(np.full((8, 8, 3), colour), labels=index % 2) for index, colour in enumerate(colours)]
    result = tx.predict(model, samples)
    assert result.metrics["value"][0] == 1
    assert result.preprocessing == "caffe" or "BGR" in result.preprocessing


def test_the_code_quantises_an_integer_input():
    model, images = models.lite_classifier(1), models.shapes()[0]
    preprocess = models.pasted(tx.infer_preprocessing(model))
    runs = (run_interpreter(model.packaging.file.data, [preprocess(image)]) for image in images[::10])
    predicted = [run.get_tensor(run.get_output_details()[0]["index"]).argmax() for run in runs]
    assert np.mean(predicted == models.true_scores()[::10].argmax(axis=1)) > 0.9


def test_the_code_gives_the_tensor_that_the_probe_feeds():
    preprocess = models.pasted(tx.infer_preprocessing(tx.examples.shape_classifier))
    [fed] = tx.Probe(tx.examples.shape_classifier, tx.examples.cat).feeds.values()
    np.testing.assert_allclose(preprocess(np.asarray(Image.open(tx.examples.cat))), fed, atol=1e-6)


def test_the_summary_gives_the_real_range_of_a_quantised_input():
    [described] = models.lite_classifier(1).summary()["inputs"]
    details = run_interpreter(models.lite_classifier(1).packaging.file.data).get_input_details()[0]
    assert (described["scale"], described["zero_point"]) == pytest.approx(details["quantization"])
    assert described["range"] == pytest.approx((-1, 1), abs=0.01)


def test_a_model_without_an_image_input_is_refused():
    with pytest.raises(tx.TfExploreError, match="no image input"):
        tx.infer_preprocessing(tx.examples.regression)


@pytest.mark.parametrize(
    ("scale", "is_reported"), [(lambda x: x, True), (lambda x: x / 255, True), (lambda x: x / 127.5 - 1, False)]
)
def test_check_reports_a_data_set_in_the_wrong_range(scale, is_reported):
    images, labels = models.shapes()
    dataset = tf.data.Dataset.from_tensor_slices((images[::10], labels[::10]))
    dataset = dataset.map(lambda x, y: (scale(tf.image.random_flip_left_right(tf.cast(x, tf.float32))), y)).batch(8)
    assert ("input-range" in tx.check((dataset, models.classifier()))["rule"].tolist()) == is_reported


def test_skew_takes_a_tflite_model_as_the_serving_side():
    def training(divisor, offset):
        images = tf.data.Dataset.from_tensor_slices(models.shapes()[0][:2])
        return images.map(lambda x: tf.image.resize(x, (64, 64)) / divisor + offset)

    samples = list(models.shapes()[0][:3])
    assert tx.skew(training(127.5, -1), models.lite_classifier(1), samples).findings().empty
    assert len(tx.skew(training(255, 0), models.lite_classifier(1), samples).findings()) == 1
