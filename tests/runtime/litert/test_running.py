"""Sessions and Probes of TFLite models, against LiteRT's own Interpreter."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

import tfexplore as tx
from tests import lite_models
from tests.graph.test_tflite import MODELS
from tests.truth import converted, edited, run_interpreter


def random_input(details):
    shape = [5 if size < 0 else size for size in details["shape_signature"]]
    return (np.random.default_rng(0).random(shape) * (1 if details["dtype"] == np.float32 else 3)).astype(
        details["dtype"]
    )


@pytest.mark.parametrize("name", MODELS.split())
def test_a_session_matches_the_interpreter_on_real_models(corpus, name):
    assert_matches_the_interpreter((corpus / f"modern/{name}.tflite").read_bytes())


@pytest.mark.parametrize("make", lite_models.ALL, ids=lambda make: make.__name__)
def test_a_session_matches_the_interpreter(make):
    assert_matches_the_interpreter(make())


def assert_matches_the_interpreter(model):
    inputs = {details["name"]: random_input(details) for details in run_interpreter(model).get_input_details()}
    truth = run_interpreter(model, list(inputs.values()))
    with tx.Session(model) as session:
        for details in truth.get_output_details():
            np.testing.assert_array_equal(session.run(details["name"], inputs), truth.get_tensor(details["index"]))


def test_each_signature():
    graph = tx.load_graph(lite_models.two_signatures())
    with tx.Session(graph) as session:
        for key, sides in graph.signatures.items():
            runner = run_interpreter(graph.packaging.file.data).get_signature_runner(key)
            inputs = {name: random_input(details) for name, details in runner.get_input_details().items()}
            results = session.run(sides["outputs"], {sides["inputs"][name]: value for name, value in inputs.items()})
            np.testing.assert_equal(results, runner(**inputs))


def test_dynamic_dimensions_may_change_between_runs():
    with tx.Session(lite_models.dynamic_size()) as session:
        assert [session.run("logits", {"image": np.ones((n, 8 + n, 9, 3))}).shape for n in (1, 3)] == [(1, 8), (3, 8)]


def test_a_probe_gives_real_values():
    model = tx.examples.classifier_int8.read_bytes()
    probe = tx.Probe(model, tx.examples.cat)
    truth = run_interpreter(model, list(probe.feeds.values()), experimental_preserve_all_tensors=True)
    graph, compared = probe.graph, 0
    for details in truth.get_tensor_details():
        scale, zero_point = details["quantization"]
        if scale and details["name"] in graph:
            expected = scale * (truth.get_tensor(details["index"]).astype(int) - zero_point)
            np.testing.assert_allclose(probe.tensor(details["name"]), expected, rtol=1e-5)
            compared += 1
    assert compared > 30
    in_float = tx.Probe(tx.examples.classifier_float, tx.examples.cat)
    np.testing.assert_allclose(probe.tensor("output_0"), in_float.tensor("output_0"), atol=0.05)
    assert in_float.first_nan() is None


def test_a_photograph_fills_a_quantised_inputs_range(corpus):
    probe = tx.Probe(corpus / "modern/yolov8n_full_integer_quant.tflite", tx.examples.astronaut)
    assert probe.tensor("images").max() == pytest.approx(1, abs=0.02)
    scores = probe.tensor("output_0")[0, 4:].max(axis=1)
    assert (scores.argmax(), scores.max() > 0.5) == (0, True)  # COCO's person


def test_black_and_white_are_the_ends_of_a_quantised_inputs_range():
    probe = tx.Probe(lite_models.int8_input(), np.repeat(np.uint8([0, 255, 255]), 81).reshape(9, 9, 3))
    assert (probe.tensor("image").min(), probe.tensor("image").max()) == pytest.approx((-1, 1), abs=0.01)


@pytest.mark.parametrize("name", ["face_detection_short_range", "face_detection_full_range_sparse"])
def test_every_tensor_of_a_real_model_can_be_fetched_with_the_delegate(corpus, name):
    assert_the_delegate_keeps_every_tensor(tx.load_graph(corpus / f"modern/{name}.tflite"))


def test_unpacked_weights_can_be_fetched_with_the_delegate():
    assert_the_delegate_keeps_every_tensor(tx.load_graph(lite_models.float16_weights()))


def assert_the_delegate_keeps_every_tensor(graph):
    names, feeds = graph.packaging.schedule[0], {graph.inputs[0]: np.full(graph[graph.inputs[0]].shape, 0.5)}
    with tx.Session(graph) as delegated, tx.Session(graph, optimize=False) as plain:
        for ours, truth in zip(delegated.run(names, feeds), plain.run(names, feeds), strict=True):
            np.testing.assert_allclose(ours, truth, atol=0.01, rtol=0.01)


def test_channels_first():
    model = converted(lambda x: tf.nn.relu(tf.transpose(x, [0, 2, 3, 1])), tf.TensorSpec([1, 3, 20, 30], name="x"))
    probe = tx.Probe(model, np.full((5, 5, 3), [200, 100, 0], np.uint8))
    assert probe.tensor("output_0")[0, 7, 25].tolist() == [200, 100, 0]


def with_op(name):
    """Return a model with an exp, then an op that LiteRT does not have, and then a sum."""

    def replace(model):
        code = model.operatorCodes[model.subgraphs[0].operators[1].opcodeIndex]
        code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
        code.customCode = name

    return tx.load_graph(edited(converted(lambda x: tf.sin(tf.exp(x)) + 1, tf.TensorSpec([2], name="x")), replace))


@pytest.mark.parametrize(
    ("op", "reason"), [("FlexWriteFile", "Flex op"), ("FlexSin", "Flex op"), ("Mine", "custom op")]
)
def test_an_op_that_cannot_run_is_named_and_the_rest_runs(op, reason):
    graph = with_op(op)
    with tx.Session(graph) as session:
        with pytest.raises(tx.TfExploreError, match=f"{op} is a {reason}"):
            session.run(graph.outputs, {"x": [0, 0]})
        assert session.run(graph.of_op("EXP")[0], {"x": [0, 0]}).tolist() == [1, 1]
        assert session.run(graph.outputs[0], {graph.of_op(op)[0]: [2, 3]}).tolist() == [3, 4]


def test_a_flex_op_within_a_loop_is_named():
    def replace(model):
        code = model.operatorCodes[model.subgraphs[2].operators[-1].opcodeIndex]
        code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
        code.customCode = "FlexReadFile"

    with pytest.raises(tx.TfExploreError, match="FlexReadFile"):
        tx.measure(edited(lite_models.loop(), replace))


@pytest.mark.parametrize(("value", "advice"), [(0.5, "Quantise"), (300, "Convert")])
def test_a_feed_that_does_not_fit_its_type_is_refused(value, advice):
    with (
        tx.Session(lite_models.int8_input()) as session,
        pytest.raises(tx.TfExploreError, match=advice),
    ):
        session.run(session.graph.outputs, {session.graph.inputs[0]: np.full((1, 9, 9, 3), value)})


def test_a_damaged_model_costs_only_the_call():
    def damage(model):
        operator = next(each for each in model.subgraphs[0].operators if len(each.inputs) == 3)
        model.subgraphs[0].tensors[operator.inputs[1]].shape = [900, 9, 9, 3]

    with pytest.raises(tx.TfExploreError):
        tx.measure(edited(tx.examples.classifier_float.read_bytes(), damage), runs=1)
    assert tx.measure(tx.examples.classifier_float, runs=1).latency_ms > 0
