"""Times a Pipeline step by step, weighting each step by the probability that a run takes it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tfexplore.augment.model import Picks, PlannedStep, TimedPath
from tfexplore.augment.paths import step_probabilities, steps_of_ops
from tfexplore.augment.pipeline import Pipeline
from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.program.program import Op
from tfexplore.samples.sample import Sample
from tfexplore.timing.measurements import Unit
from tfexplore.timing.profile import Profile
from tfexplore.timing.tables import as_scope, ops_table
from tfexplore.utils.formatting import listed
from tfexplore.utils.progress import progress

_FORCED_RUNS = 3  # the fewest through each step
_NO_STEP = "(boxes, labels and the rest)"
_NO_WORK = (
    op_types.IDENTITIES | op_types.SWITCHES | op_types.LOOP_EDGES | op_types.OpSet("Const|Merge|NoOp|LoopCond|_.*")
)


class StepCost(NamedTuple):
    time_ms: float  # in a run that takes the step
    probability: float


class PipelineTiming:
    """Runs that are left to chance, and more that are forced through the steps which those seldom took."""

    def __init__(self, pipeline: Pipeline, samples: Sequence[Sample], runs: int) -> None:
        self.plan, self._pipeline, self._samples = pipeline.plan, pipeline, samples
        self._steps = steps_of_ops(self.plan, self.plan.program)
        self.paths: list[TimedPath] = []
        self.untimed: list[PlannedStep] = []
        pipeline.time_ops(samples[0], 0, {})  # a kernel is built at its first call
        with progress("Measuring", runs) as bar:
            for _ in range(runs):
                self._run({})
                bar.update()
        self._probabilities = step_probabilities(self.plan.outline, [path.picks for path in self.paths])
        for step in self.plan.steps:
            self._force_through(step)

    def _run(self, picks: Picks) -> None:
        seed = len(self.paths)
        self.paths.append(self._pipeline.time_ops(self._samples[seed % len(self._samples)], seed, picks))

    def _force_through(self, step: PlannedStep) -> None:
        with suppress(TfExploreError):  # a branch for portraits can fail on a landscape
            for _ in range(_FORCED_RUNS - len(self._taking(step))):
                self._run(self.plan.picks_leading_to(step))
        if not self._taking(step):
            self.untimed.append(step)

    def _taking(self, step: PlannedStep) -> list[TimedPath]:
        return [path for path in self.paths if self.plan.takes(step, path.picks)]

    def step_costs(self) -> dict[str, StepCost]:
        """By the id of each step that ran."""
        totals: dict[str, float] = defaultdict(float)
        for op, step in self._steps.items():
            if step not in self.untimed and op.type not in _NO_WORK:
                totals[step.id] += _typical_ms(op, self._taking(step))
        return {id_: StepCost(ms, self._probabilities[id_]) for id_, ms in totals.items()}

    def rows(self) -> Iterator[tuple[Op, str, float, float]]:
        """Each op with its title, its expected time and its expected calls."""
        strata = {step: self._strata(step) for step in self.plan.steps}
        for op in (op for op in self.plan.program if op.type not in _NO_WORK):
            step = self._steps.get(op)
            weighted = strata[step] if step else [(1.0, self.paths)]
            time_ms = sum(weight * _typical_ms(op, paths) for weight, paths in weighted)
            calls = sum(weight * fmean(op.name in path.op_ms for path in paths) for weight, paths in weighted)
            if calls:
                yield op, step.title if step else _NO_STEP, time_ms, calls

    def _strata(self, step: PlannedStep) -> list[tuple[float, list[TimedPath]]]:
        """The runs that take a step and those that do not, in which tf.where still computes it."""
        probability = self._probabilities.get(step.id, 0.0)
        others = [path for path in self.paths if not self.plan.takes(step, path.picks)]
        strata = [(probability, self._taking(step)), (1 - probability, others)]
        return [(weight, paths) for weight, paths in strata if paths]


def _typical_ms(op: Op, paths: list[TimedPath]) -> float:
    """The mean without the slowest run, which in a rare branch is its first."""
    times = sorted(path.op_ms[op.name] for path in paths if op.name in path.op_ms)
    return fmean(times[:-1] or times) * len(times) / len(paths) if times else 0.0


def measure_pipeline(pipeline: Pipeline, samples: Sequence[Sample], runs: int) -> Profile:
    timing = PipelineTiming(pipeline, samples, runs)
    rows = list(timing.rows())
    time_ms, calls = (np.array([row[column] for row in rows]) for column in (2, 3))
    names, types = [op.name for op, *_ in rows], [op.type for op, *_ in rows]
    scopes, total = [as_scope(title) for _, title, *_ in rows], float(time_ms.sum())
    ops = ops_table(names, types, total, scopes, time_ms=time_ms, calls=calls, call_ms=time_ms / calls)
    profile = Profile(f"{pipeline.graph.name} (pipeline)", ops, total, True, len(ops), runs, total, unit=Unit.RUN)
    profile.settings = {"graph": pipeline.graph.name, "samples": len(samples)}
    profile.notes = [
        "Ops ran one at a time, and the latency is their sum. Each includes its call from Python, which inflates "
        "small ones. Reading and decoding the files is not included.",
        *dict.fromkeys(note for path in timing.paths for note in path.notes),
    ]
    if timing.untimed:
        profile.notes.append(f"No sample got through {listed([step.title for step in timing.untimed])}.")
    return profile
