import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import building, graph_def_of


def test_ssd_matches_the_corpus_facts(ssd_graph):
    nodes, edges = ssd_graph.nodes, ssd_graph.edges
    assert list(nodes.columns) == ["name", "op", "scope", "role", "device", "dtype", "shape", "params"]
    assert (len(nodes), nodes["op"].nunique(), len(ssd_graph.functions)) == (24_346, 129, 4)
    assert (len(edges), edges["control"].sum()) == (39_119, 6_678)
    assert nodes["params"].sum() == 22_098_201
    assert ssd_graph.summary()["trained_params"] == 5_518_214
    assert (nodes["role"] == "gradient").sum() == 5_519
    assert set(nodes.loc[nodes["op"] == "TruncatedNormal", "role"]) == {"initializer"}


def test_a_graph_of_functions_only(corpus):
    graph = tx.load_graph(corpus / "core/imagenet_pipeline.pbtxt")
    assert graph.nodes.empty
    assert [len(function.nodes) for function in graph.functions.values()] == [4, 3, 257, 6, 41]
    assert graph.search("DecodeJpeg").query("op == 'DecodeJpeg'")["function"].tolist() == ["tf_map_func_74b6b15c"]


def test_unknown_ops_and_repeated_names_load_with_notes(corpus):
    graph = tx.load_graph(corpus / "core/caffe2.pbtxt")
    assert len(graph.nodes) == 24
    assert graph.inputs == ["conv1/data", "classifier/label"]
    assert "10 duplicate" in graph.notes[0]
    assert "XavierFill" in graph.notes[1]


@pytest.mark.slow
def test_reading_and_viewing_do_not_import_tensorflow():
    script = """
import sys, tfexplore as tx
tx.view(tx.examples.detector); tx.view(tx.examples.detector_log); tx.view(tx.examples.detector_input)
assert tx.load_pipeline(tx.examples.detector_input).run(tx.examples.cat).steps
assert "tensorflow" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    "dtype",
    ["float16", "bfloat16", "float32", "float64", "int8", "uint16", "int64", "uint64", "bool", "complex64"],
)
@pytest.mark.parametrize("values", [1, [0, 1, 1], [[0, 0], [0, 0]], []])
def test_constants_decode_as_tensorflow_decodes_them(dtype, values):
    with building() as graph:
        tf.constant(np.array(values).astype(tf.as_dtype(dtype).as_numpy_dtype), name="c")
    expected = tf.make_ndarray(graph.as_graph_def().node[0].attr["value"].tensor)
    np.testing.assert_array_equal(tx.load_graph(graph.as_graph_def())["c"].value, expected, strict=True)


def test_types_and_shapes_agree_with_tensorflow():
    graph = tx.load_graph(tx.examples.detector_input)
    with building() as imported:
        tf.import_graph_def(graph_def_of(graph), name="")
    for operation in imported.get_operations():
        if operation.outputs:
            assert graph[operation.name].dtype == operation.outputs[0].dtype.base_dtype.name


def test_a_node_lists_its_inputs_and_consumers():
    node = tx.load_graph(tx.examples.regression)["prediction"]
    assert (node.op, node.attrs["T"], node.value, node.inputs[0]) == ("AddV2", "float32", None, "mul")
    assert "sub" in node.consumers


def test_a_wrong_name_suggests_the_closest_names():
    with pytest.raises(tx.TfExploreError, match="'prediction'"):
        tx.load_graph(tx.examples.regression)["predictoin"]


@pytest.mark.parametrize("pattern", ["BLOCK_1/depthwise/relu6", "block_1/depth*/Relu6", r"block_1/d.*Relu6$"])
def test_search_takes_text_globs_and_regular_expressions(pattern):
    found = tx.load_graph(tx.examples.detector).search(pattern)
    assert found["name"].tolist() == ["FeatureExtractor/block_1/depthwise/Relu6"]


@pytest.mark.parametrize("name", ["copy.pb", "copy.pbtxt"])
def test_a_saved_graph_reads_back_equal(tmp_path, name):
    graph = tx.load_graph(tx.examples.imagenet_input)
    assert tx.load_graph(graph.save(tmp_path / name)) == graph
    assert [path.name for path in tmp_path.iterdir()] == [name]
