"""Ordinary Keras objects are read correctly, and are not changed."""

import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import tfexplore as tx


class Block(keras.Model):
    def __init__(self, *parts):
        super().__init__()
        self.parts = list(parts)

    def call(self, values, training=False):
        for part in self.parts:
            values = part(values)
        return values


@pytest.mark.parametrize("use", [tx.load_graph, tx.check, lambda model: tx.load_graph(tf.function(model))])
@pytest.mark.parametrize("make", [lambda *parts: keras.Sequential(list(parts)), Block])
def test_an_unbuilt_model_stays_unbuilt(use, make):
    model = make(layers.RandomFlip("horizontal"), convolution := layers.Conv2D(2, 3))
    use(model)
    assert (model.built, convolution.built, convolution.weights) == (False, False, [])
    assert model(np.zeros((1, 8, 8, 1), "float32")).shape == (1, 6, 6, 2)
    assert len(model.trainable_weights) == 2


def test_the_built_parts_of_an_unbuilt_model_keep_their_weights():
    (dense := layers.Dense(2)).build((None, 3))
    graph, image = tx.load_graph(keras.Sequential([dense])), np.ones((1, 2, 2, 3), "float32")
    np.testing.assert_allclose(tx.Session(graph).run(graph.outputs[0], {graph.inputs[0]: image}), dense(image), 1e-5)


def test_dict_inputs_keep_their_meaning():
    inputs = {name: keras.Input((2,), name=name) for name in ("user", "item")}
    graph = tx.load_graph(keras.Model(inputs, inputs["user"] - inputs["item"]))
    assert tx.Session(graph).run(graph.outputs[0], {"user": [[5, 7]], "item": [[1, 2]]}).tolist() == [[4, 5]]


@pytest.mark.parametrize("shape", [(3,), (50, 3), (12, 12, 1)])
def test_a_subclassed_model_takes_the_shape_that_it_was_built_with(shape):
    (model := Block(layers.Dense(4)))(np.zeros((2, *shape), "float32"))
    graph = tx.load_graph(model)
    assert graph[graph.inputs[0]].shape == (None, *shape)


def test_a_vocabulary_is_part_of_the_graph():
    text, vectorise = keras.Input((1,), dtype="string", name="text"), layers.TextVectorization(output_sequence_length=3)
    vectorise.adapt(["a b b c c c"])
    model = keras.Model(text, layers.Dense(2)(layers.Embedding(9, 4)(vectorise(text))))
    graph, feeds = tx.load_graph(model), {"text": [["c a z"]]}
    np.testing.assert_allclose(tx.Session(graph).run(graph.outputs[0], feeds), model(tf.constant(feeds["text"])), 1e-4)
    assert tx.speed_up(model, feeds=feeds, variants=["folded"]).table["snr_db"].min() > 100


def test_an_error_shows_its_cause():
    def fail(values):
        raise ValueError("this needs 7 features")

    with pytest.raises(tx.TfExploreError, match=r": this needs 7 features\. "):
        tx.load_graph(Block(Block(fail)))


@pytest.mark.parametrize(
    ("module", "name", "registered"),
    [
        ("keras.src.applications.imagenet_utils", "decode_predictions", None),
        ("keras.applications.resnet", "Absent", "decode_predictions"),
        ("keras", "utils.get_file", None),
        ("keras.applications", "ResNet50", None),
    ],
)
def test_a_function_cannot_be_named_as_a_class(tmp_path, monkeypatch, module, name, registered):
    from tfexplore.runtime.tensorflow import keras_models

    function = {"module": module, "class_name": name, "registered_name": registered, "config": {}}
    config = {"module": "keras.layers", "class_name": "Lambda", "config": {"function": function}}
    with zipfile.ZipFile(tmp_path / "a.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(config))
    monkeypatch.setattr(keras.saving, "load_model", lambda *_, **__: pytest.fail("Keras was given the file"))
    with pytest.raises(tx.TfExploreError, match="cannot be opened safely"):
        keras_models.trace("a.keras", (tmp_path / "a.keras").read_bytes(), ".keras")


def built(*units):
    keras.utils.set_random_seed(0)
    dense = [layers.Dense(count, kernel_initializer="ones", activation="relu") for count in units]
    return keras.Sequential([keras.Input((4,)), layers.BatchNormalization(), *dense])


def test_two_builds_of_a_model_are_the_same(tmp_path):
    assert tx.load_graph(built(8, 8, 2)).diff(built(8, 8, 2)).nodes.empty
    for name in "ab":
        built(8, 8, 2).export(tmp_path / name, verbose=False)
    # Some versions of Keras save the variables in an arbitrary order, so only the model's functions are compared.
    functions = tx.load_graph(tmp_path / "a").diff(tmp_path / "b").nodes["function"].dropna()
    assert all("_traced_" in name for name in functions)


def test_a_new_layer_in_another_build_is_the_only_addition():
    after = built(8, 5, 8, 2)
    changes = tx.load_graph(built(8, 8, 2)).diff(after).nodes
    added = changes.query("change == 'added'")["name"]
    assert len({name.split("/")[1] for name in added}) == 1
    assert "removed" not in set(changes["change"])


def test_a_saved_model_that_is_exported_again_is_not_called_unchanged(tmp_path):
    (model := built(2)).export(tmp_path, verbose=False)
    before = tx.load_graph(tmp_path)
    assert before.diff(tmp_path).notes == []
    model.set_weights([each + 1 for each in model.get_weights()])
    model.export(tmp_path, verbose=False)
    assert "have changed" in repr(before.diff(tmp_path))
