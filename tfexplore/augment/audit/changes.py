"""Compares two audits, run by run."""

import numpy as np
import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array

_Z_95 = 1.959964  # 95% of a normal distribution lies within this many standard deviations of its mean.
MEASURES = {
    "boxes_lost": "Boxes lost",
    "no_box": "Runs with no box left",
    "boxes_tiny": "Boxes made too small",
    "failed": "Failed runs",
    "accuracy": "Accuracy",
    "height": "Mean height (px)",
    "width": "Mean width (px)",
    "stretch": "Mean stretch factor",
}
RATES = tuple(MEASURES)[:4]
PERCENTAGES = (*RATES, "accuracy")


class AuditChanges(pd.DataFrame):
    """A row per measure: measure, before, after, delta, and the 95% interval of delta in low and high."""


def changes_between(before: pd.DataFrame, after: pd.DataFrame) -> AuditChanges:
    """Compare the runs that have the same sample and seed in both audits, so that most random variation cancels."""
    before, after = (runs.set_index(["sample", "seed"]) for runs in (before, after))
    if (shared := before.index.intersection(after.index)).empty:
        raise TfExploreError("The audits have no run in common. Run both with the same samples and seed.")
    old, new = counts_per_run(before.loc[shared]), counts_per_run(after.loc[shared])
    rows = []
    for measure in MEASURES:
        if old[measure][1].any() and new[measure][1].any():
            old_mean, old_influences = _mean_and_influences(*old[measure])
            new_mean, new_influences = _mean_and_influences(*new[measure])
            delta, margin = new_mean - old_mean, _Z_95 * float(np.linalg.norm(new_influences - old_influences))
            rows.append((measure, old_mean, new_mean, delta, delta - margin, delta + margin))
    changes = AuditChanges(rows, columns=["measure", "before", "after", "delta", "low", "high"])
    changes.attrs["runs"] = len(shared)
    return changes


def counts_per_run(runs: pd.DataFrame) -> dict[str, tuple[Array, Array]]:
    """Return, for each measure, what each run adds to its numerator and to its denominator."""
    given, left, tiny = runs[["boxes_in", "boxes_out", "boxes_tiny"]].to_numpy(float, na_value=np.nan).T
    followed = ~np.isnan(left) & (given > 0)
    boxes = np.where(followed, given, 0)
    counts = {
        "boxes_lost": (np.where(followed, (given - left).clip(0), 0), boxes),
        "no_box": (followed & (left == 0), followed),
        "boxes_tiny": (np.where(followed, tiny, 0), boxes),
        "failed": (runs["error"].notna().to_numpy(), np.ones(len(runs))),
    }
    means = runs.reindex(columns=["accuracy", "height", "width", "stretch"]).astype(float)
    return counts | {
        str(name): (values.fillna(0).to_numpy(), values.notna().to_numpy()) for name, values in means.items()
    }


def _mean_and_influences(amounts: Array, counts: Array) -> tuple[float, Array]:
    """Return a ratio of sums, and each run's influence on it. Runs are the unit, since their boxes are correlated."""
    mean = float(amounts.sum() / counts.sum())
    return mean, (amounts - mean * counts) / counts.sum()
