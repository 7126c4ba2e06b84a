"""The graph viewer's search, which finds layers and weights by their own names as well as nodes."""

import pandas as pd

from tfexplore.graph.analysis.layers import scopes_of_layer
from tfexplore.graph.analysis.roles import AUXILIARY_ROLES
from tfexplore.graph.analysis.variables import weight_titles
from tfexplore.graph.graph import Graph


def search_hits(graph: Graph, model: Graph, pattern: str) -> pd.DataFrame:
    """Return the name, op and function of each match, with the exact matches first.

    Args:
        graph: The whole graph.
        model: The graph or function that contains the layers.
        pattern: As for `Graph.search`.
    """
    nodes = graph.search(pattern)[["name", "op", "function"]].astype(object).fillna("")
    function, text = model.function_name or "", pattern.lower()
    is_keras = graph.packaging.layer_inputs or graph.packaging.weight_names or model.is_function
    rows = []
    if is_keras:
        layers = _scopes_with(text, model, nodes.loc[nodes["function"] == function, "name"].tolist())
        exact = scopes_of_layer(layers, pattern)
        rows += [(name, "layer", function) for name in sorted(layers, key=lambda name: name not in exact)]
        rows += [(title, "weight", function) for title in weight_titles(model).values() if text in title.lower()]
    own = pd.DataFrame(rows, columns=nodes.columns)
    nodes = nodes[~nodes["name"].isin(own["name"])]
    found = pd.concat([own, nodes]) if rows else nodes
    return found.sort_values(["name", "op"], key=lambda texts: texts != pattern, kind="stable")


def _scopes_with(text: str, model: Graph, names: list[str]) -> list[str]:
    """Return the outermost scope of each node that completes a match of the text, if its node is part of the model."""
    scopes: dict[str, None] = {}
    for name in names:
        start = name.lower().find(text)
        end = name.find("/", start + len(text)) if start >= 0 else -1
        if end > 0 and model.roles[name] not in AUXILIARY_ROLES and model.is_fed[model.columns.rows[name]]:
            scopes[name[:end]] = None
    return [scope for scope in scopes if scope not in model.by_name]
