import keras
import numpy as np
import pytest
from keras import layers

import tfexplore as tx
from tests.prediction import models
from tfexplore.runtime.session import Session


def layer_outputs(model, inputs):
    outputs = {layer.name: layer.output for layer in model.layers if not isinstance(layer, layers.InputLayer)}
    return keras.Model(model.inputs[0], outputs)(inputs)


def test_the_probe_feeds_the_inferred_scaling_and_predicts():
    probe = tx.Probe(tx.examples.shape_classifier, models.shapes()[0][0])
    assert probe.prediction.scores[0] == pytest.approx(models.true_scores()[0].max(), abs=1e-4)
    assert "-1..1, because" in probe.notes[0]
    assert "saturated" in tx.Probe(probe.graph, models.shapes()[0][0], preprocess="0..255").notes[0]


@pytest.mark.parametrize("form", ["live", "keras", "saved_model"])
def test_a_layer_name_gives_the_output_of_that_layer(form, tmp_path):
    entry = keras.Input((64, 64, 3))
    first = layers.Conv2D(4, 3, activation="relu", name="conv")(entry)
    second = layers.Conv2D(4, 1, activation="gelu", name="conv_1")(layers.BatchNormalization(name="norm")(first))
    model = keras.Model(entry, layers.GlobalAveragePooling2D(name="pool")(layers.Add(name="add")([first, second])))
    source = {"live": model, "keras": tmp_path / "model.keras", "saved_model": tmp_path}[form]
    if form != "live":
        (model.save if form == "keras" else model.export)(source)
    images = models.shapes()[0][:1]
    probe = tx.Probe(source, images[0], preprocess="0..1")
    for name, expected in layer_outputs(model, images / 255).items():
        np.testing.assert_allclose(probe.tensor(name), expected, atol=1e-5, err_msg=name)


def test_a_layer_without_ops_gives_its_input():
    steps = [layers.Conv2D(2, 1, name="conv"), layers.Dropout(0.5, name="dropout"), layers.Flatten()]
    probe = tx.Probe(keras.Sequential([keras.Input((8, 8, 3)), *steps]), tx.examples.cat)
    np.testing.assert_array_equal(probe.tensor("dropout"), probe.tensor("conv"))


def test_one_session_serves_all_the_tensors_in_a_function(tmp_path, monkeypatch):
    models.classifier().export(tmp_path)
    probe, opened, initialize = tx.Probe(tmp_path, tx.examples.cat, preprocess="-1..1"), [], Session.__init__
    monkeypatch.setattr(Session, "__init__", lambda *given, **named: opened.append(initialize(*given, **named)))
    assert [probe.tensor(f"relu{number}").shape[-1] for number in (1, 2, 3)] == [16, 24, 32]
    assert len(opened) == 1
