import json
import shutil

import keras
import numpy as np
import pytest
import scipy
import tensorflow as tf
from keras import layers

import tfexplore as tx
from tests.prediction import models
from tests.prediction.models import SHAPE_NAMES
from tfexplore.runtime.model import Model


@pytest.fixture(scope="module")
def graph():
    return tx.load_graph(tx.examples.shape_classifier)


def top1(result):
    return result.metrics.set_index("metric")["value"]["top1"]


def accuracy(step=1):
    return (models.true_scores().argmax(axis=1) == models.shapes()[1])[::step].mean()


def test_predictions_and_accuracy_are_those_of_keras(graph):
    result, scores = tx.predict(graph, tx.examples.shapes), models.true_scores()
    assert (result.task, result.preprocessing) == ("classification", "-1..1")
    assert result.table["label"].tolist() == scores.argmax(axis=1).tolist()
    assert result.table["name"].tolist() == [SHAPE_NAMES[label] for label in scores.argmax(axis=1)]
    np.testing.assert_allclose(result.table["score"], scores.max(axis=1), atol=1e-4)
    interval = scipy.stats.binomtest(round(accuracy() * 400), 400).proportion_ci(method="wilson")
    assert result.metrics.iloc[0].tolist()[1:] == pytest.approx([accuracy(), *interval], abs=1e-3)
    assert result[0].labels == scores[0].argmax()
    assert not result.warnings


@pytest.mark.parametrize("form", ["preset", "function", "dataset", "inferred"])
def test_each_form_of_preprocess(graph, form):
    dataset = tf.data.Dataset.from_tensor_slices(models.shapes()[0][:2])
    preprocess = {
        "preset": lambda: "-1..1",
        "function": lambda: lambda image: image / 127.5 - 1,
        "dataset": lambda: dataset.map(lambda x: tf.image.random_flip_up_down(tf.cast(x, tf.float32)) / 127.5 - 1),
        "inferred": lambda: tx.infer_preprocessing(graph),
    }[form]()
    result = tx.predict(graph, models.labelled(40), preprocess=preprocess)
    np.testing.assert_allclose(result.table["score"], models.true_scores()[::40].max(axis=1), atol=1e-4)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda d: d,
        lambda d: d.batch(7),
        lambda d: d.batch(8).repeat(),
        lambda d: d.map(lambda x, y: (x, tf.one_hot(y, 5))),
    ],
    ids=["single", "batched", "repeated", "one-hot"],
)
def test_a_labelled_dataset_is_used_as_it_is(graph, prepare):
    images, labels = models.shapes()
    dataset = tf.data.Dataset.from_tensor_slices((images[::10] / np.float32(127.5) - 1, labels[::10]))
    result = tx.predict(graph, prepare(dataset))
    assert (len(result), result.preprocessing, top1(result)) == (40, "none", accuracy(10))


def test_wrong_scaling_is_warned_about(graph):
    assert "saturated" in tx.predict(graph, models.labelled(10), preprocess="0..255").notes[0]


def test_outputs_that_never_change_are_warned_about():
    assert "the same for every input" in tx.predict(models.constant_outputs({"scores": [[0.2, 0.8]]})).notes[0]


@pytest.mark.parametrize(("units", "activation"), [(3, None), (3, "softmax"), (1, "sigmoid")])
def test_scores_are_probabilities(units, activation):
    model = keras.Sequential([keras.Input((64, 64, 3)), layers.GlobalMaxPooling2D(), layers.Dense(units, activation)])
    images = models.shapes()[0][:4]
    outputs = model(images / 255).numpy()
    expected = {None: scipy.special.softmax(outputs, 1), "softmax": outputs, "sigmoid": np.c_[1 - outputs, outputs]}
    table = tx.predict(model, list(images), preprocess="0..1").table
    assert table["label"].tolist() == expected[activation].argmax(axis=1).tolist()
    np.testing.assert_allclose(table["score"], expected[activation].max(axis=1), atol=1e-5)


def test_some_of_the_classes_are_matched_by_name(graph, tmp_path):
    for name in ("star", "cross"):
        shutil.copytree(tx.examples.shapes / name, tmp_path / name.title())
    labels = models.shapes()[1]
    expected = (models.true_scores().argmax(axis=1) == labels)[np.isin(labels, (1, 3))].mean()
    assert top1(tx.predict(graph, tmp_path, classes=SHAPE_NAMES)) == expected
    unmatched = tx.predict(graph, tmp_path)
    assert unmatched.metrics.empty
    assert any("could not be matched" in note for note in unmatched.notes)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(SHAPE_NAMES),
        "\ufeff" + "\r\n".join(SHAPE_NAMES) + "\r\n\r\n",
        ",".join(SHAPE_NAMES),
        "\n".join(["background", *SHAPE_NAMES]),
        "\n".join(f"{number} {name}" for number, name in enumerate(SHAPE_NAMES)),
        "id;name\n" + "\n".join(f"{number};{name}" for number, name in reversed(list(enumerate(SHAPE_NAMES, 1)))),
        json.dumps(SHAPE_NAMES),
        json.dumps({name: number for number, name in enumerate(SHAPE_NAMES)}, indent="\t"),
        f"nc: 5\nnames: {SHAPE_NAMES}",
        "".join(f"item {{\n id: {number}\n name: '{name}'\n}}\n" for number, name in enumerate(SHAPE_NAMES, 1)),
    ],
)
def test_class_names_from_a_file(text, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    result = tx.predict(models.lite_classifier(), tx.examples.cat, preprocess="0..1", classes=tmp_path / "labels.txt")
    assert result.class_names == dict(enumerate(SHAPE_NAMES))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"classes": ["cat", "dog"]}, "2 names, but the model has 5 classes"),
        ({"classes": 5}, "must be a list of names"),
        ({"preprocess": "imagenet"}, r"Use one of 0\.\.255"),
        ({"preprocess": lambda image: image[..., :2]}, "has the shape"),
        ({"decode": "softmax"}, "must be a function"),
        ({"decode": lambda outputs: outputs["missing"]}, "failed with KeyError"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.predict(models.lite_classifier(), tx.examples.cat, **arguments)


def test_an_unreadable_image_is_skipped_with_a_note(tmp_path):
    shutil.copy(tx.examples.cat, tmp_path / "b.jpg")
    (tmp_path / "a.jpg").write_bytes(tx.examples.cat.read_bytes()[:300])
    result = tx.predict(models.lite_classifier(), tmp_path, preprocess="-1..1")
    assert result.table["sample"].tolist() == [1]
    assert "a.jpg" in result.notes[0]


def test_an_interrupt_keeps_the_finished_samples(monkeypatch):
    run_batch, seen = Model.run_batch, []

    def interrupted(model, examples):
        if len(seen) >= 3:
            raise KeyboardInterrupt
        seen.extend(examples)
        return run_batch(model, examples)

    monkeypatch.setattr(Model, "run_batch", interrupted)
    result = tx.predict(models.lite_classifier(), tx.examples.shapes, preprocess="-1..1")
    assert not result.complete
    assert result.table["label"].tolist() == models.true_scores()[: len(seen)].argmax(axis=1).tolist()
    assert "interrupted" in result.notes[0]


def test_verify_and_measure_name_their_preprocessing(graph):
    assert any("-1..1, because" in note for note in tx.verify(graph, models.lite_classifier()).notes)
    profile = tx.measure(graph, runs=2, samples=tx.examples.cat, preprocess="torch")
    assert any("is torch, as requested" in note for note in profile.notes)
