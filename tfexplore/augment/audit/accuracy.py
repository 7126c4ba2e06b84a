"""Breaks a model's accuracy in an audit down by each step's option or strength."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from tfexplore.augment.audit.scores import AREA, AuditModel
from tfexplore.augment.model import Decision, Picks, Plan, PlannedStep
from tfexplore.augment.paths import walk_items
from tfexplore.utils.formatting import number, percent
from tfexplore.utils.rates import clustered_rate
from tfexplore.utils.text_columns import TEXT

CAVEAT = (
    "This measures what the given model recognises, not what a model would achieve after training with these steps."
)

_COLUMNS = {"step": TEXT, "level": TEXT, "accuracy": float, "low": float, "high": float, "runs": int}
_LEVELS = 4

_Group = tuple[str, str, pd.DataFrame]  # a step, a level, and the rows of its runs


@dataclass
class ScoredRuns:
    plan: Plan
    model: AuditModel
    runs: pd.DataFrame  # as in Audit.runs
    picks: dict[str, Picks]  # for each path in `runs`
    step_scores: pd.DataFrame

    def of_step(self, step: PlannedStep) -> pd.DataFrame:
        return self.step_scores[self.step_scores["step"] == step.id]

    def accuracy_table(self) -> pd.DataFrame:
        reached = set(self.runs["sample"].tolist())  # An interrupted audit may not have run every sample.
        plain = pd.DataFrame(
            [row for row in self.model.baseline.items() if row[0] in reached], columns=["sample", "accuracy"]
        )
        groups = [("No augmentation", "none", plain), ("All augmentation", "all", self.runs)]
        rows = []
        for step, level, runs in (*groups, *self._groups()):
            if len(runs := runs.dropna(subset="accuracy")):
                rate = clustered_rate(runs["accuracy"].to_numpy(), runs["sample"].to_numpy())
                rows.append((step, level, *rate, len(runs)))
        return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)

    def _groups(self) -> Iterator[_Group]:
        titles = Counter[str]()
        for item in dict.fromkeys(walk_items(self.plan.outline)):
            if isinstance(item, Decision):
                yield from self._by_option(item)
            elif len(scores := self.of_step(item).drop_duplicates(["sample", "seed"])):
                titles[item.title] += 1
                title = item.title + (f" #{titles[item.title]}" if titles[item.title] > 1 else "")
                levels = by_strength(scores) or ({} if item.when else {"every run": scores})
                yield from ((title, level, runs) for level, runs in levels.items())

    def _by_option(self, decision: Decision) -> Iterator[_Group]:
        taken = self.runs["path"].map({path: picks.get(decision.id) for path, picks in self.picks.items()})
        for index, option in enumerate(decision.options):
            yield decision.name, option.label, self.runs[taken.eq(index).fillna(False)]


def by_strength(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split one step's scores into equally large groups. There are none if the step's strength does not vary."""
    strengths = scores["strength"]
    if strengths.nunique() < 2:
        return {}
    bins = strengths if strengths.nunique() <= _LEVELS else pd.qcut(strengths, _LEVELS, labels=False, duplicates="drop")
    return {strength_range(group): group for _, group in scores.groupby(bins)}


def strength_range(scores: pd.DataFrame) -> str:
    """Return text such as "area kept: 8% to 25%"."""
    quantity = scores["quantity"].iloc[0]
    ends = map(percent if quantity == AREA else number, (scores["strength"].min(), scores["strength"].max()))
    return f"{quantity}: {' to '.join(dict.fromkeys(ends))}"
