"""Runs a plan without some of its steps, and returns only the resulting images."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tfexplore.augment.execute.runner import Runner
from tfexplore.augment.model import Plan, PlannedStep
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import DTYPE_NUMBERS, Array
from tfexplore.program.program import Op, Program
from tfexplore.samples.sample import Sample


def plain_results(plan: Plan, skipped: Collection[str], images: Sequence[Array], are_fitted: bool) -> list[Array]:
    """Return the results without the steps whose ids are `skipped`. Images that `are_fitted` are fed unchanged."""
    ops = dict(plan.program.ops)
    for step in (step for step in plan.steps if step.id in skipped):
        ops[step.tensor.node] = _bypass(step, plan.program)
    runner = Runner(replace(plan, program=Program(ops.values())))
    results = []
    for image in images:
        feed = runner.feed(Sample(np.zeros(image.shape[-3:], np.uint8) if are_fitted else image).loaded(), {})
        if are_fitted:
            entry = feed.tensors[plan.image.entry]
            feed.tensors[plan.image.entry] = np.resize(image, entry.shape[:-3] + image.shape[-3:]).astype(entry.dtype)
        run = runner.attempt(feed, 0, {}, only=[plan.image.output])
        if (result := run.image(plan.image.output)) is None:
            blocker = run.blocker(plan.image.output)
            reason = f"stops at node {blocker.node!r}: {blocker.reason}" if blocker else "does not return an image"
            raise TfExploreError(f"The pipeline {reason}. End the pipeline earlier with load_pipeline(..., output=).")
        results.append(np.array(result))
    return results


def _bypass(step: PlannedStep, program: Program) -> Op:
    op = Op(step.tensor.node, "Identity", [step.source])
    before, after = program.dtype(step.source), program.dtype(step.tensor)
    if before and after and before != after:
        op.type = "Cast"
        op.proto.attr["SrcT"].type, op.proto.attr["DstT"].type = DTYPE_NUMBERS[before], DTYPE_NUMBERS[after]
    op.proto.op = op.type
    return op
