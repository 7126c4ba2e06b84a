import gzip
import io
import tarfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

import tfexplore as tx
from tests.truth import building, graph_def_of, v1
from tfexplore.protos.messages import GraphDef


def tar_of(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def test_containers_are_detected_by_content(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph, data = tx.load_graph(tx.examples.regression), tx.examples.regression.read_bytes()
    meta = v1.MetaGraphDef(graph_def=graph_def_of(graph))
    meta.meta_info_def.tensorflow_version = "2"
    archive = tar_of({"../zoo/pipeline.config": b"model {}", "../zoo/frozen_inference_graph.pb": data})
    for content in (gzip.compress(data), archive, meta.SerializeToString(), text_format.MessageToString(meta).encode()):
        assert tx.load_graph(content) == graph
    assert not (tmp_path.parent / "zoo").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.pb", b"<!DOCTYPE html><html>", "HTML"),
        ("m.pb", b"\x08\x07\x12\x07pytorch\x1a\x031.9:\x02\n\x00", "ONNX"),
        ("m.ckpt.data-00000-of-00001", bytes(range(256)), "checkpoint"),
        ("m.tgz", tar_of({"README": b"hello"}), "No graph.*m.tgz"),
        ("m.tflite", b"\x1c\0\0\0TFL3\0\0", "m.tflite.*damaged"),
    ],
    ids=["html", "onnx", "checkpoint", "archive", "tflite"],
)
def test_the_error_identifies_other_kinds_of_file(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(tx.TfExploreError, match=message):
        tx.load_graph(tmp_path / name)


def test_a_keras_model_has_its_parameters_and_gives_the_same_result_as_keras():
    layers = [keras.layers.Conv2D(4, 3), keras.layers.BatchNormalization(), keras.layers.GlobalMaxPool2D()]
    model = keras.Sequential([keras.Input([8, 8, 3]), *layers])
    graph, image = tx.load_graph(model), np.ones([1, 8, 8, 3], np.float32)
    assert graph.summary()["trained_params"] == sum(np.prod(weights.shape) for weights in model.trainable_weights)
    with tx.Session(graph) as session:
        np.testing.assert_allclose(session.run(graph.outputs[0], {graph.inputs[0]: image}), model(image), atol=1e-5)


def test_flops_equal_those_of_tensorflows_profiler():
    with building() as graph:
        tf.import_graph_def(graph_def_of(tx.load_graph(tx.examples.detector)), name="")
        images, weights = v1.placeholder(tf.float32, [2, 9, 9, 4]), tf.zeros([3, 3, 4, 5])
        tf.gradients(tf.nn.conv2d(images, weights, 1, "SAME"), [images, weights])
        tf.matmul(tf.zeros([3, 7]), tf.zeros([5, 7]), transpose_b=True)
        tf.matmul(tf.zeros([2, 3, 7]), tf.zeros([2, 7, 5]))
    options = v1.profiler.ProfileOptionBuilder.float_operation() | {"output": "none"}
    theirs = {node.name: node.float_ops for node in v1.profiler.profile(graph, options=options).children}
    ours = tx.load_graph(graph).flops
    assert len(ours) == 34
    assert ours == {name: theirs[name] for name in ours}


def test_a_large_text_graph_is_read_as_protobuf_reads_it(corpus):
    text = (corpus / "graphs/augment/pixel_link_ssd_preprocessing.pbtxt").read_text()
    truth = text_format.Parse(text, GraphDef())
    assert len(truth.node) > 2000
    assert tx.load_graph(text).proto == truth
    assert tx.load_graph(text.replace("\n}\nnode {", "} node {", 1)).proto == truth
