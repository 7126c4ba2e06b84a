"""What a rule is given, and what it gives."""

from typing import NamedTuple

import pandas as pd

from tfexplore.augment.checks.rates import Rate, rate_of
from tfexplore.augment.examination import Examination, Fault, Proof
from tfexplore.augment.model import Picks, Plan, PlannedStep, Serving

ALWAYS = Rate(1, 1, 1)
UNKNOWN = rate_of(0, 0)


class Evidence(NamedTuple):
    plan: Plan
    examination: Examination
    serving: Serving | None


class AuditedRuns(NamedTuple):
    plan: Plan
    runs: pd.DataFrame  # as Audit.runs
    picks: dict[str, Picks]  # of each path in `runs`
    faults: dict[tuple[str, str], Fault]  # by the rule and the node in `runs`
    planned: int


class PipelineFinding(NamedTuple):
    rule: str
    rate: Rate
    nodes: list[str]
    message: str
    remedy: str
    proof: Proof | None = None  # on a test picture
    shown_by: pd.DataFrame | None = None  # rows of an audit's runs

    @property
    def node(self) -> str | None:
        return self.nodes[0] if self.nodes else None


def run_through(step: PlannedStep, plan: Plan) -> Proof:
    return Proof(None, 0, plan.picks_leading_to(step))
