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
from tfexplore.runtime.formats.tensorflow import TensorFlowRunner
from tfexplore.samples.sample import Sample
from tfexplore.timing.measurements import Unit
from tfexplore.timing.profile import Profile
from tfexplore.timing.tables import as_scope, ops_table
from tfexplore.utils.formatting import format_list
from tfexplore.utils.progress import progress

_FORCED_RUNS = 3  # Each step is timed in at least this many runs.
_NO_STEP = "(boxes, labels and the rest)"
_NO_WORK = (
    op_types.IDENTITIES | op_types.SWITCHES | op_types.LOOP_EDGES | op_types.OpSet("Const|Merge|NoOp|LoopCond|_.*")
)


class StepCost(NamedTuple):
    time_ms: float  # The time in a run that applies the step.
    probability: float


class PipelineTiming:
    """Times random runs of a pipeline, and then forces more runs through the steps that those rarely applied."""

    def __init__(self, pipeline: Pipeline, samples: Sequence[Sample], runs: int) -> None:
        self.plan, self._pipeline, self._samples = pipeline.plan, pipeline, samples
        self._steps = steps_of_ops(self.plan, self.plan.program)
        self.paths: list[TimedPath] = []
        self.untimed: list[PlannedStep] = []
        pipeline.time_ops(samples[0], 0, {})  # Each kernel is built on its first call.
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
        with suppress(TfExploreError):  # For example, a branch for portrait images can fail on a landscape.
            for _ in range(_FORCED_RUNS - len(self._runs_with(step))):
                self._run(self.plan.picks_leading_to(step))
        if not self._runs_with(step):
            self.untimed.append(step)

    def _runs_with(self, step: PlannedStep) -> list[TimedPath]:
        return [path for path in self.paths if self.plan.takes(step, path.picks)]

    def step_costs(self) -> dict[str, StepCost]:
        """Return the cost of each step that ran, by step id."""
        totals: dict[str, float] = defaultdict(float)
        for op, step in self._steps.items():
            if step not in self.untimed and op.type not in _NO_WORK:
                totals[step.id] += _typical_ms(op, self._runs_with(step))
        return {id_: StepCost(ms, self._probabilities[id_]) for id_, ms in totals.items()}

    def rows(self) -> Iterator[tuple[Op, str, float, float]]:
        """Yield each op with its step's title, its expected time and its expected number of calls."""
        strata = {step: self._strata(step) for step in self.plan.steps}
        for op in (op for op in self.plan.program if op.type not in _NO_WORK):
            step = self._steps.get(op)
            weighted = strata[step] if step else [(1.0, self.paths)]
            time_ms = sum(weight * _typical_ms(op, paths) for weight, paths in weighted)
            calls = sum(weight * fmean(op.name in path.op_ms for path in paths) for weight, paths in weighted)
            if calls:
                yield op, step.title if step else _NO_STEP, time_ms, calls

    def _strata(self, step: PlannedStep) -> list[tuple[float, list[TimedPath]]]:
        """Return the runs with and without a step, each with its probability. tf.where computes the step in both."""
        probability = self._probabilities.get(step.id, 0.0)
        others = [path for path in self.paths if not self.plan.takes(step, path.picks)]
        strata = [(probability, self._runs_with(step)), (1 - probability, others)]
        return [(weight, paths) for weight, paths in strata if paths]


def _typical_ms(op: Op, paths: list[TimedPath]) -> float:
    """Return the op's mean time without its slowest run, which in a rare branch is the first."""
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
    profile.settings = {
        "graph": pipeline.graph.name,
        "samples": len(samples),
        "threads": TensorFlowRunner.default_threads,
    }
    profile.notes = [
        "The ops ran one at a time, and the latency is the sum of their times. Each time includes a call from Python, "
        "which matters for small ops. Reading and decoding the files is not included.",
        *dict.fromkeys(note for path in timing.paths for note in path.notes),
    ]
    if timing.untimed:
        profile.notes.append(
            f"These steps failed on every sample: {format_list([step.title for step in timing.untimed])}."
        )
    return profile
