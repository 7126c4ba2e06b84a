"""Chooses the one signature to run. A Keras export has two that do the same."""

from collections.abc import Iterable

from tfexplore.errors import Argument, TfExploreError, unknown_name
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Tensor


def chosen_signature(graph: Graph, name: str | None, fed: Iterable[str]) -> str | None:
    """The named one; else one that has the fed inputs, the default first. None for a graph that has none."""
    signatures = graph.signatures
    if name is not None and not signatures:
        raise TfExploreError(
            f"{graph.name} has no signatures. Remove ", Argument("signature"), ", or use ", Argument("outputs"), "."
        )
    if name is not None and name not in signatures:
        raise unknown_name("signature", name, signatures)
    nodes = {graph[each].name for each in fed}

    def merit(signature: str) -> tuple[int, bool]:
        inputs = {Tensor.named(tensor).node for tensor in signatures[signature]["inputs"].values()}
        return len(inputs & nodes), signature == "serving_default"

    return name or max(signatures, key=merit, default=None)
