"""Reading small TFLite models that the tests build, and the bundled models."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType

import tfexplore as tx
from tests.truth import run_interpreter

Op, Type = schema.BuiltinOperator, schema.TensorType


class ModelBuilder:
    """A builder of TFLite models. Tensors and operators are added to the latest subgraph."""

    def __init__(self):
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self.start_subgraph()

    def start_subgraph(self):
        self.subgraph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.subgraph)

    def tensor(self, name, shape, dtype=Type.FLOAT32, data=None, **fields):
        if data is not None:
            fields["buffer"] = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
        self.subgraph.tensors.append(schema.TensorT(name=name, shape=shape, type=dtype, **fields))
        return len(self.subgraph.tensors) - 1

    def input(self, name, shape, **fields):
        self.subgraph.inputs.append(self.tensor(name, shape, **fields))
        return self.subgraph.inputs[-1]

    def operator(self, op, inputs, outputs, options=None, custom_code=None):
        """Add an operator, and make its outputs the outputs of the subgraph."""
        operator = schema.OperatorT(opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
            operator.builtinOptions = options
        code = schema.OperatorCodeT(deprecatedBuiltinCode=min(op, 127), builtinCode=op, customCode=custom_code)
        self.model.operatorCodes.append(code)
        self.subgraph.operators.append(operator)
        self.subgraph.outputs = outputs

    def data(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def model_with_constant(shape, dtype, data, op=Op.DEQUANTIZE, **fields):
    """Return a model in which one operator reads the constant "weights"."""
    builder = ModelBuilder()
    builder.operator(op, [builder.tensor("weights", shape, dtype, data, **fields)], [builder.tensor("out", shape)])
    return builder.data()


def litert_output(model):
    interpreter = run_interpreter(model, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def dense_level(size):
    return schema.DimensionMetadataT(format=schema.DimensionType.DENSE, denseSize=size)


def sparse_level(segments, indices, vector="Int32Vector"):
    vector_type, vector_class = getattr(schema.SparseIndexVector, vector), getattr(schema, f"{vector}T")
    return schema.DimensionMetadataT(
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=vector_type,
        arraySegments=vector_class(values=segments),
        arrayIndicesType=vector_type,
        arrayIndices=vector_class(values=indices),
    )


def sparse_model(shape, values, levels, block_map=None):
    sparsity = schema.SparsityParametersT(list(range(len(levels))), block_map, levels)
    return model_with_constant(shape, Type.FLOAT32, np.float32(values).tobytes(), Op.DENSIFY, sparsity=sparsity)


def quantised_model(scale, axis):
    quantization = schema.QuantizationParametersT(scale=scale, zeroPoint=[0] * len(scale), quantizedDimension=axis)
    return model_with_constant([2, 3], Type.INT8, np.int8([1, -2, 3, 4, 5, -6]).tobytes(), quantization=quantization)


@pytest.mark.parametrize("vector", ["Int32Vector", "Uint16Vector", "Uint8Vector"])
def test_a_sparse_constant_is_made_dense(vector):
    graph = tx.load_graph(
        sparse_model([3, 3], [1, 2, 3], [dense_level(3), sparse_level([0, 2, 2, 3], [0, 2, 1], vector)])
    )
    assert graph["weights"].value.tolist() == [[1, 0, 2], [0, 0, 0], [0, 3, 0]]
    assert graph.summary()["weight_bytes"] == 3 * 4


def test_a_block_sparse_constant_matches_litert():
    levels = [dense_level(2), sparse_level([0, 1, 3], [1, 0, 2]), dense_level(2), dense_level(2)]
    model = sparse_model([4, 6], np.arange(1, 13), levels, block_map=[0, 1])
    np.testing.assert_array_equal(tx.load_graph(model)["weights"].value, litert_output(model))


@pytest.mark.parametrize(
    ("dtype", "data", "expected"),
    [
        (Type.INT4, b"\xf1\x87\x02", [1, -1, 7, -8, 2]),
        (Type.UINT4, b"\xf1\x87\x02", [1, 15, 7, 8, 2]),
        (Type.INT2, bytes([0b11_10_01_00, 0b01]), [0, 1, -2, -1, 1]),
    ],
)
def test_packed_integers_are_unpacked(dtype, data, expected):
    assert tx.load_graph(model_with_constant([5], dtype, data))["weights"].value.tolist() == expected


def test_a_string_constant_is_split():
    data = np.int32([3, 20, 23, 23, 27]).tobytes() + b"catbird"
    graph = tx.load_graph(model_with_constant([3], Type.STRING, data, Op.RESHAPE))
    assert graph["weights"].value.tolist() == [b"cat", b"", b"bird"]


@pytest.mark.parametrize(("scale", "axis"), [([0.5], 0), ([0.5, 2], 0), ([0.5, 2, 4], 1)])
def test_dequantised_values_match_litert(scale, axis):
    model = quantised_model(scale, axis)
    weights = tx.load_graph(model)["weights"]
    assert (weights.dtype, np.ravel(weights.attrs["scale"]).tolist()) == ("qint8", scale)
    np.testing.assert_array_equal(weights.real_value, litert_output(model))
    np.testing.assert_array_equal(weights.quantization.stored(weights.real_value, np.dtype("int8")), weights.value)


def test_a_custom_op_with_state_and_two_outputs():
    builder = ModelBuilder()
    inputs = [builder.input("x", [1, 4], shapeSignature=[-1, 4]), builder.tensor("memory", [4], isVariable=True), -1]
    outputs = [builder.tensor("boxes;fused", []), builder.tensor("count", [1], Type.INT32)]
    builder.operator(Op.CUSTOM, inputs, outputs, custom_code="Detect")
    graph = tx.load_graph(builder.data())
    assert dict(graph.nodes[["name", "op"]].to_numpy()) == {"boxes": "Detect", "x": "Placeholder", "memory": "STATE"}
    assert graph.outputs == ["boxes", "boxes:1"]
    assert (graph["x"].shape, graph["boxes"].shape) == ((None, 4), None)
    assert (graph["count"].dtype, graph["count"].shape) == ("int32", (1,))


def test_each_signature_refers_to_its_own_subgraph():
    builder = ModelBuilder()
    builder.operator(Op.NEG, [builder.input("x", [2])], [builder.tensor("y", [2])])
    builder.start_subgraph()
    builder.operator(Op.GELU, [builder.input("x", [3])], [builder.tensor("y", [3])])  # Its code is above 127.
    builder.model.signatureDefs = [
        schema.SignatureDefT([schema.TensorMapT(f"{key}_in", 0)], [schema.TensorMapT(f"{key}_out", 1)], key, index)
        for index, key in enumerate(["negate", "gelu"])
    ]
    graph = tx.load_graph(builder.data())
    assert graph.signatures == {
        "negate": {"inputs": {"negate_in": "x"}, "outputs": {"negate_out": "y"}},
        "gelu": {"inputs": {"gelu_in": "subgraph_1/x"}, "outputs": {"gelu_out": "subgraph_1/y"}},
    }
    assert (graph["gelu_out"].op, graph["gelu_out"].shape) == ("GELU", (3,))


def test_options_become_attributes_and_a_loop_lists_its_subgraphs():
    builder = ModelBuilder()
    x, total = builder.input("x", [2]), builder.tensor("y", [2])
    builder.operator(Op.ADD, [x, x], [total], schema.AddOptionsT(schema.ActivationFunctionType.RELU6))
    builder.operator(Op.WHILE, [total], [builder.tensor("y", [2])], schema.WhileOptionsT(2, 1))
    graph = tx.load_graph(builder.data())
    [loop] = graph.of_op("WHILE")
    assert graph["y"].attrs["FusedActivationFunction"] == "RELU6"
    assert graph[loop].inputs == ["y"]
    assert graph.packaging.lite.calls == {loop: [2, 1]}


@pytest.mark.parametrize("path", [tx.examples.classifier_float, tx.examples.classifier_int8], ids=["float", "int8"])
def test_a_bundled_model_has_the_same_tensors_as_in_litert(path):
    graph, interpreter = tx.load_graph(path), run_interpreter(path.read_bytes())
    tensors = {details["index"]: details for details in interpreter.get_tensor_details()}
    assert graph.of_op("Const")
    for tensor, address in graph.packaging.lite.tensors.items():
        node, details = graph[tensor.node], tensors[address.number]
        assert [size or -1 for size in node.shape] == details["shape_signature"].tolist()
        scales = node.quantization.scale if node.quantization else []
        np.testing.assert_array_equal(scales, details["quantization_parameters"]["scales"])
        if node.op == "Const":
            np.testing.assert_array_equal(node.value, interpreter.get_tensor(address.number))


DAMAGED = {
    "truncated": lambda: quantised_model([1], 0)[:-40],
    "wrong number of scales": lambda: quantised_model([1, 2, 3, 4], 0),
    "too few sparse indices": lambda: sparse_model([2, 2], [1], [dense_level(2), sparse_level([0, 1, 2], [0])]),
    "sparse index out of range": lambda: sparse_model([1, 2], [1], [dense_level(1), sparse_level([0, 1], [5])]),
    "dense level too large": lambda: sparse_model([2, 2], [1], [dense_level(2**30), dense_level(2)]),
    "huge sparse shape": lambda: sparse_model([2**20, 2**20], [1], [dense_level(1), dense_level(1)]),
    "too few string offsets": lambda: model_with_constant([9], Type.STRING, np.int32([9, 0]).tobytes()),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_model_raises_an_error_that_names_the_file(tmp_path, case):
    (tmp_path / "broken.tflite").write_bytes(DAMAGED[case]())
    with pytest.raises(tx.TfExploreError, match=r"broken\.tflite"):
        tx.load_graph(tmp_path / "broken.tflite")
