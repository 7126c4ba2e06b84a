"""What a graph's first picture shows."""

from tfexplore.graph.analysis.roles import MACHINERY
from tfexplore.graph.graph import Graph

WEIGHTS = "weights"  # shown and hidden like a role

_FEW_WEIGHTS = 4


def hidden_at_first(graph: Graph) -> set[str]:
    """Training machinery; and the weights too, if there are enough to crowd out the layers."""
    return {*MACHINERY, WEIGHTS} if len(graph.weights) > _FEW_WEIGHTS else set(MACHINERY)
