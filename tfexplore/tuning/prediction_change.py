"""Compares the predictions of a changed model with those of the original, and judges the loss of accuracy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tfexplore.errors import Argument, TfExploreError
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.measures import paired_change
from tfexplore.prediction.tasks.task import Task
from tfexplore.utils.formatting import format_count, percent
from tfexplore.utils.rates import rate_of
from tfexplore.utils.text_columns import TEXT

METRIC_NAMES = {"top1": "Top-1 accuracy", "map50": "mAP at IoU 0.5", "miou": "Mean IoU"}
_SAMPLES_FOR_NO_DROP = 1000


def check_max_drop(max_drop: object) -> None:
    if not isinstance(max_drop, int | float) or not 0 <= max_drop < 1:
        raise TfExploreError(Argument("max_drop", max_drop), " is not valid. Use a fraction: 0.01 is one point.")


def metrics_table(rows: list[tuple[str, float, float, float, float, float]]) -> pd.DataFrame:
    dtypes = {"metric": TEXT, **dict.fromkeys(["before", "after", "delta", "low", "high"], float)}
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def _points(fraction: float) -> str:
    return f"{100 * fraction:z.1f}"


@dataclass
class PredictionChange:
    """Two models' predictions, by the index of the sample."""

    task: Task
    before: Mapping[int, Answer]
    after: Mapping[int, Answer]
    truths: Mapping[int, Answer]
    uses_labels: bool  # If this is False, every changed prediction counts as a loss.

    @cached_property
    def _agreements(self) -> dict[int, float]:
        return {index: self.task.agreement(self.before[index], answer) for index, answer in self.after.items()}

    @property
    def changed(self) -> list[int]:
        return sorted(index for index, share in self._agreements.items() if share < self.task.min_agreement)

    @property
    def agreement(self) -> float:
        return float(np.mean(list(self._agreements.values())))

    @cached_property
    def _labelled(self) -> list[int]:
        return [index for index in self.after if index in self.truths]

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row per metric, with the 95% interval of its change. The agreement comes last."""
        rows = []
        if self._labelled:
            sides = ([(each[i], self.truths[i]) for i in self._labelled] for each in (self.before, self.after))
            before, after = map(self.task.measures, sides)
            rows = [(k, before[k].value(), after[k].value(), *paired_change(before[k], after[k])) for k in before]
        _, low, high = rate_of(round(self.agreement * len(self.after)), len(self.after))
        return metrics_table([*rows, ("agreement", 1, self.agreement, self.agreement - 1, low - 1, high - 1)])

    @property
    def _deciding(self) -> "pd.Series[float]":
        return self.metrics.iloc[0 if self.uses_labels and self._labelled else -1]

    @property
    def accuracy(self) -> float:
        return float(self.metrics["after"][0]) if self._labelled else math.nan

    @property
    def drop(self) -> float:
        return 0.0 - self._deciding["delta"]

    def clearly_exceeds(self, max_drop: float) -> bool:
        return -self._deciding["high"] > max_drop

    def too_few(self, max_drop: float) -> str | None:
        """Return a sentence if there are so few samples that a single changed prediction would exceed the limit."""
        count = len(self._labelled if self.uses_labels else self.after)
        needed = math.ceil(round(1 / max_drop, 6)) if max_drop else _SAMPLES_FOR_NO_DROP
        if count >= needed:
            return None
        return (
            f"There are too few samples to tell whether the loss is within {percent(max_drop)}: "
            f"{count:,}, where at least {needed:,} are needed."
        )

    def objection(self, max_drop: float) -> str | None:
        """Return the reason why the change is not acceptable, or None if it is."""
        too_few = self.too_few(max_drop)
        if too_few and not self.clearly_exceeds(max_drop):
            return too_few
        if round(self.drop, 9) <= max_drop:  # Rounding keeps a drop of exactly the limit from failing.
            return None
        if self.uses_labels:
            return f"The accuracy falls by {_points(self.drop)} points, and the limit is {_points(max_drop)}."
        return f"{percent(self.drop)} of the predictions change, and the limit is {percent(max_drop)}."

    def describe(self, max_drop: float | None = None) -> str:
        sentences = [
            f"On {format_count(len(self.after), 'input')}, {percent(self.agreement)} of the predictions agree."
        ]
        if self._labelled:
            metric, before, after, _, low, high = self.metrics.iloc[0]
            sentences.append(
                f"{METRIC_NAMES[metric]} goes from {percent(before)} to {percent(after)} (95% interval of the change: "
                f"{_points(low)} to {_points(high)} points)."
            )
        if max_drop is not None and not self.objection(max_drop) and -self._deciding["low"] > max_drop:
            sentences.append("The measured loss is within the limit, but more samples are needed to be sure of that.")
        return " ".join(sentences)
