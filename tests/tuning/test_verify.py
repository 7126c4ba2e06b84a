"""Two models against each other. Faults are put into a known layer."""

import copy

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import building, converted, edited, v1
from tfexplore.cli import main

FLOAT, INT8 = tx.examples.classifier_float, tx.examples.classifier_int8
LAYER = "FeatureExtractor/block_4/pointwise"


def spoiled(name, change):
    graph = tx.load_graph(tx.examples.detector)
    proto = copy.deepcopy(graph.proto)
    next(node for node in proto.node if node.name == name).attr["value"].tensor.tensor_content = change(
        graph[name].value
    ).tobytes()
    return proto


def test_a_model_against_itself():
    result = tx.verify(FLOAT, FLOAT)
    assert (result.agrees, result.parts_at, result.layers["max_error"].max()) == (True, None, 0)
    assert result.speedup_low <= 1 <= result.speedup_high
    assert "made up" in result.notes[0]


def test_a_folded_graph_agrees_at_every_layer():
    result = tx.verify(tx.examples.detector, tx.examples.detector_folded, [tx.examples.cat])
    assert result.agrees
    assert result.layers.query("op == 'Conv2D'")["snr_db"].min() > 100
    assert not any("made up" in note for note in result.notes)


@pytest.mark.parametrize("factor", [1.01, -1])
@pytest.mark.slow
def test_a_spoiled_layer_is_named(factor):
    result = tx.verify(tx.examples.detector, spoiled(f"{LAYER}/weights", lambda weights: weights * np.float32(factor)))
    assert (result.agrees, result.parts_at) == (False, f"{LAYER}/Conv2D")
    assert f"{LAYER}/Conv2D" in result.verdict()


def test_nan_never_agrees():
    with building() as graph:
        tf.sqrt(v1.placeholder(tf.float32, [2], "x"), "root")
    result = tx.verify(graph, graph, feeds={"x": [4, -1]}, tolerance=1e9)
    assert (result.agrees, result.parts_at) == (False, "root")
    assert tx.verify(graph, graph, feeds=[{"x": [4, 1]}, {"x:0": [9, 0]}]).agrees


def test_the_layer_at_which_int8_goes_wrong():
    def spoil(model):
        graph = model.subgraphs[0]
        layer = next(op for op in graph.operators if b"block3_project" in graph.tensors[op.outputs[0]].name)
        weights = model.buffers[graph.tensors[layer.inputs[1]].buffer]
        weights.data = weights.data[::-1].copy()

    sound = tx.verify(FLOAT, INT8, tolerance=0.2)
    assert sound.agrees
    assert len(sound.layers) > 25
    assert "block3_project" in tx.verify(FLOAT, edited(INT8.read_bytes(), spoil), tolerance=0.01).parts_at


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    keras.utils.set_random_seed(1)
    image = keras.Input((24, 24, 3), name="image")
    features = keras.layers.Rescaling(1 / 255)(image)
    for name, width in (("first", 4), ("second", 6), ("third", 8)):
        features = keras.layers.Conv2D(width, 3, name=name, bias_initializer="normal")(features)
        features = keras.layers.ReLU()(keras.layers.BatchNormalization(gamma_initializer="uniform")(features))
    pooled = keras.layers.GlobalAveragePooling2D()(features)
    model = keras.Model(image, [keras.layers.Dense(5, name=name)(pooled) for name in ("b", "a")])
    model.save(folder / "model.keras")
    model.export(folder / "saved", verbose=False)
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved")).convert())
    model.get_layer("second").kernel.assign(-model.get_layer("second").kernel)
    return {
        "keras": folder / "model.keras",
        "saved": folder / "saved",
        "lite": folder / "model.tflite",
        "spoiled": model,
    }


@pytest.mark.parametrize(("before", "after"), [("keras", "saved"), ("saved", "lite"), ("lite", "keras")])
@pytest.mark.slow
def test_any_two_formats(forms, before, after):
    result = tx.verify(forms[before], forms[after])
    assert result.outputs["agrees"].tolist() == [True, True]
    assert len(result.layers) >= 4


@pytest.mark.parametrize("before", ["keras", "saved", "lite"])
@pytest.mark.slow
def test_a_spoiled_layer_across_formats(forms, before):
    assert "/second" in f"/{tx.verify(forms[before], forms['spoiled']).parts_at}"


def test_outputs_of_another_shape_disagree():
    spec = tf.TensorSpec([4], name="x")
    result = tx.verify(converted(lambda x: x * 2, spec), converted(lambda x: x[:3] * 2, spec))
    assert not result.agrees
    assert "another shape" in result.verdict()
    assert result.outputs["snr_db"].tolist() == [-np.inf]


def test_made_up_weights_are_said_to_be_so():
    with building() as graph:
        tf.identity(v1.placeholder(tf.float32, [2], "x") * v1.Variable([1.0, 2.0]), "y")
    assert "weights of tf.Graph are made up" in tx.verify(graph, graph).notes[0]


def test_models_with_different_inputs():
    with pytest.raises(tx.TfExploreError, match="take different inputs"):
        tx.verify(FLOAT, tx.examples.detector)


def test_the_command_gates_by_its_status(capsys):
    statuses = [main(["verify", str(FLOAT), str(INT8), *options]) for options in ([], ["--tolerance", "0.2"])]
    assert statuses == [1, 0]
    printed = capsys.readouterr().out
    assert "The outputs differ" in printed
    assert printed.count("Quantising commonly costs that much") == 1
