"""The Audit: a row for each run, and the rates that follow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from tfexplore.augment.audit.findings import findings_of
from tfexplore.augment.checks.rates import rate_of
from tfexplore.augment.find.outline import path_probability
from tfexplore.samples.sequence import Samples
from tfexplore.wording import counted

if TYPE_CHECKING:
    from tfexplore.augment.pipeline import Pipeline


@dataclass(eq=False, repr=False)
class Audit:
    """`runs` has a row per run. pipeline.run(audit.samples[row.sample], seed=row.seed) repeats one."""

    pipeline: Pipeline
    samples: Samples
    runs: pd.DataFrame
    choices: dict[str, dict[str, str]]  # of each path that was taken
    planned: int

    def __repr__(self) -> str:
        stopped = "" if self.complete else ", interrupted"
        return f"<Audit: {counted(len(self.runs), 'run')} on {counted(len(self.samples), 'sample')}{stopped}>"

    @property
    def complete(self) -> bool:
        return len(self.runs) == self.planned

    @property
    def notes(self) -> list[str]:
        stopped = [] if self.complete else [f"Interrupted after {len(self.runs):,} of {self.planned:,} runs."]
        if self.runs["boxes_in"].notna().any() and not self.pipeline.plan.boxes:
            stopped.append("This pipeline does not carry boxes, so none were followed.")
        return stopped

    def summary(self) -> dict[str, Any]:
        """The rates and ranges over all runs. Each rate has a 95% interval, in NAME_low and NAME_high."""
        return _measures(self.runs)

    def by_path(self) -> pd.DataFrame:
        """A row per path taken: its share of the runs, its exact probability, and what summary() gives."""
        total, decisions = self.runs["path"].count(), self.pipeline.plan.decisions
        rows = [
            {"path": path, "runs": len(runs), **rate_of(len(runs), total).columns("share")}
            | {"probability": path_probability(decisions, self.choices[str(path)])}
            | _measures(runs)
            | {"choices": self.choices[str(path)]}
            for path, runs in self.runs.groupby("path")
        ]
        columns = ["path", "runs", "share", "share_low", "share_high", "probability", *_measures(self.runs), "choices"]
        table = pd.DataFrame(rows, columns=list(dict.fromkeys(columns))).astype({"probability": float})
        return table.sort_values("runs", ascending=False, kind="stable", ignore_index=True)

    def findings(self) -> pd.DataFrame:
        """What looks wrong: rule, rate (with its interval), nodes, message, remedy, and a sample and seed to see."""
        return findings_of(self)


def _measures(runs: pd.DataFrame) -> dict[str, Any]:
    followed = runs[runs["boxes_out"].notna() & (runs["boxes_in"] > 0)]
    given = followed["boxes_in"].sum()
    numbers = runs[["height", "width", "stretch", "min", "max"]].astype(float)
    return {
        "runs": len(runs),
        **rate_of((followed["boxes_out"] == 0).sum(), len(followed)).columns("no_box"),
        **rate_of((followed["boxes_in"] - followed["boxes_out"]).clip(lower=0).sum(), given).columns("boxes_lost"),
        **rate_of(followed["boxes_tiny"].sum(), given).columns("boxes_tiny"),
        **rate_of(runs["error"].count(), len(runs)).columns("failed"),
        **{
            f"{name}_{how}": float(numbers[name].agg(how))
            for name in ("height", "width", "stretch")
            for how in ("min", "median", "max")
        },
        "min": float(numbers["min"].min()),
        "max": float(numbers["max"].max()),
    }
