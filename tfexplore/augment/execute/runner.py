"""Executes a plan, either op by op or as one Session call."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import cycle, islice
from types import MappingProxyType
from typing import Any

import numpy as np
from PIL import Image

from tfexplore.augment import forcing
from tfexplore.augment.annotations import annotations_of
from tfexplore.augment.annotations.experiment import Attempt
from tfexplore.augment.annotations.feed import RESULT, Feed, Trackings
from tfexplore.augment.execute.feeding import MIXING_BATCH, feed_for
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.forcing import Forced
from tfexplore.augment.model import Picks, Plan
from tfexplore.augment.step_kinds import StepKind
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.tensorflow import kernels
from tfexplore.runtime.tensorflow.compiled import Compiled, InvalidOpError, can_compile
from tfexplore.runtime.tensorflow.interpreter import Execution, Interpreter, Randomness, Values
from tfexplore.samples.images import resized
from tfexplore.samples.sample import Sample

_NOTHING: Mapping[Any, Any] = MappingProxyType({})


class Runner:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.interpreter = Interpreter(plan.program, plan.runs_python)
        ends = [end for annotation in plan.annotations.values() for end in annotation.ends]
        self.outputs = list(dict.fromkeys([*(port.output for port in plan.ports), *ends]))
        self.selectors = {str(s.tensor): s.tensor for decision in plan.decisions for s in decision.cases}
        self._compiled: dict[Hashable, Compiled | None] = {}
        self._affected_by = lru_cache(1)(self._ops_affected_by)

    def feed(self, sample: Sample, trackings: Trackings, partners: Sequence[Sample] = ()) -> Feed:
        plan = self.plan
        partners = partners if plan.mixes_images else ()
        if not plan.batching or plan.partners or "N" in plan.image.layout:
            return feed_for(plan, sample, trackings, partners)
        # The batch is formed inside the pipeline, so each partner first goes through the maps before batch().
        feed = feed_for(plan, sample, trackings)
        for seed, partner in enumerate(islice(cycle(partners), MIXING_BATCH - 1)):
            image = resized(partner.image, sample.image.shape[:2], Image.Resampling.BILINEAR)
            partner_feed = feed_for(plan, replace(sample, image=image), trackings)
            feed.batch_partners.append(self._batch_elements(partner_feed, partner_feed.tensors, Randomness(seed)))
        return feed

    def execute(
        self, feed: Feed, seed: int, forced: Forced = _NOTHING, draws: Mapping[str, Array] = _NOTHING
    ) -> RunReadout:
        forced_selectors = {selector.tensor for decision in forced for selector in decision.cases}
        # A selector that is itself a random op is replayed like other random ops, once for each loop iteration.
        given = {t: draws[key] for key, t in self.selectors.items() if key in draws and not self.plan.program[t].stream}
        replayed = {tensor: value for tensor, value in given.items() if tensor not in forced_selectors}
        overrides = replayed | forcing.overrides(self.plan, forced)
        randomness = Randomness(seed, draws, forcing.RandomForcer(self.plan, forced) if forced else None)
        tensors = self._with_batches(feed, feed.tensors | overrides, randomness)
        run = RunReadout(feed, self.interpreter.run(self.outputs, tensors, randomness))
        # An overridden predicate is recorded with the random values, so that `draws` alone replays the run.
        run.execution.draws |= {str(t): value for t, value in overrides.items() if run.read(t) is not None}
        return run

    def attempt(
        self, feed: Feed, seed: int, picks: Picks, only: Sequence[Tensor] = (), draws: Mapping[str, Array] = _NOTHING
    ) -> RunReadout:
        """Make a test run that computes all outputs, or `only` some tensors. Its random values need not be complete."""
        return RunReadout(feed, self._run_lazily(feed, seed, picks, only or self.outputs, draws))

    def repeat_with(
        self, run: RunReadout, attempt: Attempt, changed: Tensor, value: Array, wanted: Tensor
    ) -> Array | None:
        """Return what a tensor would hold in a test run, if an earlier tensor had another value."""
        stale, values = self._affected_by(changed.node), run.execution.values
        known = {name: outputs for name, outputs in values.items() if name not in stale}
        if outputs := values.get(changed.node):  # Otherwise the op's inputs would be computed, although it is fed.
            known[changed.node] = [*outputs[: changed.port], kernels.constant(value), *outputs[changed.port + 1 :]]
        feed = replace(run.feed, tensors=run.feed.tensors | {changed: value})
        return RunReadout(feed, self._run_lazily(feed, *attempt, [wanted], _NOTHING, known)).read(wanted)

    def _ops_affected_by(self, node: str) -> set[str]:
        """Return the ops that depend on a node. A loop can only run from its start, so it counts as a whole."""
        downstream = self.plan.program.wiring.downstream
        later, loops = downstream([node]), self.interpreter.loops.values()
        return later | downstream(name for loop in loops if not later.isdisjoint(loop.members) for name in loop.members)

    def _run_lazily(
        self,
        feed: Feed,
        seed: int,
        picks: Picks,
        outputs: Sequence[Tensor],
        draws: Mapping[str, Array],
        known: Values | None = None,
    ) -> Execution:
        forced = forcing.resolve(self.plan, picks)
        randomness = Randomness(seed, draws, forcing.RandomForcer(self.plan, forced))
        tensors = self._with_batches(feed, feed.tensors | forcing.overrides(self.plan, forced), randomness)
        return self.interpreter.run(outputs, tensors, randomness, is_lazy=True, known=known)

    def execute_quickly(self, feed: Feed, seed: int, forced: Forced = _NOTHING, with_steps: bool = False) -> RunReadout:
        """Run as one Session call if possible. Steps from such a run lack `kept` and most parameters."""
        is_plain = not feed.batch_partners and not forcing.overrides(self.plan, forced)
        if is_plain and (compiled := self._compiled_for(feed, with_steps)):
            randomness = Randomness(seed, steer=forcing.RandomForcer(self.plan, forced) if forced else None)
            with suppress(InvalidOpError):  # The interpreter then names the op, and keeps the steps before it.
                return RunReadout(feed, compiled.run(feed.tensors, randomness))
        return self.execute(feed, seed, forced)

    def _with_batches(self, feed: Feed, tensors: dict[Tensor, Array], randomness: Randomness) -> dict[Tensor, Array]:
        """Add the result of each batch() of this sample and its partners, provided that their shapes match."""
        if not feed.batch_partners:
            return tensors
        batches = {}
        for name, own in self._batch_elements(feed, tensors, randomness).items():
            elements: list[Any] = [own, *(partner[name] for partner in feed.batch_partners)]
            if any(element is None or element.shape != elements[0].shape for element in elements):
                return tensors
            fixed_size = self.plan.program.ops[name].attr("N")
            batches[Tensor(name)] = np.stack(list(islice(cycle(elements), fixed_size)) if fixed_size > 1 else elements)
        return batches | tensors

    def _batch_elements(self, feed: Feed, tensors: dict[Tensor, Array], randomness: Randomness) -> dict[str, Any]:
        """Return what one sample adds to each batch(), or None where the run does not get that far."""
        inputs = {name: self.plan.program.ops[name].inputs[0] for name in self.plan.batching}
        run = RunReadout(feed, self.interpreter.run(inputs.values(), tensors, randomness))
        return {name: run.stored(tensor) for name, tensor in inputs.items()}

    def _compiled_for(self, feed: Feed, with_steps: bool) -> Compiled | None:
        watched = (*self.selectors.values(), *(self._step_tensors(feed.trackings) if with_steps else ()))
        ends = [each.sources[RESULT].candidates[0] for each in feed.trackings.values() if each.sources]
        outputs = (*(port.output for port in (self.plan.image, self.plan.labels) if port), *ends)
        if (key := (outputs, watched)) not in self._compiled:
            self._compiled[key] = None
            if can_compile(self.plan.program):
                inputs = {
                    t: "string" if value.dtype == object else value.dtype.name for t, value in feed.tensors.items()
                }
                with suppress(InvalidOpError):
                    self._compiled[key] = Compiled(self.plan.program, inputs, list(dict.fromkeys(outputs)), watched)
        return self._compiled[key]

    def _step_tensors(self, trackings: Trackings) -> Iterator[Tensor]:
        """Yield the tensors that the per-run checks read."""
        for step in self.plan.steps:
            yield step.tensor
            yield from (condition.selector.tensor for condition in step.when)
            for name, (sources, *_) in trackings.items():
                if step.id in sources and (
                    annotations_of(self.plan)[name].is_read_in_audits or not sources[RESULT].is_trusted
                ):
                    yield from sources[step.id].candidates
            if step.kind is StepKind.BRIGHTNESS:
                for parameter in step.parameters:
                    yield from (parameter.amount, *parameter.operands, *self.plan.program.ops[parameter.draw].inputs)
