"""Reading TFLite models, compared with the corpus's manifest and with LiteRT's Interpreter."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import converted, edited

MODELS = """face_detection_short_range face_detection_full_range_sparse yolov8n_full_integer_quant ssd_postprocess
made_f32 made_int8 made_16x8 made_int4 made_dyn made_bmm made_sigs made_sparse made_string made_topk made_while
made_empty"""


@pytest.fixture
def modern(corpus):
    return lambda name: tx.load_graph(corpus / f"modern/{name}.tflite")


@pytest.mark.parametrize("name", MODELS.split())
def test_inputs_and_outputs_match_the_interpreter(corpus, modern, name):
    models = json.loads((corpus / "modern/manifest.json").read_text())["models"]
    facts, graph = next(entry["facts"] for entry in models if entry["file"] == f"{name}.tflite"), modern(name)
    for side in ("inputs", "outputs"):
        ends = graph.summary()[side][: len(facts[side])]
        assert [graph.tensor(end["name"]) for end in ends] == [graph.tensor(fact["name"]) for fact in facts[side]]
        for end, fact in zip(ends, facts[side], strict=True):
            assert end["dtype"].removeprefix("q").replace("string", "bytes") == fact["dtype"]
            assert list(end["shape"] or ()) == fact["shape"]
        assert len(getattr(graph, side)) == len(facts[side]) or len(facts["signatures"]) > 1
    signatures = {key: {side: sorted(ends) for side, ends in sides.items()} for key, sides in graph.signatures.items()}
    assert signatures == facts["signatures"] or (list(signatures), facts["signatures"]) == (["main"], {})
    assert all(graph[node].attrs for node in graph.nodes["name"])
    json.dumps(graph.summary())


@pytest.mark.parametrize(
    ("name", "count"), [("f32", 4448), ("int8", 4448), ("16x8", 4448), ("int4", 4448), ("sigs", 4608)]
)
def test_parameters(modern, name, count):
    assert modern(f"made_{name}").summary()["trained_params"] == count


def test_flops(modern):
    assert modern("made_bmm").summary()["flops"] == 4_194_304
    assert modern("made_dyn").summary()["flops_unknown"] == 1
    weights = np.ones((3, 3, 5, 2), "float32")
    up = converted(lambda x: tf.nn.conv2d_transpose(x, weights, [1, 8, 8, 5], 2), tf.TensorSpec([1, 4, 4, 2]))
    assert tx.load_graph(up).summary()["flops"] == 2 * 4 * 4 * weights.size


def test_strings(modern):
    graph = modern("made_string")
    assert [graph[name].value.tolist() for name in graph.of_op("Const")] == [[b"cat", b"dog", b"bird"]]


@pytest.mark.parametrize("name", ["made_sparse", "face_detection_full_range_sparse"])
def test_sparse_weights_match_the_output_of_densify(corpus, modern, name):
    graph = modern(name)
    with tx.Session(graph) as session:
        made = session.run(graph.of_op("DENSIFY"), {name: np.zeros(graph[name].shape) for name in graph.inputs})
    for node, dense in zip(graph.of_op("DENSIFY"), made, strict=True):
        np.testing.assert_array_equal(graph[graph[node].inputs[0]].value, dense)


@pytest.mark.parametrize("name", ["made_int8", "made_16x8", "made_int4"])
def test_dequantised_weights_reproduce_the_layer_output(corpus, modern, name):
    graph, image = modern(name), np.random.default_rng(0).random((1, 16, 16, 8), "float32")
    [layer] = graph.of_op("FULLY_CONNECTED")
    features, weights, bias = (graph[source] for source in graph[layer].inputs)
    probe = tx.Probe(graph, tx.examples.cat, {graph.inputs[0]: image})
    expected = probe.tensor(features.name) @ weights.real_value.T + bias.real_value
    assert np.median(np.abs(probe.tensor(layer) - expected)) <= graph[layer].attrs["scale"]
    assert {"realValue", "value"} <= details_of(graph, weights.name).keys()


def details_of(graph, name):
    viewer = tx.view(graph)
    viewer.selection = name
    return viewer.panel.details


def test_a_diff_detects_a_change_of_scale():
    def enlarge(model):
        per_channel = (t.quantization for t in model.subgraphs[0].tensors if np.size(t.quantization.scale) > 1)
        next(per_channel).scale *= 10

    model = tx.examples.classifier_int8.read_bytes()
    assert "scales differ in" in tx.load_graph(model).diff(edited(model, enlarge)).nodes["detail"].item()


def test_tensors_can_be_looked_up_by_their_names_in_the_file(modern):
    graph = modern("made_while")
    assert graph["PartitionedCall:0"].dtype == graph[graph.outputs[0]].dtype == "float32"
    assert graph["serving_default_x:0"] is graph["serving_default_x_0"] is graph["x"]
    assert details_of(graph, "serving_default_x:0")["title"] == "serving_default_x_0"


def test_saving_writes_the_model_itself(tmp_path):
    saved = tx.load_graph(tx.examples.classifier_int8).save(tmp_path / "copy.TFLite")
    assert saved.read_bytes() == tx.examples.classifier_int8.read_bytes()
    with pytest.raises(tx.TfExploreError, match="not a TFLite model"):
        tx.load_graph(tx.examples.regression).save(tmp_path / "other.tflite")


def test_viewing_imports_neither_tensorflow_nor_the_litert_package():
    script = "import sys, tfexplore as tx; tx.view(tx.examples.classifier_int8).preview(); "
    script += "print({'tensorflow', 'ai_edge_litert'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
