"""The stepper: one run of a pipeline, step by step, with its branches to click."""

import secrets
from typing import Any, NamedTuple

import traitlets

from tfexplore.augment import forcing
from tfexplore.augment.find.outline import list_paths, path_probability
from tfexplore.augment.pipeline import Pipeline, checked_seed
from tfexplore.augment.trace import Request, Step, StoppedError, Trace
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.tensors import Array
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.viewers.augment import pictures, railroad
from tfexplore.viewers.base import Viewer, action
from tfexplore.viewers.previews import render
from tfexplore.wording import number, percent

_GALLERY_PATHS = 64
_LISTED_SAMPLES = 500


class Stepper(Viewer):
    """`trace` is the run on show and `step` the index of its current step."""

    script = "stepper"
    pieces = ("stages", "diagram", "samples", "run", "current", "gallery")

    step = traitlets.Int(0)

    def __init__(
        self,
        pipeline: Pipeline,
        samples: Samples,
        seed: int = 0,
        force: dict[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.pipeline, self.samples, self.seed = pipeline, samples, checked_seed(seed)
        self.forced = dict(force or {})
        self.pins: dict[str, Array] = {}
        self.trace: Trace | None = None
        self._listed: list[Sample | int] = list(range(min(len(samples), _LISTED_SAMPLES)))
        self._names = [samples.name(index) for index in range(len(self._listed))]
        self._chosen = 0
        self._loaded: Sample | None = None
        self.publish(diagram=railroad.diagram(pipeline.plan.outline), stages=_stage_views(pipeline))
        with self.reporting():
            self.choose_sample(0)

    def description(self) -> str:
        return f"Augmentation stepper: {self.pipeline!r}"

    def preview(self) -> str:
        steps = self.trace.steps if self.trace else []
        frames = [(pictures.with_boxes_drawn(step, 180), step.title, "") for step in steps]
        return render("pictures", title=repr(self.pipeline)[1:-1], frames=frames, notes=[self.panel.problem])

    @action
    def choose_sample(self, index: int) -> None:
        self._chosen, self._loaded, self.pins = index, None, {}
        self._run()

    @action
    def upload(self, name: str, content: bytes) -> None:
        self.add_sample(Sample(Source(name, content), name=name).loaded())

    def add_sample(self, sample: Sample) -> None:
        if sample not in self._listed:
            self._listed.append(sample)
            self._names.append(sample.name or f"image {len(self._listed)}")
        self.choose_sample(self._listed.index(sample))

    @action
    def reseed(self, seed: int | None = None) -> None:
        self.seed, self.pins = secrets.randbelow(100_000) if seed is None else checked_seed(seed), {}
        self._run()

    @action
    def force(self, choices: dict[str, str], step_key: str | None = None) -> None:
        """Take these options. Earlier choices stay, where they can still be reached."""
        forced = dict(choices)
        forcing.resolve(self.pipeline.plan, forced)
        for name, option in self.forced.items():
            if name not in forced and self._is_possible(forced | {name: option}):
                forced[name] = option
        self.forced = forced
        self._run(step_key)
        self._announce()

    @action
    def release(self, decision: str | None = None) -> None:
        """Leave one decision to chance again, or with None all of them, and all pinned amounts."""
        self.forced = {name: option for name, option in self.forced.items() if decision not in (name, None)}
        self.pins = self.pins if decision else {}
        self._run()

    @action
    def pin(self, dial: int, value: float) -> None:
        """Fix an amount of the current step."""
        if self.trace:
            step = self.trace.steps[self.step]
            self.pins |= step.dials[dial].pinned(value)
            self._run(railroad.step_key(step))

    @action
    def go_to(self, step: int) -> None:
        self.step = step
        self._announce()

    def follow(self, nodes: list[str], function: str | None) -> None:
        """Go to a node's step, forcing the branch that it is in."""
        plan = self.pipeline.plan
        for recipe in (recipe for recipe in plan.recipes if recipe.node in nodes):
            key = railroad.step_key(recipe)
            keys = [railroad.step_key(step) for step in self.trace.steps] if self.trace else []
            if key in keys:
                self.step = keys.index(key)
            else:
                self.force({decision.name: option.label for decision, option in plan.options_holding(recipe)}, key)
            return

    def _announce(self) -> None:
        if self.trace and 0 <= self.step < len(self.trace.steps):
            self.on_select([self.trace.steps[self.step].node], self.trace.steps[self.step].function)

    @action
    def show_gallery(self) -> None:
        cards = [
            {
                "choices": choices,
                "words": words,
                "chance": chance,
                "problem": problem,
                **pictures.view_of(step, 260),
            }
            for choices, words, chance, step, problem in gallery(self.pipeline, self._sample(), self.seed)
        ]
        self.publish(gallery={"cards": cards, "count": f"{self.pipeline.path_count:,}"})

    @traitlets.observe("step")
    def _show_step(self, _: Any) -> None:
        self.publish(current=self.step)
        self._announce()

    def _is_possible(self, force: dict[str, str]) -> bool:
        try:
            forcing.resolve(self.pipeline.plan, force)
        except TfExploreError:
            return False
        return True

    def _sample(self) -> Sample:
        if self._loaded is None:
            listed = self._listed[self._chosen]
            self._loaded = (self.samples[listed] if isinstance(listed, int) else listed).loaded()
        return self._loaded

    def _run(self, step_key: str | None = None) -> None:
        self.publish(samples={"names": list(self._names), "chosen": self._chosen}, gallery=None)
        self.trace, problem = _attempt(self.pipeline, self._sample(), self.seed, self.forced, self.pins)
        steps = self.trace.steps
        keys = [railroad.step_key(step) for step in steps]
        run = {
            "seed": str(self.seed),
            "forced": dict(self.forced),
            "isPinned": bool(self.pins),
            "choices": self.trace.choices,
            "isWhole": problem is None,
            "chance": _chance(self.pipeline, self.trace.choices),
            "steps": [self._step_view(step) for step in steps],
            "notes": [*self.pipeline.notes, *self.trace.notes],
        }
        self.step = keys.index(step_key) if step_key in keys else len(steps) - 1
        self.publish(run=run, current=self.step, problem=problem)

    def _step_view(self, step: Step) -> dict[str, Any]:
        dials = [
            {"name": d.name, "value": d.value, "low": d.low, "high": d.high, "isWhole": d.is_whole} for d in step.dials
        ]
        others = {name: value for name, value in step.params.items() if name not in {dial.name for dial in step.dials}}
        return pictures.view_of(step, 520) | {
            "title": step.title,
            "key": railroad.step_key(step),
            "node": step.node,
            "window": step.window,
            "hasBoxes": step.boxes is not None,
            "tracksBoxes": step.kept is not None,
            "dials": dials,
            "params": [(name, number(value)) for name, value in others.items()],
        }


class Card(NamedTuple):
    choices: dict[str, str]
    words: list[str]
    chance: str
    step: Step  # the last that ran
    problem: str | None


def gallery(pipeline: Pipeline, sample: Sample, seed: int) -> list[Card]:
    """A run along each of the first paths."""
    outline, cards = pipeline.plan.outline, []
    for choices, probability in list_paths(outline, _GALLERY_PATHS):
        trace, problem = _attempt(pipeline, sample, seed, choices, {})
        chance = "data decides" if probability is None else percent(probability)
        cards.append(Card(choices, list(railroad.path_words(outline, choices)), chance, trace.steps[-1], problem))
    return cards


def _attempt(
    pipeline: Pipeline, sample: Sample, seed: int, force: dict[str, str], pins: dict[str, Array]
) -> tuple[Trace, str | None]:
    try:
        return pipeline.submit(sample, Request(seed, dict(force), pins, with_steps=True)), None
    except StoppedError as error:
        return error.trace, str(error)


def _chance(pipeline: Pipeline, choices: dict[str, str]) -> str:
    if (chance := path_probability(pipeline.plan.decisions, choices)) is None:
        return "How often this path is taken depends on the data"
    return f"This path is taken in {percent(chance)} of runs"


def _stage_views(pipeline: Pipeline) -> list[tuple[str, str]]:
    def written(settings: dict[str, Any]) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in settings.items() if name != "function")

    return [(stage, written(settings)) for stage, settings, _ in pipeline.stages.to_numpy()]
