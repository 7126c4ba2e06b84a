"""Reading graphs from folders and archives."""

import gzip
import zipfile

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx

DETECTOR = tx.examples.detector.read_bytes()
FILES = {
    "upper case": {"MODEL.PB": DETECTOR},
    "gzipped, far down": {"a/b/c/Model.pb.GZ": gzip.compress(DETECTOR)},
    "among others": {"m/frozen.pb": DETECTOR, "m/model.weights.h5": b"x", "m/label_map.pbtxt": b"item { id: 1 }"},
    "newest export": {"export/999/model.pb": tx.examples.regression.read_bytes(), "export/1000/model.pb": DETECTOR},
}


@pytest.mark.parametrize("case", FILES)
def test_the_graph_is_found_in_a_folder_or_a_zip(tmp_path, case):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        for name, content in FILES[case].items():
            archive.writestr(name, content)
        archive.extractall(tmp_path / "model [1]")
    assert tx.load_graph(tmp_path / "model.zip") == tx.load_graph(tmp_path / "model [1]") == tx.load_graph(DETECTOR)


def test_an_export_runs_with_its_variables_from_a_path_with_brackets(tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(3.0)
    serve = tf.function(lambda x: x * module.scale).get_concrete_function(tf.TensorSpec([]))
    tf.saved_model.save(module, tmp_path / "run/export/Servo/1700000000", signatures=serve)
    graph = tx.load_graph((tmp_path / "run").rename(tmp_path / "run [2]"))
    assert tx.Session(graph).run(graph.outputs[0], {graph.inputs[0]: np.float32(2)}) == 6
    with pytest.raises(tx.TfExploreError, match=r"'x'.*'serving_default_x'"):
        tx.measure(graph, feeds={"x": 2.0})


def test_a_traced_function_in_an_event_file(tmp_path):
    with tf.summary.create_file_writer(str(tmp_path)).as_default():
        tf.summary.trace_on(graph=True)
        tf.function(lambda x: tf.tanh(x) * 2)(tf.ones(3))
        tf.summary.trace_export("step", step=0)
    assert {"Tanh", "Mul"} <= set(tx.load_graph(tmp_path).nodes["op"])
