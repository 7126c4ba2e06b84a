"""The Audit, which has a row for each run and computes rates from those rows."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Protocol

import pandas as pd

from tfexplore.augment.audit.accuracy import CAVEAT, ScoredRuns
from tfexplore.augment.audit.changes import AuditChanges, changes_between, counts_per_run
from tfexplore.augment.audit.harm import harmful_steps
from tfexplore.augment.checks import findings_from
from tfexplore.augment.checks.evidence import AuditedRuns, PipelineFacts, Problems, RunEvidence
from tfexplore.augment.model import Choices, Picks, Plan
from tfexplore.augment.paths import path_probability
from tfexplore.augment.settings.setting import Setting
from tfexplore.errors import Argument, TfExploreError
from tfexplore.findings import Finding, findings_table
from tfexplore.samples.sequence import Samples
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count
from tfexplore.utils.rates import rate_of
from tfexplore.utils.text_columns import TEXT

_FINDING_COLUMNS = {
    "rule": TEXT, "rate": float, "rate_low": float, "rate_high": float, "nodes": object, "message": TEXT,
    "remedy": TEXT, "sample": "Int64", "seed": "Int64",
}  # fmt: skip


class AuditedPipeline(Protocol):
    """What an Audit needs of the Pipeline that made it."""

    @property
    def plan(self) -> Plan: ...
    @property
    def evidence(self) -> PipelineFacts: ...
    @property
    def settings_by_id(self) -> dict[str, Setting]: ...


@dataclass(eq=False, repr=False)
class Audit(Displayable):
    """The results of many runs of a pipeline. `Pipeline.audit` returns one.

    Attributes:
        samples: The data set.
        runs: A row per run. `pipeline.run(audit.samples[row.sample], seed=row.seed)` repeats one. An audit
            with a model also has the column `accuracy`.
    """

    pipeline: AuditedPipeline
    samples: Samples
    runs: pd.DataFrame
    picks: dict[str, Picks]
    problems: Problems
    planned: int
    scored: ScoredRuns | None = None
    remarks: list[str] = field(default_factory=list)  # further notes, from the command that ran the audit

    def __repr__(self) -> str:
        stopped = "" if self.complete else ", interrupted"
        return f"<Audit: {format_count(len(self.runs), 'run')} on {self.coverage}{stopped}>"

    @property
    def coverage(self) -> str:
        """The number of samples that were run, as text such as "3 of 4 samples"."""
        reached, whole = self.runs["sample"].nunique(), format_count(len(self.samples), "sample")
        return whole if reached == len(self.samples) else f"{reached:,} of {whole}"

    @property
    def choices(self) -> dict[str, Choices]:
        """For each path in `runs`, the option that it takes at each decision."""
        return {path: self.pipeline.plan.choices(picks) for path, picks in self.picks.items()}

    @property
    def complete(self) -> bool:
        """False if the audit was interrupted."""
        return len(self.runs) == self.planned

    @property
    def notes(self) -> list[str]:
        """Caveats about the figures, such as an interrupt or samples that were skipped."""
        notes = list(self.samples.notes)
        if not self.complete:
            notes.append(
                f"The audit was interrupted after {len(self.runs):,} of {self.planned:,} runs, on {self.coverage}."
            )
        notes += self.remarks
        if self.runs["boxes_in"].notna().any() and not self.pipeline.plan.boxes:
            notes.append("This pipeline has no input for boxes, so the audit has no figures about boxes.")
        return list(dict.fromkeys([*notes, *self.scored.model.notes, CAVEAT])) if self.scored else notes

    def summary(self) -> dict[str, Any]:
        """Return the rates and ranges over all runs. Each rate has a 95% interval, in NAME_low and NAME_high."""
        return _measures(self.runs)

    def by_path(self) -> pd.DataFrame:
        """Return a row per path taken: its share of the runs, its exact probability, and the fields of `summary()`."""
        total, plan = self.runs["path"].count(), self.pipeline.plan
        rows = [
            {"path": path, "runs": len(runs), **rate_of(len(runs), total).columns("share")}
            | {"probability": path_probability(plan, self.picks[str(path)])}
            | _measures(runs)
            | {"choices": plan.choices(self.picks[str(path)])}
            for path, runs in self.runs.groupby("path")
        ]
        columns = ["path", "runs", "share", "share_low", "share_high", "probability", *_measures(self.runs), "choices"]
        table = pd.DataFrame(rows, columns=list(dict.fromkeys(columns)))
        table = table.astype(dict.fromkeys(table.columns.drop(["path", "runs", "choices"]), float))
        return table.sort_values("runs", ascending=False, kind="stable", ignore_index=True)

    def accuracy(self) -> pd.DataFrame:
        """Return the model's accuracy without augmentation, with all of it, and by each step's option or strength.

        The columns are step, level, accuracy, low, high and runs. A step's row has the accuracy on the final images of
        the runs that had that level. The 95% interval, from low to high, allows for repeated runs of a sample.
        """
        if self.scored is None:
            raise TfExploreError("This audit has no model. Run it again with ", Argument("model"), ".")
        return self.scored.accuracy_table()

    def compare(self, other: "Audit") -> AuditChanges:
        """Return a row per measure: measure, before, after, delta, and the 95% interval of delta in low and high.

        Its `attrs["mended"]` and `attrs["new"]` list the rules of the findings that disappeared and appeared.

        Args:
            other: The audit after a change, with the same samples and seed, by which the runs are paired.
        """
        if not isinstance(other, Audit):
            raise TfExploreError(
                f"Expected an Audit, not a {type(other).__name__}. Pass the result of pipeline.audit()."
            )
        names = [[audit.samples.name(index) for index in range(len(audit.samples))] for audit in (self, other)]
        if any(ours != theirs for ours, theirs in zip(*names, strict=False)):
            raise TfExploreError("The audits used different samples. Run both with the same samples and seed.")
        changes = changes_between(self.runs, other.runs)
        before, after = ({finding.rule for finding in audit.found} for audit in (self, other))
        changes.attrs |= {"mended": sorted(before - after), "new": sorted(after - before), "notes": []}
        if not (self.complete and other.complete):
            changes.attrs["mended"] = []  # A finding may be missing only because its runs were not made.
            compared = f"{changes.attrs['runs']:,} of {min(self.planned, other.planned):,}"
            changes.attrs["notes"] = [f"An audit was interrupted, so only {compared} runs are compared."]
        return changes

    @cached_property
    def found(self) -> list[Finding[RunEvidence]]:
        """The rows of `findings()` as objects, each with a run that shows the problem."""
        audited = AuditedRuns(self.pipeline.plan, self.runs, self.picks, self.problems, self.planned)
        harmful = harmful_steps(self.scored, list(self.pipeline.settings_by_id.values())) if self.scored else ()
        return [*findings_from(self.pipeline.evidence, audited), *harmful]

    def findings(self) -> pd.DataFrame:
        """Return a row per finding: rule, rate, rate_low, rate_high, nodes, message, remedy, sample, seed.

        The sample and seed identify a run that shows the problem. The findings of `check` are included, without them.
        """
        return findings_table(self.found, _FINDING_COLUMNS)


def _measures(runs: pd.DataFrame) -> dict[str, Any]:
    measures: dict[str, Any] = {"runs": len(runs)}
    counts = counts_per_run(runs)
    for name in ("no_box", "boxes_lost", "boxes_tiny", "failed"):
        measures |= rate_of(*(int(part.sum()) for part in counts[name])).columns(name)
    for name, statistic in product(("height", "width", "stretch"), ("min", "median", "max")):
        measures[f"{name}_{statistic}"] = float(runs[name].astype(float).agg(statistic))
    return measures | {"min": float(runs["min"].min()), "max": float(runs["max"].max())}
