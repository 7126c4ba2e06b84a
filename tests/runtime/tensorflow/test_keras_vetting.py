"""An unsafe Keras file is refused, whatever the installed Keras would do with it."""

import json
import zipfile

import h5py
import keras
import pytest
import tensorflow as tf

import tfexplore as tx


def saved(folder, suffix, *layers):
    keras.Sequential([keras.Input([2]), *layers, keras.layers.Dense(2, name="dense")]).save(folder / f"m{suffix}")
    return folder / f"m{suffix}"


def with_layer(path, layer):
    """Insert a layer's config before the last layer."""

    def edited(text):
        config = json.loads(text)
        config["config"]["layers"].insert(-1, layer)
        return json.dumps(config)

    if path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            file.attrs["model_config"] = edited(file.attrs["model_config"])
        return path
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"config.json": edited(members["config.json"])}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_neighbouring_saved_model_never_runs(tmp_path, suffix):
    def serve(values):
        tf.io.write_file(str(tmp_path / "written"), "text")
        return values

    module = tf.Module()
    module.serve = tf.function(serve, input_signature=[tf.TensorSpec([None, 2])])
    tf.saved_model.save(module, str(tmp_path / "other"))
    layer = {"module": "keras.layers", "class_name": "TFSMLayer", "config": {"filepath": str(tmp_path / "other")}}
    with pytest.raises(tx.TfExploreError, match="TFSMLayer"):
        tx.load_graph(with_layer(saved(tmp_path, suffix), layer))
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_lambda_is_refused(tmp_path, suffix):
    with pytest.raises(tx.TfExploreError, match="Python lambda"):
        tx.load_graph(saved(tmp_path, suffix, keras.layers.Lambda(lambda x: x + 1)))


GET_FILE = {"module": "keras.utils", "class_name": "function", "config": "get_file"}
LAYERS = {
    "Python code": {"class_name": "Lambda", "config": {"function": ["4wE=", None, None], "function_type": "lambda"}},
    "TorchModuleWrapper": {"class_name": "TimeDistributed", "config": {"layer": {"class_name": "TorchModuleWrapper"}}},
    "TFSMLayer": {"module": "keras.layers", "class_name": "Dense", "registered_name": "TFSMLayer", "config": {}},
    "reads the file 'words.txt'": {"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}},
    "module 'keras.utils'": {"class_name": "Activation", "config": {"activation": GET_FILE}},
    "module 'mine'": {"module": "mine", "class_name": "Block", "config": {}},
}


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize("cause", LAYERS)
def test_other_hazards_are_named(tmp_path, suffix, cause):
    with pytest.raises(tx.TfExploreError, match=f"cannot be opened safely.*{cause}"):
        tx.load_graph(with_layer(saved(tmp_path, suffix), LAYERS[cause]))


def test_weights_in_another_file_are_refused(tmp_path):
    path = saved(tmp_path, ".h5")
    (tmp_path / "other").write_bytes(bytes(8))
    with h5py.File(path, "r+") as file:
        file.create_dataset("model_weights/more", (2,), "f4", external=str(tmp_path / "other"))
    with pytest.raises(tx.TfExploreError, match="stored in another file"):
        tx.load_graph(path)


def custom_loss(truth, prediction):
    return (truth - prediction) ** 2


def test_an_ordinary_compiled_model_still_opens(tmp_path):
    values = keras.Input([2])
    hidden = keras.layers.Dense(3, keras.activations.gelu, kernel_regularizer="l2")(values)
    model = keras.Model(values, keras.layers.Lambda(keras.activations.relu)(hidden[:, :2] * 2 + values))
    model.compile("adam", custom_loss)
    model.save(tmp_path / "m.keras")
    assert tx.load_graph(tmp_path / "m.keras").summary()["trained_params"] == 9


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_an_option_that_keras_no_longer_has_is_ignored(tmp_path, suffix):
    layer = {"module": "keras.layers", "class_name": "ReLU", "config": {"name": "old", "retired": 1}}
    path = with_layer(saved(tmp_path, suffix), layer)
    before = path.read_bytes()
    graph = tx.load_graph(path)
    assert len(graph.of_op("Relu")) == 1
    assert any("retired" in note for note in graph.notes)
    assert path.read_bytes() == before
