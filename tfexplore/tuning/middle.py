"""Finds the part of a graph that is most worth converting, for when the whole graph cannot be converted."""

from collections import Counter

from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, op_category
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.runtime.split import Cut

_COMMON_CATEGORIES = (
    Category.CONSTANT,
    Category.CONVOLUTION,
    Category.MATRIX_PRODUCT,
    Category.NORMALISATION,
    Category.ACTIVATION,
    Category.POOLING,
    Category.ARITHMETIC,
    Category.SHAPE,
)
_OTHER_COMMON_OPS = op_types.OpSet(
    r"Resize(Bilinear|NearestNeighbor)|(SpaceToBatch|BatchToSpace)ND|DepthToSpace|SpaceToDepth|Erf"
)
_ENDING_A_LAYER = op_types.OpSet(r"BiasAdd|FusedBatchNorm(V\d)?|Relu6?")


def find_middle(graph: Graph) -> Cut | None:
    """Divide the graph into sections at the ops that TFLite may lack, and return the one with the most layers."""
    wiring, inside = graph.wiring, nodes_in_control_flow(graph)
    varying = wiring.downstream(graph.of_any(op_types.PLACEHOLDERS))
    barriers = {name for name in varying if name in inside or not _is_common(graph[name].op)}
    # A path that leaves a section passes a barrier, so it never comes back into it.
    section: dict[str, int] = {}
    for name in filter(varying.__contains__, wiring.ordered):
        sources = wiring.producers[name]
        section[name] = max((section[s] + (s in barriers) for s in sources if s in section), default=0)
    layers = [
        name for name in graph.of_category(Category.CONVOLUTION, Category.MATRIX_PRODUCT) if name in varying - barriers
    ]
    if not layers:
        return None
    [(largest, _)] = Counter(section[name] for name in layers).most_common(1)
    layers = [name for name in layers if section[name] == largest]
    part = wiring.downstream(layers) & wiring.upstream(layers)
    part |= reach(
        part, lambda name: [reader for reader in wiring.consumers[name] if _ends_layer(graph[reader], varying)]
    )
    before = wiring.upstream(part) & varying - part
    after = wiring.downstream(part) - part
    beside = varying - before - part

    def read(readers: set[str], producers: set[str]) -> list[str]:
        names = (name for name in wiring.ordered if name in readers)
        return list(dict.fromkeys(str(t) for name in names for t in graph[name].sources if t.node in producers))

    ends = [str(Tensor(name)) for name in wiring.ordered if name in part and not wiring.consumers[name]]
    return Cut(read(part, before), read(after, part) + ends, read(beside, before - inside))


def _is_common(op: str) -> bool:
    return (op_category(op) in _COMMON_CATEGORIES or op in _OTHER_COMMON_OPS) and op not in op_types.TENSOR_LISTS


def _ends_layer(node: Node, varying: set[str]) -> bool:
    return node.op in _ENDING_A_LAYER and len(varying.intersection(node.inputs)) == 1
