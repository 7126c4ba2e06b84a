"""Runs a plan on one sample."""

import gc
import pickle
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from tfexplore.augment import forcing
from tfexplore.augment.execute.box_trial import box_format_of
from tfexplore.augment.execute.feeding import Feed, feed_for
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.forcing import Forced
from tfexplore.augment.model import Plan
from tfexplore.augment.trace import Request, StoppedError, Trace
from tfexplore.graph.tensors import Array
from tfexplore.runtime.tensorflow.compiled import Compiled, InvalidOpError, can_compile
from tfexplore.runtime.tensorflow.interpreter import Blocked, Interpreter, Randomness
from tfexplore.samples.box_formats import USUAL, BoxFormat, are_plausible
from tfexplore.samples.sample import Sample

_NOTHING: Mapping[Any, Any] = MappingProxyType({})


class Runner:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.interpreter = Interpreter(plan.program)
        self.outputs = [port.output for port in plan.ports]
        self.selectors = {str(s.tensor): s.tensor for decision in plan.decisions for s in decision.cases}

    def feed(self, sample: Sample) -> Feed:
        return feed_for(self.plan, sample, USUAL if sample.boxes is None else self.box_format)

    @cached_property
    def box_format(self) -> BoxFormat:
        return box_format_of(self.plan, self.execute)

    def execute(
        self, feed: Feed, seed: int, forced: Forced = _NOTHING, draws: Mapping[str, Array] = _NOTHING
    ) -> RunReadout:
        steered = {selector.tensor for decision in forced for selector in decision.cases}
        # A selector that is itself a draw is replayed as one, anew in each turn of a loop.
        given = {t: draws[key] for key, t in self.selectors.items() if key in draws and not self.plan.program[t].stream}
        replayed = {tensor: value for tensor, value in given.items() if tensor not in steered}
        overrides = replayed | forcing.overrides(self.plan, forced)
        randomness = Randomness(seed, draws, forcing.Steering(self.plan, forced) if forced else None)
        run = RunReadout(self.plan, feed, self.interpreter.run(self.outputs, feed.tensors | overrides, randomness))
        # An overridden predicate is recorded like a draw, so that the draws alone replay the run.
        run.execution.draws |= {str(t): value for t, value in overrides.items() if run.read(t) is not None}
        return run

    @cached_property
    def compiled(self) -> Compiled | None:
        plan = self.plan
        if not can_compile(plan.program):
            return None
        inputs = {port.entry: port.dtype for port in (*plan.ports, *plan.partners, *plan.stand_ins)}
        try:
            return Compiled(plan.program, inputs, self.outputs, self.selectors.values())
        except InvalidOpError:
            return None

    def execute_quickly(self, feed: Feed, seed: int, forced: Forced = _NOTHING) -> RunReadout:
        """For the results, choices and draws alone: the run may have no steps, nor say which boxes were kept."""
        port, boxes = self.plan.boxes, feed.sample.boxes
        is_padded = port and boxes is not None and feed.tensors[port.entry].size != boxes.size
        if not is_padded and not forcing.overrides(self.plan, forced) and self.compiled:
            randomness = Randomness(seed, steer=forcing.Steering(self.plan, forced) if forced else None)
            with suppress(InvalidOpError):  # the interpreter then says which op, and keeps the steps before it
                return RunReadout(self.plan, feed, self.compiled.run(feed.tensors, randomness))
        return self.execute(feed, seed, forced)

    def trace(self, sample: Sample, request: Request) -> Trace:
        seed, force, draws, with_steps = request
        feed, forced = self.feed(sample), forcing.resolve(self.plan, force)
        follows_boxes = self.plan.boxes and sample.labels is not None and not feed.feeds_labels
        if with_steps or draws or follows_boxes:
            run = self.execute(feed, seed, forced, draws)
        else:
            run = self.execute_quickly(feed, seed, forced)
        if self.blocker(run) and self.selectors.keys() & run.execution.draws.keys():
            # A branch for portraits can fail on a landscape that was forced into it.
            turned = self.execute(self.feed(_turned(sample)), seed, forced, draws)
            if not self.blocker(turned):
                turned.feed.notes.append("This path needs an image of the other orientation, so it was turned 90°.")
                run = turned
        trace = self._trace(run, seed, with_steps or bool(self.blocker(run)))
        if blocker := self.blocker(run):
            raise StoppedError(blocker.node, blocker.reason, trace)
        return trace

    def blocker(self, run: RunReadout) -> Blocked | None:
        output = self.plan.image.output
        if run.raw(output) is None:
            return Blocked(output.node, "no branch leads to it for these draws")
        return run.blocker(output)

    def _trace(self, run: RunReadout, seed: int, with_steps: bool) -> Trace:
        plan, feed, steps = self.plan, run.feed, run.steps() if with_steps else []
        image = run.image(plan.image.output)
        boxes, kept = run.final_boxes()
        labels = run.labels(kept)
        if plan.labels and feed.feeds_labels and (made := run.read(plan.labels.output)) is not None:
            made = made[0] if made.ndim > int(bool(plan.boxes)) and "N" in plan.image.layout else made
            labels = made[: len(boxes)] if boxes is not None and made.ndim else made
        notes, picks = list(feed.notes), run.picks(plan.outline)
        if boxes is not None and not are_plausible(boxes):
            notes.append("The graph turns the boxes into another format, so they are given and drawn as it made them.")
        for name, port in (("boxes", plan.boxes), ("masks", plan.masks)):
            if port and getattr(feed.sample, name) is not None and (blocker := run.blocker(port.output)):
                notes.append(f"The {name} stop at node {blocker.node!r}: {blocker.reason}.")
        return Trace(
            image=steps[-1].image if image is None else image,
            boxes=boxes,
            labels=labels,
            masks=run.masks([plan.masks.output] if plan.masks else []),
            seed=seed,
            choices=plan.choices(picks),
            picks=picks,
            draws=run.execution.draws,
            notes=notes,
            fetch_steps=steps.copy,
        )


def _turned(sample: Sample) -> Sample:
    boxes = None if sample.boxes is None else np.abs(sample.boxes[:, [3, 0, 1, 2]] - [1, 0, 1, 0])
    masks = None if sample.masks is None else np.rot90(sample.masks, axes=(1, 2))
    return replace(sample, image=np.rot90(sample.image), boxes=boxes, masks=masks)


@lru_cache(maxsize=8)
def runner_for(pickled_plan: bytes) -> Runner:
    """Every task carries its plan, so that any worker can take it; preparing it is done once."""
    runner = Runner(pickle.loads(zlib.decompress(pickled_plan)))
    gc.freeze()  # or each full collection walks all of TensorFlow's objects
    return runner


def run(pickled_plan: bytes, sample: Sample, request: Request) -> Trace:
    return runner_for(pickled_plan).trace(sample, request)
