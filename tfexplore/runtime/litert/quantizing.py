"""Quantises the weights of chosen layers in a float TFLite model. The converter can only quantise all of them."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfexplore.graph.tensors import Array
from tfexplore.runtime.backend import Request
from tfexplore.runtime.litert.backend import LiteRtBackend
from tfexplore.runtime.litert.serialization import pack, unpack

_OPS = schema.BuiltinOperator
# For each op, the weights' axis of output channels, and the op version that takes them as int8 with float inputs.
_LAYERS = {_OPS.CONV_2D: (0, 5), _OPS.DEPTHWISE_CONV_2D: (3, 6), _OPS.FULLY_CONNECTED: (0, 12)}
_DEQUANTIZE_VERSION = 5  # This version added a scale for each channel.


def quantizable_layers(data: bytes) -> list[int]:
    """Return the numbers of the first subgraph's operators that have float weights of their own."""
    model = unpack(data)
    subgraph = model.subgraphs[0]
    uses = Counter(
        each.tensors[i].buffer for each in model.subgraphs for op in each.operators or () for i in op.inputs if i >= 0
    )

    def is_quantizable(operator: Any) -> bool:
        if model.operatorCodes[operator.opcodeIndex].builtinCode not in _LAYERS:
            return False
        weights = subgraph.tensors[operator.inputs[1]]
        is_dense_float = weights.type == schema.TensorType.FLOAT32 and weights.sparsity is None
        return is_dense_float and model.buffers[weights.buffer].data is not None and uses[weights.buffer] == 1

    return [number for number, operator in enumerate(subgraph.operators or ()) if is_quantizable(operator)]


def quantize_layers(data: bytes, layers: Collection[int], has_float_arithmetic: bool) -> bytes:
    """Store the layers' weights as int8. Without float arithmetic, each run also quantises these layers' inputs."""
    model = unpack(data)
    subgraph, dequantizers = model.subgraphs[0], []
    for operator in (subgraph.operators[number] for number in layers):
        code = model.operatorCodes[operator.opcodeIndex].builtinCode
        (axis, version), weights = _LAYERS[code], subgraph.tensors[number := int(operator.inputs[1])]
        _quantize(weights, model.buffers[weights.buffer], axis)
        if has_float_arithmetic:
            subgraph.tensors.append(schema.TensorT(shape=weights.shape, name=weights.name + b"_dequantized"))
            operator.inputs = [operator.inputs[0], len(subgraph.tensors) - 1, *operator.inputs[2:]]
            opcode = _opcode_index(model, _OPS.DEQUANTIZE, _DEQUANTIZE_VERSION)
            dequantizers.append(schema.OperatorT(opcode, [number], [operator.inputs[1]]))
        else:
            operator.opcodeIndex = _opcode_index(model, code, version)
            if code == _OPS.FULLY_CONNECTED:
                operator.builtinOptions.asymmetricQuantizeInputs = True
    subgraph.operators[:0] = dequantizers
    return pack(model, len(data))


def run_with_layer_quantized(backend: LiteRtBackend, layer: int, requests: list[Request]) -> list[list[Array | None]]:
    """Run a copy of a model in which one layer has dynamic-range quantisation."""
    changed = backend.with_data(quantize_layers(backend.model.data, [layer], has_float_arithmetic=False))
    try:
        return list(map(changed.run, requests))
    finally:
        changed.close()


def _quantize(tensor: Any, buffer: Any, axis: int) -> None:
    values = np.frombuffer(buffer.data.tobytes(), np.float32).reshape(tensor.shape)
    peaks = np.abs(values).max(axis=tuple(each for each in range(values.ndim) if each != axis), keepdims=True)
    scales = np.where(peaks > 1e-30, peaks / 127, 1).astype(np.float32)  # XNNPACK rejects a scale that is denormal.
    buffer.data = np.rint(values / scales).astype(np.int8).ravel().view(np.uint8)
    tensor.type = schema.TensorType.INT8
    tensor.quantization = schema.QuantizationParametersT(
        scale=scales.ravel(), zeroPoint=np.zeros(scales.size, np.int64), quantizedDimension=axis
    )


def _opcode_index(model: Any, code: int, version: int) -> int:
    known = [(each.builtinCode, each.version) for each in model.operatorCodes]
    if (code, version) in known:
        return known.index((code, version))
    model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, version=version, builtinCode=code))
    return len(known)
