"""What a rule is given, and what it gives."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd

from tfexplore.augment.checks.rates import Rate, rate_of
from tfexplore.augment.model import Picks, Plan, Serving
from tfexplore.augment.trace import Step

ALWAYS = Rate(1, 1, 1)


class Evidence(NamedTuple):
    plan: Plan
    runs: pd.DataFrame  # as Audit.runs
    picks: dict[str, Picks]  # of each path in `runs`
    serving: Serving | None


class PipelineFinding(NamedTuple):
    rule: str
    rate: Rate
    nodes: list[str]
    message: str
    remedy: str
    shown_by: pd.DataFrame | None = None  # rows of the runs


class StepFault(NamedTuple):
    """A rule that needs only the steps of one run. The worker applies it to each."""

    rule: str
    locate: Callable[[list[Step]], Step | None]
    message: str
    remedy: str

    def findings(self, evidence: Evidence) -> Iterator[PipelineFinding]:
        runs = evidence.runs[evidence.runs["fault"] == self.rule]
        if len(runs):
            rate, nodes = rate_of(len(runs), len(evidence.runs)), runs["fault_node"].unique().tolist()
            yield PipelineFinding(self.rule, rate, nodes, f"{self.message}, in {rate} of runs.", self.remedy, runs)
