"""Follows the image from a model's input to its first layer that has weights."""

from typing import NamedTuple

from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.calls import wrapping_calls
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Tensor

_LAYER_SETUP = OpSet(r"PAD(V2)?|TRANSPOSE")


class ImagePath(NamedTuple):
    """The nodes that depend on the image, in order, in the graph or function that contains the model's layers."""

    callers: tuple[Node, ...]
    nodes: list[Node]

    @classmethod
    def of(cls, graph: Graph, entry: Node) -> "ImagePath":
        callers: list[Node] = []
        for call in wrapping_calls(graph):
            function = graph.functions[call.calls[0]]
            passed = [name for name, t in zip(function.arguments, call.sources, strict=False) if t.node == entry.name]
            if not passed:
                break
            callers, entry = [*callers, call], function[passed[0]]
        part, reached = entry.graph, entry.graph.wiring.downstream([entry.name])
        return cls(tuple(callers), [part[name] for name in part.wiring.ordered if name in reached])

    def first_layer_input(self) -> Tensor | None:
        """Return the tensor that the first convolution or matrix product reads, if it can be fetched."""
        names = {node.name for node in self.nodes}
        layer = next((node for node in self.nodes if op_category(node.op).applies_weights), None)
        tensor = layer and next((source for source in layer.sources if source.node in names), None)
        return tensor if layer and tensor and tensor.node not in nodes_in_control_flow(layer.graph) else None

    def before_padding(self, tensor: Tensor) -> Tensor:
        """Return the tensor before any padding and transposing that directly precedes it."""
        part = self.nodes[0].graph
        while part[tensor.node].op in _LAYER_SETUP:
            tensor = part[tensor.node].sources[0]
        return tensor

    def has_arithmetic_before(self, tensor: Tensor) -> bool:
        upstream = self.nodes[0].graph.wiring.upstream([tensor.node])
        changing = (Category.ARITHMETIC, Category.NORMALISATION, Category.CONTROL_FLOW)
        return any(node.name in upstream and op_category(node.op) in changing for node in self.nodes)
