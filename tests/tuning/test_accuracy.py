"""Verdicts on the bundled trained classifier. LiteRT's Interpreter measures each saved file's accuracy on its own."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.prediction import models
from tests.truth import run_interpreter
from tfexplore.cli import main


def predicted(data):
    interpreter, labels = run_interpreter(data), []
    [entry], [output] = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = entry["quantization"]
    for image in models.shapes()[0][:, None] / np.float32(127.5) - 1:
        stored = np.clip(np.rint(image / scale) + zero_point, -128, 127) if scale else image
        interpreter.set_tensor(entry["index"], stored.astype(entry["dtype"]))
        interpreter.invoke()
        labels.append(interpreter.get_tensor(output["index"]).argmax())
    return np.array(labels)


def accuracy_of(graph):
    return (predicted(graph.packaging.file.data) == models.shapes()[1]).mean()


@pytest.fixture(scope="module")
def fragile():
    """The same classifier, with one input channel of conv3 a thousand times as large as the others."""
    model = keras.saving.load_model(tx.examples.shape_classifier)
    factors = np.float32([1000] + [1] * 23)
    norm, conv = model.get_layer("norm2"), model.get_layer("conv3")
    norm.gamma.assign(norm.gamma * factors)
    norm.beta.assign(norm.beta * factors)
    conv.kernel.assign(conv.kernel / factors[:, None])
    return tx.load_graph(model)


@pytest.fixture(scope="module")
def variants(fragile):
    wanted = ["float32", "int8 weights", "mixed", "int8"]
    return tx.speed_up(fragile, tx.examples.shapes, max_drop=0.02, goal="size", variants=wanted)


def test_each_accuracy_is_that_of_the_saved_file(variants):
    for row in variants.table[1:].itertuples():
        assert row.accuracy == pytest.approx(accuracy_of(variants[row.variant]), abs=0.005), row.variant


def test_the_mixed_variant_keeps_the_fragile_layer_in_float(variants, tmp_path):
    table = variants.table.set_index("variant")
    assert table["acceptable"][["mixed", "int8"]].tolist() == [True, False]
    assert "keeps 1 layer in float" in " ".join(variants.notes)
    assert variants.best == table["size_bytes"][["mixed", "int8 weights"]].idxmin()
    saved = tx.load_graph(variants.save(tmp_path / "best"))
    assert accuracy_of(saved) >= table["accuracy"]["original"] - 0.02
    assert len(saved.packaging.file.data) < table["size_bytes"]["float32"] / 2
    with pytest.raises(tx.TfExploreError, match=r"must end in \.tflite"):
        variants.save(tmp_path / "best.pb")
    tx.view(variants).save(tmp_path / "from_viewer.tflite")
    assert (tmp_path / "from_viewer.tflite").read_bytes() == saved.packaging.file.data


def test_sensitivity_names_the_fragile_layer_and_the_cause(variants):
    result = tx.verify(variants["float32"], variants["int8"], models.labelled(20), preprocess="-1..1")
    worst = result.sensitivity().iloc[0]
    convolutions = result.graph.of_op("CONV_2D")
    assert (worst["name"], worst["share"] > 0.8) == (convolutions[2], True)
    assert "very different ranges" in worst["cause"]
    viewer = tx.view(result)
    viewer.show_rows("sensitivity")
    viewer.choose_row(0)
    assert viewer.graph_viewer.selection == worst["name"]


def test_a_few_samples_cannot_accept_a_lossy_variant():
    result = tx.speed_up(tx.examples.shape_classifier, models.labelled(20), goal="size", variants=["int8 weights"])
    assert "too few samples" in result.table["problem"].iloc[-1]
    assert result.best == "original"


def test_verify_measures_accuracy_and_lists_the_changed_predictions():
    # With a range of exactly -1..1, every pixel would lie halfway between two int8 steps.
    before, after = models.lite_classifier(), models.lite_classifier(1.07)
    result = tx.verify(before, after, tx.examples.shapes, max_drop=0.02)
    top1 = result.metrics.set_index("metric").loc["top1"]
    assert (top1["before"], top1["after"]) == (accuracy_of(before), accuracy_of(after))
    assert top1["low"] < top1["delta"] < top1["high"]
    changed = np.flatnonzero(predicted(before.packaging.file.data) != predicted(after.packaging.file.data))
    assert result.changed["sample"].tolist() == changed.tolist()
    assert result.agrees
    assert not result.outputs["agrees"].any()


def test_a_wrong_calibration_fails_the_gate_and_is_named(tmp_path, capsys):
    graphs = {"before": models.lite_classifier(), "after": models.lite_classifier(0.25)}
    files = [str(graph.save(tmp_path / f"{name}.tflite")) for name, graph in graphs.items()]
    capsys.readouterr()
    options = ["--samples", str(tx.examples.shapes), "--max-drop", "1%", "--threads", "1", "--json"]
    assert main(["verify", *files, *options]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert (printed["agrees"], printed["preprocessing"], printed["threads"]) == (False, "-1..1", [1, 1])
    assert "which clips" in printed["notes"][-1]


def test_saturated_outputs_are_no_evidence():
    def model(factor):
        weights = np.float32([[100, -100 * factor]] * 3)
        spec = tf.TensorSpec([1, 8, 8, 3])
        return tf.function(lambda image: tf.nn.softmax(tf.reduce_mean(image, [1, 2]) @ weights), input_signature=[spec])

    different = tx.verify(model(1), model(-0.5), preprocess="0..255")
    assert (different.outputs["agrees"].all(), different.agrees) == (True, False)
    assert "saturated" in different.verdict()
    assert tx.verify(model(1), model(1), preprocess="0..255").agrees
