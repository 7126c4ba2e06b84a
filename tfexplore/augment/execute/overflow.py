"""Detects integer pixels that overflow, so that white turns black or black turns white."""

from collections.abc import Iterator

import numpy as np

from tfexplore.augment.annotations.experiment import Experiment
from tfexplore.augment.checks.evidence import ExampleRun, RunEvidence
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.execute.runner import Runner
from tfexplore.augment.model import Plan, PlannedStep
from tfexplore.findings import Finding
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op
from tfexplore.samples.box_formats import Size
from tfexplore.samples.sample import Sample

_PIXEL_TYPES = ("uint8", "int8", "uint16")
_EXACT = {"Add": np.add, "AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "Cast": np.trunc}
_UNFORCED_RUNS = 12
_RAMPS = 6  # Each ramp goes from black to white, so that even a small crop has both.
_MIN_SHARE = 0.005  # of the values; an overflow in fewer is an artefact of interpolation


def overflows(runner: Runner, experiment: Experiment) -> Iterator[Finding[RunEvidence]]:
    """An op is reported only if clipping its result changes the image, since a Select may discard those values."""
    plan = runner.plan
    if not (ops := _candidates(plan)):
        return
    sample = Sample(_ramps(experiment.size), name="test image")
    feed = runner.feed(sample, {})
    steps = {op: _step_with(op, plan) for op in ops}
    for attempt in experiment.attempts(filter(None, steps.values()), _UNFORCED_RUNS, per_branch=2):
        run = runner.attempt(feed, *attempt, only=[plan.image.output])
        for op in list(ops):
            if (clipped := _clipped_result(op, run)) is None or (result := run.read(plan.image.output)) is None:
                continue
            other = runner.repeat_with(run, attempt, op.output, clipped, plan.image.output)
            if other is not None and other.shape == result.shape and (other != result).mean() > _MIN_SHARE:
                ops.remove(op)
                yield _finding(op, steps[op], ExampleRun(sample, *attempt))


def _step_with(op: Op, plan: Plan) -> PlannedStep | None:
    later = plan.program.wiring.downstream([op.name])
    return next((step for step in plan.steps if step.tensor.node in later), None)


def _candidates(plan: Plan) -> list[Op]:
    program, later = plan.program, plan.program.wiring.downstream([plan.image.entry.node])
    ops = [op for op in program if op.type in _EXACT and op.name in later and op.dtypes[0] in _PIXEL_TYPES]
    clips = op_types.BOUNDS | op_types.OpSet("ClipByValue")
    return [op for op in ops if op.type != "Cast" or program[op.inputs[0]].type not in clips]


def _ramps(size: Size) -> Array:
    phases = np.add.outer(*(np.arange(side) * _RAMPS / sum(size) for side in size))
    levels = (1.2 * np.abs(2 * (phases % 1) - 1) - 0.1).clip(0, 1)
    return np.repeat(np.rint(255 * levels).astype(np.uint8)[..., None], 3, axis=2)


def _clipped_result(op: Op, run: RunReadout) -> Array | None:
    """Return what the op would output if it clipped its result, or None if nothing overflowed."""
    actual, inputs = run.read(op.output), [value for value in map(run.read, op.inputs) if value is not None]
    if actual is None or actual.ndim < 2 or len(inputs) < len(op.inputs):
        return None
    exact = np.nan_to_num(_EXACT[op.type](*(value.astype(float) for value in inputs)))
    clipped = exact.clip(np.iinfo(actual.dtype).min, np.iinfo(actual.dtype).max)
    return clipped.astype(actual.dtype) if (clipped != exact).mean() > _MIN_SHARE else None


def _finding(op: Op, step: PlannedStep | None, example: ExampleRun) -> Finding[RunEvidence]:
    where = f"In '{step.title}', pixel values" if step else "Pixel values"
    return Finding(
        "wrapped-values",
        f"{where} leave the range of {op.dtypes[0]} and wrap round, so white can turn black and black can turn white.",
        "Convert the image to float32 for the calculation, and convert it back with tf.saturate_cast.",
        RunEvidence(example=example),
        (step.node if step else op.name,),
    )
