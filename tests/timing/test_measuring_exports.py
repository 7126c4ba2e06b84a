import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import building, v1


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    layers = [keras.layers.Conv2D(4, 3, name="first"), keras.layers.Conv2D(2, 3, name="second")]
    model = keras.Sequential([keras.Input((20, 30, 3)), *layers])
    model.export(folder := tmp_path_factory.mktemp("export"), verbose=False)
    return model, folder


@pytest.mark.parametrize("signature", [None, "serve"])
def test_one_signature_runs_and_no_call_is_counted(exported, signature):
    profile = tx.measure(exported[1], runs=3, signature=signature)
    assert profile.settings["signature"] == (signature or "serving_default")
    assert profile.filter(op="Conv2D").ops["calls"].tolist() == [1, 1]
    assert not profile.ops["op"].str.contains("Call").any()


def test_a_wrong_signature_is_told_the_right_ones(exported):
    with pytest.raises(tx.TfExploreError, match="serve"):
        tx.measure(exported[1], signature="serv")
    with pytest.raises(tx.TfExploreError, match="not both"):
        tx.measure(exported[1], signature="serve", outputs=["StatefulPartitionedCall"])


@pytest.mark.parametrize("optimize", [False, True])
def test_a_measured_name_works_in_a_probe(exported, photo, optimize):
    model, folder = exported
    image = photo[:20, :30]
    [name] = tx.measure(folder, runs=1, optimize=optimize).filter("first").ops.query("op.str.contains('Conv')")["name"]
    expected = tf.nn.conv2d(image[None].astype("float32"), model.layers[0].kernel, 1, "VALID")
    np.testing.assert_allclose(tx.Probe(folder, image).tensor(name), expected, rtol=1e-4, atol=1e-3)


def test_samples_are_fed_and_nan_is_noted(photo):
    with building() as graph:
        tf.sqrt(tf.reduce_mean(v1.placeholder(tf.float32, [1, 8, 8, 3], "image")) - 2, "root")
    assert any("root:0 is NaN" in note for note in tx.measure(graph, runs=2).notes)
    fed = tx.measure(graph, runs=4, samples=[photo, tx.examples.cat])
    assert fed.iterations == 4
    assert not any("NaN" in note or "Made up" in note for note in fed.notes)


def test_tables_and_strings_run_and_prints_are_dropped(tmp_path):
    module, written = tf.Module(), tmp_path / "printed.txt"
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["cat", "dog"], [1, 2]), 0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")])
    def serve(words):
        tf.print(words, output_stream=f"file://{written}")
        return module.table.lookup(tf.strings.lower(tf.strings.regex_replace(words, "s$", "")))

    tf.saved_model.save(module, str(tmp_path / "model"), signatures=serve)
    with tx.Session(tmp_path / "model") as session:
        feeds = {session.graph.inputs[0]: [b"DOGs", b"Cat", b"eel"]}
        assert session.run(session.graph.outputs[0], feeds).tolist() == [2, 1, 0]
    assert not written.exists()
