"""Folds batch norm, and any other scale and shift of each channel, into the weights before it."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import TypeAlias

import numpy as np

from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.edit import GraphEditor, constant_node, extract
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import DTYPE_NUMBERS, Array, Tensor
from tfexplore.protos.messages import GraphDef, NodeDef

# For each op, the axes of its weights that correspond to the output channels.
_CHANNEL_AXES = {
    "Conv2D": [3],
    "Conv3D": [4],
    "DepthwiseConv2dNative": [2, 3],
    "MatMul": [1],
    "Conv2DBackpropInput": [2],
}
_BATCH_NORM = op_types.OpSet(r"FusedBatchNorm(V\d)?|BatchNormWithGlobalNormalization")
_SCALING = op_types.OpSet("Mul|RealDiv") | _BATCH_NORM
_AFFINE = _SCALING | op_types.SUMS

Values: TypeAlias = Mapping[Tensor, Array]


def fold_batch_norm(
    graph: Graph, outputs: Collection[str], evaluate: Callable[[list[str]], list[Array]]
) -> tuple[GraphDef, int]:
    """Return the folded graph and the number of layers that changed.

    The graph must have been tidied. `evaluate` returns the values of tensors that depend only on constants.
    """
    varying = graph.wiring.downstream(
        [*graph.of_any(op_types.PLACEHOLDERS | op_types.RANDOM_OPS), *nodes_in_control_flow(graph)]
    )
    chains = [_chain(graph[name], varying, outputs) for name in graph.of_op(*_CHANNEL_AXES)]
    chains = [chain for chain in chains if any(node.op in _SCALING for node in chain)]
    constants = list(
        {tensor: None for chain in chains for node in chain for tensor in node.sources if tensor.node not in varying}
    )
    values = dict(zip(constants, evaluate(list(map(str, constants))), strict=True)) if constants else {}
    replacements = [_fold(chain, values) for chain in chains]
    editor = GraphEditor(graph)
    for node in (node for nodes in replacements for node in nodes):
        editor.put(node)
    return extract(Graph(editor.proto), outputs), sum(map(bool, replacements))


def _chain(layer: Node, varying: set[str], outputs: Collection[str]) -> list[Node]:
    """Return the layer and the constant scales and shifts that are its only readers, or [] if its weights vary."""
    chain = [layer]
    while len(chain[-1].consumers) == 1 and chain[-1].name not in outputs:
        reader = layer.graph[chain[-1].consumers[0]]
        data = [index for index, tensor in enumerate(reader.sources) if tensor.node in varying]
        is_affine = reader.op in _AFFINE and (data == [0] or (data == [1] and reader.op in ("Mul", "Add", "AddV2")))
        reads_statistics = any(
            t.port for name in reader.consumers for t in layer.graph[name].sources if t.node == reader.name
        )
        is_training = reader.attr("is_training", reader.op.startswith("Fused"))
        if not is_affine or is_training or reads_statistics or reader.controls:
            break
        chain.append(reader)
    return [] if layer.sources[1].node in varying else chain


def _fold(chain: list[Node], values: Values) -> list[NodeDef]:
    """Return the layer with new weights and a BiasAdd named after the last folded node, or [] if nothing folds."""
    layer, weights = chain[0], values[chain[0].sources[1]]
    axes = [0] if layer.attr("transpose_b") else _CHANNEL_AXES[layer.op]
    channels = math.prod(weights.shape[axis] for axis in axes)
    scale, shift, folded = np.ones(channels), np.zeros(channels), list[Node]()
    for node in chain[1:]:
        if (step := _as_affine(node, values, layer, channels)) is None:
            break
        scale, shift, folded = scale * step[0], shift * step[0] + step[1], [*folded, node]
    if not any(node.op in _SCALING for node in folded):
        return []
    scale_shape = [size if axis in axes else 1 for axis, size in enumerate(weights.shape)]
    new_weights = constant_node(
        f"{layer.name}/folded_weights", (weights * scale.reshape(scale_shape)).astype(weights.dtype)
    )
    bias = constant_node(f"{layer.name}/folded_bias", shift.astype(weights.dtype))
    new_layer = NodeDef()
    new_layer.CopyFrom(layer.proto)
    new_layer.input[1] = new_weights.name
    addition = NodeDef(name=folded[-1].name, op="BiasAdd", input=[layer.name, bias.name])
    addition.attr["T"].type = DTYPE_NUMBERS[weights.dtype.name]
    if _is_grouped(layer, weights):  # TensorFlow fuses a BiasAdd into a kernel that has no groups without oneDNN.
        addition.op = "AddV2"
    else:
        addition.attr["data_format"].s = b"NCHW" if _has_channels_first(layer) else b"NHWC"
    return [new_weights, bias, new_layer, addition]


def _is_grouped(layer: Node, weights: Array) -> bool:
    shape = layer.graph[layer.inputs[0]].shape
    is_channels_last_conv = layer.op == "Conv2D" and not _has_channels_first(layer)
    return is_channels_last_conv and shape is not None and shape[-1] not in (None, weights.shape[2])


def _as_affine(node: Node, values: Values, layer: Node, channels: int) -> tuple[Array, Array] | None:
    """Return the factor and the offset of each channel, or None if the node's constants vary along another axis."""
    operands = [values[tensor].astype(float) for tensor in node.sources if tensor in values]
    if node.op in _BATCH_NORM or node.op == "BiasAdd":
        if _has_channels_first(node) != _has_channels_first(layer):
            return None
    else:
        rank = values[layer.sources[1]].ndim
        shape = (1,) * (rank - operands[0].ndim) + operands[0].shape
        if len(shape) > rank or shape[1 if _has_channels_first(layer) else -1] != operands[0].size:
            return None
    operands = [np.broadcast_to(operand.ravel(), channels) for operand in operands if operand.size in (1, channels)]
    if node.op in _BATCH_NORM:
        return _batch_norm(node, operands)
    if not operands:
        return None
    ones, amount = np.ones(channels), operands[0]
    if node.op in _SCALING:
        return amount if node.op == "Mul" else 1 / amount, 0 * ones
    return ones, -amount if node.op == "Sub" else amount


def _batch_norm(node: Node, operands: list[Array]) -> tuple[Array, Array]:
    if node.op.startswith("Fused"):
        (gamma, beta, mean, variance), epsilon = operands, node.attr("epsilon", 1e-4)
    else:
        (mean, variance, beta, gamma), epsilon = operands, node.attr("variance_epsilon")
        gamma = gamma if node.attr("scale_after_normalization") else np.ones_like(gamma)
    scale = gamma / np.sqrt(variance + epsilon)
    return scale, beta - mean * scale


def _has_channels_first(node: Node) -> bool:
    return str(node.attr("data_format", "")).startswith("NC")
