"""The facts that the checks read, and the evidence that they attach to their findings."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeAlias

import pandas as pd

from tfexplore.augment.model import Picks, Plan, PlannedStep, Serving
from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.findings import Finding
from tfexplore.program.data_source import DataSource
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import percent
from tfexplore.utils.rates import Rate, rate_of


class ExampleRun(NamedTuple):
    """A run that demonstrates a finding."""

    sample: Sample | None  # None if any image shows the problem
    seed: int
    picks: Picks


@dataclass(frozen=True)
class RunEvidence:
    """How often a problem occurred, and a run that shows it."""

    affected: int = 0
    total: int = 0  # 0 if the rate is unknown
    example: ExampleRun | None = None
    is_certain: bool = False  # The graph's structure shows that the problem always occurs.
    # The remaining fields are set only for findings that an audit measured on the user's samples.
    unit: str = ""  # what was counted
    sample: int | None = None
    seed: int | None = None

    @classmethod
    def certain(cls, plan: Plan, step: PlannedStep | None = None) -> Self:
        """Return the evidence for a problem that always occurs. The example run goes through `step`."""
        return cls(example=ExampleRun(None, 0, plan.picks_leading_to(step) if step else {}), is_certain=True)

    @classmethod
    def measured(cls, affected: int, total: int, unit: str, examples: pd.DataFrame) -> Self:
        """Return the evidence from an audit. `examples` has rows of `Audit.runs` that show the problem."""
        sample, seed = examples[["sample", "seed"]].iloc[0].tolist()
        return cls(affected, total, unit=unit, sample=sample, seed=seed)

    @property
    def estimate(self) -> Rate:
        return Rate(1, 1, 1) if self.is_certain else rate_of(self.affected, self.total)

    # These are columns of Audit.findings().
    rate = property(lambda self: self.estimate.rate)
    rate_low = property(lambda self: self.estimate.low)
    rate_high = property(lambda self: self.estimate.high)

    @property
    def label(self) -> str:
        return f"{percent(self.rate)} of {self.unit}" if self.unit else ""


# The findings about single runs of an audit, by rule and node.
Problems: TypeAlias = dict[tuple[str, str | None], Finding[RunEvidence]]


@dataclass
class Examination:
    """What the worker observed when it ran a pipeline on test images."""

    runs: int = 0
    problems: dict[Finding[RunEvidence], list[ExampleRun]] = field(default_factory=dict)  # found in single runs
    findings: list[Finding[RunEvidence]] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)  # phrases such as "the alignment of the boxes"
    varying: set[str] = field(default_factory=set)  # the ids of the steps whose result is random
    encodings: dict[str, PixelEncoding] = field(default_factory=dict)  # after each step, by step id
    reversing_channels: set[str] = field(default_factory=set)  # the ids of the flips that also swap red and blue
    unchecked: dict[str | None, Finding[RunEvidence]] = field(default_factory=dict)  # by node


class PipelineFacts(NamedTuple):
    plan: Plan
    examination: Examination
    serving: Serving | None
    source: DataSource


class AuditedRuns(NamedTuple):
    plan: Plan
    runs: pd.DataFrame  # as in Audit.runs
    picks: dict[str, Picks]  # for each path in `runs`
    problems: Problems
    planned: int
