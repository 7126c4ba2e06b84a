"""Tests of verify. Errors are introduced in a known layer."""

import copy

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.fake_clock import fake_latencies
from tests.truth import building, converted, edited, v1
from tfexplore.cli import main

FLOAT, INT8 = tx.examples.classifier_float, tx.examples.classifier_int8
LAYER = "FeatureExtractor/block_4/pointwise"


def damaged(name, change):
    graph = tx.load_graph(tx.examples.detector)
    proto = copy.deepcopy(graph.proto)
    next(node for node in proto.node if node.name == name).attr["value"].tensor.tensor_content = change(
        graph[name].value
    ).tobytes()
    return proto


def test_a_model_against_itself():
    result = tx.verify(FLOAT, FLOAT)
    assert (result.agrees, result.parts_at, result.layers["max_error"].max()) == (True, None, 0)
    assert any("bundled" in note for note in result.notes)


@pytest.mark.parametrize(("before", "after", "speedup"), [(FLOAT, INT8, 4), (INT8, FLOAT, 0.25), (FLOAT, FLOAT, 1)])
def test_the_faster_model_is_reported_as_faster(before, after, speedup):
    with fake_latencies({FLOAT.read_bytes(): 8.0, INT8.read_bytes(): 2.0}):
        result = tx.verify(before, after, [tx.examples.cat])
    assert (result.speedup_low, result.speedup, result.speedup_high) == pytest.approx([speedup] * 3)
    assert result.before_ms == pytest.approx(8.0 if before == FLOAT else 2.0)
    assert {4: "4.00 times faster", 0.25: "4.00 times slower", 1: "Neither"}[speedup] in result.verdict()
    assert f"{result.threads[1]} thread" in result.verdict()


def test_a_folded_graph_agrees_at_every_layer():
    result = tx.verify(tx.examples.detector, tx.examples.detector_folded, [tx.examples.cat])
    assert result.agrees
    assert result.layers.query("op == 'Conv2D'")["snr_db"].min() > 100
    assert not any("bundled" in note for note in result.notes)


@pytest.mark.parametrize("factor", [1.01, -1])
@pytest.mark.slow
def test_a_damaged_layer_is_named(factor):
    result = tx.verify(tx.examples.detector, damaged(f"{LAYER}/weights", lambda weights: weights * np.float32(factor)))
    assert (result.agrees, result.parts_at) == (False, f"{LAYER}/Conv2D")
    assert f"{LAYER}/Conv2D" in result.verdict()


def test_nan_never_agrees():
    with building() as graph:
        tf.sqrt(v1.placeholder(tf.float32, [2], "x"), "root")
    result = tx.verify(graph, graph, feeds={"x": [4, -1]}, tolerance=1e9)
    assert (result.agrees, result.parts_at) == (False, "root")
    assert tx.verify(graph, graph, feeds=[{"x": [4, 1]}, {"x:0": [9, 0]}]).agrees


def test_the_layer_at_which_int8_goes_wrong():
    def damage(model):
        graph = model.subgraphs[0]
        layer = next(op for op in graph.operators if b"block3_project" in graph.tensors[op.outputs[0]].name)
        weights = model.buffers[graph.tensors[layer.inputs[1]].buffer]
        weights.data = weights.data[::-1].copy()

    correct = tx.verify(FLOAT, INT8, tolerance=0.2)
    assert correct.agrees
    assert len(correct.layers) > 25
    assert "block3_project" in tx.verify(FLOAT, edited(INT8.read_bytes(), damage), tolerance=0.01).parts_at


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
        "damaged": model,
    }


@pytest.mark.parametrize(("before", "after"), [("keras", "saved"), ("saved", "lite"), ("lite", "keras")])
@pytest.mark.slow
def test_any_two_formats(forms, before, after):
    result = tx.verify(forms[before], forms[after])
    assert result.outputs["agrees"].tolist() == [True, True]
    assert len(result.layers) >= 4


@pytest.mark.parametrize("before", ["keras", "saved", "lite"])
@pytest.mark.slow
def test_a_damaged_layer_across_formats(forms, before):
    assert "/second" in f"/{tx.verify(forms[before], forms['damaged']).parts_at}"


def test_outputs_of_another_shape_disagree():
    spec = tf.TensorSpec([4], name="x")
    result = tx.verify(converted(lambda x: x * 2, spec), converted(lambda x: x[:3] * 2, spec))
    assert not result.agrees
    assert result.outputs["snr_db"].tolist() == [-np.inf]


def test_random_weights_are_noted():
    with building() as graph:
        tf.identity(v1.placeholder(tf.float32, [2], "x") * v1.Variable([1.0, 2.0]), "y")
    assert "no checkpoint" in tx.verify(graph, graph).notes[0]


def test_models_with_different_inputs():
    with pytest.raises(tx.TfExploreError, match=r"classifier_float.*detector"):
        tx.verify(FLOAT, tx.examples.detector)


def test_the_command_gates_by_its_status(capsys):
    statuses = [main(["verify", str(FLOAT), str(INT8), *options]) for options in ([], ["--tolerance", "0.2"])]
    assert statuses == [1, 0]
    assert capsys.readouterr().out.count("snr_db") == 2


def test_integer_feeds_are_real_values_for_a_quantised_input():
    options = {"optimizations": [tf.lite.Optimize.DEFAULT], "inference_input_type": tf.int8}
    options["representative_dataset"] = lambda: [[np.float32([0, 255])]]
    spec = tf.TensorSpec([2], name="x")
    pair = converted(lambda x: x + x, spec), converted(lambda x: x + x, spec, **options)
    assert tx.verify(*pair, feeds={"x": [100, 200]}, tolerance=0.02).agrees


def test_the_viewer_selects_the_layer_of_a_row():
    viewer = tx.view(result := tx.verify(FLOAT, INT8, [tx.examples.cat]))
    viewer.show_rows("layers")
    viewer.choose_row(3)
    assert viewer.graph_viewer.selection == result.layers["name"][3]
