import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.augment.checks import pipelines

PHOTO = pipelines.PHOTOS[0]


def model():
    return pipelines.network(keras.layers.Resizing(32, 48), keras.layers.Rescaling(1 / 127.5, -1))


def validation_set():
    return pipelines.files().map(lambda image: tf.image.resize(image, [32, 48]) / 127.5 - 1).batch(4)


@pytest.mark.parametrize("form", ["data set", "model", "SavedModel", ".keras", "frozen"])
def test_fixed_preprocessing_needs_no_hints(form, tmp_path):
    source = validation_set() if form == "data set" else model()
    if form == "SavedModel":
        source.export(source := tmp_path, verbose=False)
    elif form == ".keras":
        source.save(source := tmp_path / "m.keras")
    elif form == "frozen":
        with tx.Session(source) as session:
            source = session.freeze(session.graph.outputs).save(tmp_path / "frozen.pb")
    assert tx.find_pipelines(source) == []
    trace = tx.load_preprocessing(source).run(PHOTO)
    assert [step.title for step in trace.steps[1:]] == ["Resize to 32×48 (bilinear)", "Scale to −1..1"]
    np.testing.assert_allclose(trace.image, tf.image.resize(PHOTO, [32, 48]) / 127.5 - 1, atol=1e-5)


def test_a_detectors_export(corpus, photo):
    steps = tx.load_preprocessing(corpus / "core/ssd_export.meta").run(photo).steps
    assert (steps[-1].title, steps[-1].image.shape) == ("Scale to −1..1", (300, 300, 3))


def test_a_data_set_and_its_model_are_one_chain():
    data = pipelines.rows(pipelines.PHOTOS, [0, 1, 2]).map(lambda x, y: (tf.image.random_flip_up_down(x), y)).batch(2)
    trace = tx.load_pipeline((data, model())).run(PHOTO, force={"Flip up-down": True})
    np.testing.assert_allclose(trace.image, tf.image.resize(PHOTO[::-1], [32, 48]) / 127.5 - 1, atol=1e-5)
    with pytest.raises(tx.TfExploreError, match=r"as \(data set, model\)"):
        tx.check((model(), data))


def test_the_error_for_a_live_data_set_does_not_suggest_another_graph():
    with pytest.raises(tx.TfExploreError, match="training=False") as refusal:
        tx.load_pipeline(validation_set())
    assert "training graph" not in str(refusal.value)


def test_view_falls_back_to_preprocessing():
    assert tx.view(validation_set(), samples=PHOTO).trace.image.shape == (32, 48, 3)
    workbench = tx.view(tx.examples.detector, tx.examples.cat)
    assert workbench.titles == ["Graph", "Preprocessing"]
    assert workbench.trace.image.shape == (300, 300, 3)
    assert "<svg" in workbench.svg()


@pytest.mark.parametrize(
    ("layer", "titles"),
    [
        (keras.layers.ZeroPadding2D(3), ["Graph", "Predictions"]),
        (keras.layers.Rescaling(1 / 255), ["Graph", "Preprocessing", "Predictions"]),
    ],
)
def test_a_model_has_a_preprocessing_tab_only_if_it_does_more_than_pad(layer, titles):
    layers = [layer, keras.layers.Conv2D(4, 3), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3)]
    workbench = tx.view(keras.Sequential([keras.Input((16, 16, 3)), *layers]), tx.examples.cat)
    assert workbench.titles == titles
    assert "no-augmentation" not in "".join(section.html for section in workbench.sections())
