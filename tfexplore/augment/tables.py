"""Builds the tables that describe a pipeline's decisions and paths."""

import pandas as pd

from tfexplore import limits
from tfexplore.augment.model import Plan
from tfexplore.augment.paths import count_paths, list_paths, path_probability
from tfexplore.errors import TfExploreError


def decision_table(plan: Plan) -> pd.DataFrame:
    rows = []
    for each in plan.decisions:
        labels, probabilities = [option.label for option in each.options], [o.probability for o in each.options]
        kind, parent = "chance" if each.is_chance else "data", each.parent and each.parent.name
        rows.append((each.name, kind, labels, None if None in probabilities else probabilities, parent, each.id))
    return pd.DataFrame(rows, columns=["name", "kind", "options", "probabilities", "parent", "id"])


def path_table(plan: Plan) -> pd.DataFrame:
    if (count := count_paths(plan.outline)) > limits.LISTED_PATHS:
        raise TfExploreError(
            f"This pipeline has {count:,} paths, which is too many to list (the limit is {limits.LISTED_PATHS:,}). "
            "Use pipeline.path_count and pipeline.decisions instead. You can still run any path with force=."
        )
    paths = list_paths(plan.outline, limits.LISTED_PATHS)
    rows = [(plan.choices(picks), path_probability(plan, picks)) for picks in paths]
    return pd.DataFrame(rows, columns=["choices", "probability"]).astype({"probability": float})
