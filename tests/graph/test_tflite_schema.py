"""TFLite files that use rare or new parts of the schema."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tfexplore as tx
from tests.truth import edited, run_interpreter
from tfexplore.graph import lite
from tfexplore.runtime.litert.serialization import unpack

CLASSIFIER = tx.examples.classifier_float.read_bytes()
RANDOM = np.random.default_rng(0)


def model_of(tensors, operators, codes, contents):
    graph = schema.SubGraphT(tensors, [0], operators[-1].outputs, operators)
    buffers = [schema.BufferT(), *(schema.BufferT(each.ravel().view(np.uint8)) for each in contents)]
    codes = [schema.OperatorCodeT(min(code, 127), None, 1, code) for code in codes]
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, codes, [graph], None, buffers).Pack(builder), b"TFL3")
    return bytes(builder.Output())


def with_external_weights(model):
    model.externalBufferGroups = [schema.ExternalBufferGroupT("weights.bin")]
    model.externalBuffers = [schema.ExternalBufferT(1, 0, 0, 16)]
    model.subgraphs[0].tensors[1].externalBuffer = 1


@pytest.mark.parametrize("use", [tx.load_graph, tx.measure, tx.predict])
def test_a_model_that_names_another_file_is_refused(use):
    with pytest.raises(tx.TfExploreError, match="other files"):
        use(edited(CLASSIFIER, with_external_weights))


def test_only_known_fields_survive_a_copy():
    copy = unpack(edited(CLASSIFIER, with_external_weights))
    assert (copy.externalBufferGroups, copy.externalBuffers, copy.subgraphs[0].tensors[1].externalBuffer) == (
        None,
        None,
        0,
    )


def test_a_model_with_newer_fields_is_noted_and_still_runs(monkeypatch):
    expected = tx.load_graph(CLASSIFIER)
    assert not expected.packaging.lite.has_unknown_fields
    monkeypatch.setitem(lite.KNOWN_FIELDS, "Model", lite.KNOWN_FIELDS["Model"][:-1])
    graph = tx.load_graph(CLASSIFIER)
    assert any("newer TFLite schema" in note for note in graph.notes)
    results = [tx.Probe(each, tx.examples.cat).tensor(each.outputs[0]) for each in (expected, graph)]
    np.testing.assert_array_equal(*results)


def test_an_op_code_is_read_from_either_field():
    def move_codes(model):
        for code in model.operatorCodes:
            code.deprecatedBuiltinCode = 0

    def to_flex(model):
        model.operatorCodes[0] = schema.OperatorCodeT(0, "FlexReadFile", 1, schema.BuiltinOperator.CUSTOM)

    assert tx.load_graph(edited(CLASSIFIER, move_codes)).nodes["op"].equals(tx.load_graph(CLASSIFIER).nodes["op"])
    with pytest.raises(tx.TfExploreError, match="Flex"):
        tx.measure(edited(CLASSIFIER, to_flex))


def blockwise(details_type, details, code=9, output_type=0):
    weights, scales = RANDOM.integers(-127, 127, (4, 64), "int8"), RANDOM.random((4, 2)).astype("float16")
    parameters = schema.QuantizationParametersT(detailsType=details_type, details=details)
    tensors = [schema.TensorT([1, 64], 0, 0, "x"), schema.TensorT([4, 64], 9, 1, "w", parameters)]
    tensors += [schema.TensorT([1, 4], output_type, 0, "y"), schema.TensorT([4, 2], 1, 2, "scales")]
    data = model_of(tensors, [schema.OperatorT(0, [0, 1, -1], [2])], [code], [weights, scales])
    return tx.load_graph(data), weights * np.repeat(scales.astype("float32"), 32, axis=1)


def test_blockwise_weights_have_real_values_and_count_as_parameters():
    graph, expected = blockwise(2, schema.BlockwiseQuantizationT(3, -1, 32))
    np.testing.assert_allclose(graph["w"].real_value, expected)
    assert graph.params == {"w": 256}


def test_an_unknown_op_type_and_quantisation_are_noted():
    graph, _ = blockwise(1, schema.CustomQuantizationT(), code=4000, output_type=99)
    assert [sum(word in note for note in graph.notes) for word in ("the op of", "the type of", "unknown way")] == [
        1
    ] * 3


def test_a_fused_lstm_gets_a_time_for_each_op():
    contents = [RANDOM.normal(size=shape).astype("float32") for shape in [(32, 16)] * 4 + [(32, 32)] * 4 + [(32,)] * 4]
    tensors = [schema.TensorT([1, 20, 16], 0, 0, "x")]
    tensors += [schema.TensorT(list(each.shape), 0, number, f"w{number}") for number, each in enumerate(contents, 1)]
    tensors += [schema.TensorT([1, 32], 0, 0, name, isVariable=True) for name in "hc"]
    tensors += [schema.TensorT([1, 20, 32], 0, 0, name) for name in "yz"]
    inputs = [*range(9), -1, -1, -1, *range(9, 13), -1, -1, 13, 14, -1, -1, -1, -1]
    options = schema.BuiltinOptions.UnidirectionalSequenceLSTMOptions, schema.UnidirectionalSequenceLSTMOptionsT(4)
    data = model_of(
        tensors, [schema.OperatorT(0, inputs, [15], *options), schema.OperatorT(1, [15], [16])], [44, 14], contents
    )
    run_interpreter(data, [np.ones((1, 20, 16), "float32")])
    assert tx.measure(data, runs=3).ops["op"].tolist() == ["UNIDIRECTIONAL_SEQUENCE_LSTM", "LOGISTIC"]


def test_a_scale_on_a_float_input_is_ignored():
    def add_scale(model):
        main = model.subgraphs[0]
        main.tensors[main.inputs[0]].quantization = schema.QuantizationParametersT(scale=[0.5], zeroPoint=[3])

    assert "scale" not in tx.load_graph(edited(CLASSIFIER, add_scale)).summary()["inputs"][0]
