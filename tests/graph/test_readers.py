"""Reading event files, MetaGraphs, archives, large text graphs and live objects that the tests generate."""

import pytest
import tensorflow as tf
from google.protobuf import text_format

import tfexplore as tx
from tests.truth import building, graph_from_nodes, v1
from tfexplore.graph.readers.live import LIST_TRACES
from tfexplore.protos.messages import Event, GraphDef, MetaGraphDef, SavedModel
from tfexplore.utils.private_names import MissingPrivateNameError


def graph_with(name):
    return GraphDef(node=[{"name": name, "op": "Placeholder"}])


def write_events(path, *events):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for fields in ({"file_version": "brain.Event:2"}, *events):
            writer.write(Event(wall_time=1, **fields).SerializeToString())
    return path


def test_the_first_of_several_graph_events_is_read(tmp_path):
    events = [{"graph_def": graph_with(name).SerializeToString()} for name in ("first", "second")]
    graph = tx.load_graph(write_events(tmp_path / "events", *events))
    assert graph.proto == graph_with("first")
    assert "2 graphs" in graph.notes[0]


def test_a_metagraph_event_is_read(tmp_path):
    event = {"meta_graph_def": MetaGraphDef(graph_def=graph_with("x")).SerializeToString()}
    assert tx.load_graph(write_events(tmp_path / "events", event)).proto == graph_with("x")


def test_an_event_file_that_ends_inside_its_graph_is_rejected(tmp_path):
    path = write_events(tmp_path / "run.events", {"graph_def": graph_with("x").SerializeToString()})
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(tx.TfExploreError, match=r"run\.events.*truncated"):
        tx.load_graph(path)


def test_the_serving_metagraph_of_a_saved_model_is_preferred():
    metas = [{"meta_info_def": {"tags": [tag]}, "graph_def": graph_with(tag)} for tag in ("train", "serve")]
    graph = tx.load_graph(SavedModel(saved_model_schema_version=1, meta_graphs=metas))
    assert graph.inputs == ["serve"]
    assert "serve" in graph.notes[0]


def test_a_metagraph_finds_its_checkpoint_and_trainable_variables(tmp_path):
    with building(), v1.Session() as session:
        v1.Variable([1.0, 2.0], name="trained")
        v1.Variable([3.0, 4.0, 5.0], name="fixed", trainable=False)
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "model.ckpt-7"))
    graph = tx.load_graph(tmp_path / "model.ckpt-7.meta")
    assert graph.packaging.checkpoint == tmp_path.resolve() / "model.ckpt-7"
    assert graph.summary()["trained_params"] == 2

    truncated = tmp_path / "truncated.meta"
    truncated.write_bytes((tmp_path / "model.ckpt-7.meta").read_bytes()[:-20])
    with pytest.raises(tx.TfExploreError, match=r"truncated\.meta.*MetaGraph"):
        tx.load_graph(truncated)


@pytest.mark.parametrize(
    ("content", "mentioned"),
    [
        (b"graph_def {\n  node {\n    name: unquoted\n  }\n}\n", "line 3"),
        (b"PK\x03\x04" + bytes(40), "archive"),
        (b'@@ -1,2 +1,2 @@\n node {\n+  name: "a"\n@@ -9,2 +9,2 @@\n+  op: "Neg"\n }\n', "hunks"),
        (b'+node { +name: "a" -op: "Neg" input: "b" +}', "line breaks"),
    ],
    ids=["text MetaGraph", "zip", "patch with a gap", "ambiguous patch"],
)
def test_the_error_for_a_damaged_file_names_the_file_and_the_problem(tmp_path, content, mentioned):
    (tmp_path / "broken").write_bytes(content)
    with pytest.raises(tx.TfExploreError, match=f"broken.*{mentioned}"):
        tx.load_graph(tmp_path / "broken")


def test_a_large_text_graph_with_repeated_attributes_is_read_exactly():
    attrs = [{}, {"T": {"type": 1}}, {"T": {"type": 3}, "N": {"i": 2}}]
    nodes = [{"name": f"n{index}", "op": "AddN", "attr": attrs[index % 3]} for index in range(2500)]
    proto = GraphDef.FromString(graph_from_nodes(nodes, versions={"producer": 27}).SerializeToString())
    text = text_format.MessageToString(proto)
    assert tx.load_graph(text).proto == proto
    assert tx.load_graph(text.replace("\n}\nnode {", "} node {", 1)).proto == proto


def test_irregularities_are_listed_in_the_notes():
    nodes = [{"name": "twice", "op": "Neg", "input": ["absent"]}, {"name": "twice", "op": "Abs"}]
    graph = tx.load_graph(GraphDef(node=[*nodes, {"name": "new", "op": "FutureOp"}]))
    assert graph["twice"].op == "Neg"
    for name, note in zip(["twice", "absent", "FutureOp"], graph.notes, strict=True):
        assert name in note


def test_the_edge_table_has_ports_and_control_edges():
    nodes = [{"name": "a", "op": "Split"}, {"name": "b", "op": "Neg", "input": ["a:1", "^a"]}]
    edges = tx.load_graph(GraphDef(node=nodes)).edges
    assert edges.fillna({"port": -1}).to_numpy().tolist() == [["a", 1, "b", False], ["a", -1, "b", True]]


def test_a_function_that_was_called_is_read_from_its_trace():
    function = tf.function(lambda x: -x)
    function(tf.ones([7]))
    assert tx.load_graph(function)["x"].shape == (7,)


def test_a_function_that_cannot_take_an_image_is_rejected():
    @tf.function(autograph=False)
    def needs_a_vector(x):
        return tf.ensure_shape(x, [5])

    with pytest.raises(tx.TfExploreError, match=r"needs_a_vector.*get_concrete_function"):
        tx.load_graph(needs_a_vector)


def test_an_object_without_a_graph_is_rejected():
    with pytest.raises(tx.TfExploreError, match="TensorShape"):
        tx.load_graph(tf.TensorShape([1]))


def test_the_private_name_exists_and_only_its_own_feature_needs_it(monkeypatch):
    assert LIST_TRACES.exists
    function = tf.function(lambda x: -x)
    monkeypatch.delattr(type(function), "_list_all_concrete_functions")
    with pytest.raises(MissingPrivateNameError):
        tx.load_graph(function)
    assert tx.load_graph(function.get_concrete_function(tf.TensorSpec([2]))).inputs == ["x"]
