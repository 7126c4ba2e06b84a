"""Classification of a graph's parameters as trained weights, fixed weights, moving statistics or optimizer state."""

from collections.abc import Iterator, Mapping

from tfexplore.graph import op_types
from tfexplore.graph.analysis.origins import Origins, Place
from tfexplore.graph.analysis.roles import AUXILIARY_ROLES, RoleColumn
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor

_BATCH_NORMS = OpSet(r"FusedBatchNorm(V\d)?")


def count_parameters_by_kind(graph: Structure, roles: RoleColumn, params: Mapping[str, int]) -> dict[str, int]:
    """Return the number of parameters of each kind.

    The trained parameters are those that an optimizer updates or, without an optimizer, those marked as trainable. If
    the file has neither, all the model's weights count as trained. The other weights are fixed, such as those of a
    frozen backbone. The statistics are the moving means and variances of batch normalisation.
    """
    updates = graph.columns.has_op(op_types.OPTIMIZER_UPDATES) & (graph.wiring.backward.counts > 0)
    updated = params.keys() & graph.columns.named(graph.wiring.backward.first(updates))
    trained = updated or params.keys() & graph.packaging.trainable
    statistics = (params.keys() & _statistics(graph)) - trained
    others = params.keys() - trained - statistics
    state = {name for name in others if roles[name] in AUXILIARY_ROLES}
    trained = trained or others - state
    groups = {"trained": trained, "fixed": others - state - trained, "statistics": statistics, "optimizer": state}
    return {f"{kind}_params": sum(params[name] for name in group) for kind, group in groups.items()}


def _statistics(graph: Structure) -> list[str]:
    """Return the nodes that store the mean and variance of each batch normalisation."""
    origins = Origins(graph)
    return origins.top_level_nodes(
        Place(key, Tensor(name)) for key, part in origins.parts.items() for name in _moments(part)
    )


def _moments(graph: Structure) -> Iterator[str]:
    """Yield the nodes that each batch normalisation reads as its mean and variance.

    An unfused batch normalisation is `x * scale + (beta - mean * scale)`, where `scale = gamma * rsqrt(variance + e)`.
    """
    for name in graph.of_any(_BATCH_NORMS):
        yield from graph[name].inputs[3:5]
    for root in (graph[name] for name in graph.of_op("Rsqrt")):
        yield from (name for total in root.inputs if total in graph for name in graph[total].inputs[:1])
        for scale in (root, *_readers(root, "Mul")):
            yield from (product.inputs[0] for product in _readers(scale, "Mul") if _readers(product, "Sub"))


def _readers(node: Node, op: str) -> list[Node]:
    return [node.graph[name] for name in node.consumers if node.graph.columns.op_of(name) == op]
