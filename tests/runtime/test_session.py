import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfexplore as tx
from tests.truth import building, v1


def test_train_freeze_save_reload_and_predict(corpus, tmp_path):
    x = np.linspace(0, 1, 100)
    with tx.Session(corpus / "core/regression.pb") as session:
        session.run("init")
        for _ in range(201):
            session.run("train", {"x": x, "y": 0.1 * x + 0.3})
        assert session.run(["w", "b"]) == pytest.approx([0.1, 0.3], abs=1e-3)
        frozen = session.freeze(["add"])
    assert len(frozen.nodes) == 7
    with tx.Session(frozen.save(tmp_path / "frozen.pb")) as session:
        assert session.run(["add"], {"x": [2.0]})["add"] == pytest.approx(0.5, abs=2e-3)


def test_mtcnn_finds_the_astronauts_face(corpus):
    entries = json.loads((corpus / "graphs/manifest.json").read_text())["entries"]
    expected = next(entry for entry in entries if entry["path"] == "frozen/mtcnn.pb")["facts"]["run"]["outputs"]
    image = np.asarray(Image.open(corpus / "images/astronaut.jpg"))[..., ::-1]
    with tx.Session(corpus / "graphs/frozen/mtcnn.pb") as session:
        results = session.run(
            list(expected), {"input": image, "min_size": 40, "thresholds": [0.6, 0.7, 0.7], "factor": 0.709}
        )
    for name, facts in expected.items():
        assert results[name].ravel() == pytest.approx(facts["first_values"], abs=0.01)


@pytest.mark.parametrize("name", ["savedmodel/tf1_mlnet_cifar", "augment/keras_tf215_rice"])
def test_a_saved_model_runs_and_freezes_with_its_variables(corpus, name):
    graph = tx.load_graph(corpus / "graphs" / name)
    image = np.random.default_rng(0).random((1, *graph[graph.inputs[0]].shape[1:]), np.float32)
    loaded = tf.saved_model.load(corpus / "graphs" / name)
    [expected] = loaded.signatures["serving_default"](tf.constant(image)).values()
    with tx.Session(graph) as session, tx.Session(session.freeze(graph.outputs)) as frozen:
        for each in (session, frozen):
            np.testing.assert_allclose(each.run(graph.outputs[0], {graph.inputs[0]: image}), expected, atol=1e-5)
    assert frozen.graph.summary()["frozen"]


def test_a_checkpoint_is_restored(tmp_path):
    with building() as graph, v1.Session() as session:
        session.run(v1.Variable(3.0, name="w").assign(7.0))
        prefix = v1.train.Saver().save(session, str(tmp_path / "model.ckpt"))
    assert tx.Session(graph, tmp_path).run("w") == tx.Session(f"{prefix}.meta").run("w") == 7
    with pytest.raises(tx.TfExploreError, match="checkpoint="):
        tx.Session(graph).run("w")


FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
OLD = f"""
node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} attr {{ key: "shape" value {{ shape {{ }} }} }} }}
node {{ name: "p" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_BOOL }} }} }}
node {{ name: "mean" op: "Const" device: "/gpu:3" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
  attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT float_val: 5 }} }} }} }}
node {{ name: "switch" op: "RefSwitch" input: "mean" input: "p" {FLOAT} attr {{ key: "_class" value {{ list {{ s: "loc:@gone" }} }} }} }}
node {{ name: "less" op: "AssignSub" input: "switch:1" input: "x" {FLOAT} attr {{ key: "use_locking" value {{ b: false }} }} }}
node {{ name: "set" op: "Assign" input: "mean" input: "less" {FLOAT} attr {{ key: "novel" value {{ i: 1 }} }} }}
node {{ name: "odd" op: "Mystery" input: "x" }}
node {{ name: "after" op: "Neg" input: "odd" {FLOAT} }}
"""  # noqa: E501


def test_an_old_frozen_graph_is_repaired_in_a_copy():
    graph = tx.load_graph(OLD)
    session = tx.Session(graph)
    assert session.run("set", {"x": [1, 2], "p": True}).tolist() == [4, 3]
    for repair in ("RefSwitch", "AssignSub", "Assign ", "devices", "colocation", "novel", "empty shape"):
        assert repair in " ".join(session.notes)
    assert graph == tx.load_graph(OLD)
    assert session.run("after", {"odd": 2}) == -2


@pytest.mark.parametrize(
    ("graph", "fetch", "feeds", "message"),
    [
        (OLD, "after", {"x": 1}, "'odd'.*Mystery"),
        ('node { name: "t" op: "TopK" }\nversions { producer: 30 }', "t", {}, "TopK has been removed"),
        (tx.examples.regression, "save/control_dependency", {}, "SaveV2"),
        (tx.examples.regression, "predicton:0", {}, "'prediction'"),
        (tx.examples.regression, "loss", {"x": [1]}, "'y'"),
        (tx.examples.regression, "prediction", {"x": [[1]]}, "fed 1×1"),
    ],
    ids=["unknown", "retired", "not allowed", "name", "unfed", "shape"],
)
def test_problems_are_named_before_anything_runs(graph, fetch, feeds, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.Session(graph).run(fetch, feeds)


def test_the_first_nan(corpus):
    assert (
        tx.Probe(corpus / "graphs/frozen/opencv_face_detector_uint8.pb", tx.examples.astronaut).first_nan()
        == "data_bn/beta"
    )


def test_a_probe_gives_a_nodes_tensor():
    probe = tx.Probe(tx.examples.detector, np.full((9, 9, 3), 255, np.uint8))
    np.testing.assert_allclose(probe.tensor("Preprocessor/sub"), np.ones((1, 300, 300, 3)), atol=1e-6)
    assert probe.first_nan() is None


def test_a_resource_switch_on_a_frozen_variable_is_repaired():
    with building(old_control_flow=True) as graph:
        weight, flag = tf.Variable([1.0, 2.0], name="weight"), v1.placeholder(tf.bool, (), "flag")
        tf.identity(tf.cond(flag, lambda: weight * 2, lambda: tf.gather(weight, [1, 0])), "result")
        constant = tf.constant([1.0, 2.0]).op.node_def
    proto = v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["result"])
    [handle] = [node for node in proto.node if node.op == "VarHandleOp"]
    handle.CopyFrom(constant)
    handle.name = "weight"
    session = tx.Session(proto)
    assert [session.run("result", {"flag": flag}).tolist() for flag in (True, False)] == [[2, 4], [2, 1]]


@pytest.mark.parametrize("feeds", [{"x": [[1], [1, 2]]}, {"x": tf.ragged.constant([[1], [1, 2]])}, [{"x": [[1]]}, {}]])
def test_ragged_or_uneven_feeds_are_explained(feeds):
    model = tf.function(lambda x: x + 1, input_signature=[tf.TensorSpec([None, None], name="x")])
    with pytest.raises(tx.TfExploreError, match="'x'"):
        tx.verify(model, model, feeds=feeds)
