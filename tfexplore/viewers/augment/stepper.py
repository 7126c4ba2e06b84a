"""The stepper, which shows one run of a pipeline step by step, below a clickable diagram of its branches."""

import secrets
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from itertools import zip_longest
from typing import Any

import traitlets

from tfexplore import limits
from tfexplore.augment import forcing
from tfexplore.augment.arguments import checked_seed
from tfexplore.augment.checks.coverage import checked_parts
from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.model import Picks
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.trace import Request, Step, Trace
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.findings import Finding
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples, load_partners
from tfexplore.timing.measuring.pipeline import PipelineTiming
from tfexplore.viewers.augment import pictures, railroad, views
from tfexplore.viewers.augment.gallery import attempt, gallery
from tfexplore.viewers.augment.report import pipeline_section
from tfexplore.viewers.augment.state import GalleryView, RunView
from tfexplore.viewers.augment.step_predictions import StepPredictions
from tfexplore.viewers.augment.what_if import WhatIf
from tfexplore.viewers.base import Viewer, action, passive_action
from tfexplore.viewers.image_state import RankedClasses
from tfexplore.viewers.previews import Section, render
from tfexplore.viewers.sample_menu import SampleChoices

_TIMED_RUNS = 15


class Stepper(Viewer):
    """Steps through one run of a pipeline.

    Attributes:
        pipeline: The pipeline, with any settings that were edited here.
        trace: The run that is displayed.
        step: The index of the displayed step.
    """

    script = "stepper"
    pieces = ("stages", "diagram", "samples", "run", "current", "gallery", "findings", "checked", "costs", "settings")

    step = traitlets.Int(0)

    def __init__(
        self,
        pipeline: Pipeline,
        samples: Samples,
        seed: int = 0,
        force: Mapping[str, object] | None = None,
        first: int = 0,
        model: Graph | None = None,
        shows_progress: bool = False,
    ) -> None:
        """If `shows_progress`, a notebook shows the diagram while the first run waits for TensorFlow to start."""
        super().__init__()
        self.pipeline, self.samples, self.seed = pipeline, samples, checked_seed(seed)
        self.forced = self._picks(force or {})
        self._what_if = WhatIf(pipeline, samples)
        self.pins: dict[str, float] = {}  # the values of parameters, by the key of their Dial
        self.trace: Trace | None = None
        self._choices = SampleChoices(samples)
        self._shows_misaligned = self._shows_costs = False
        self._chosen, self._tab = 0, "steps"
        self._partners: list[Sample] = []
        self._loaded: Sample | None = None
        self._path_frames: list[views.Frame] = []  # the gallery, for the static preview
        self._model = model or pipeline.model or (pipeline.graph if pipeline.graph.packaging.is_model else None)
        self._shows_predictions = model is not None  # A pipeline's own model is often not trained yet.
        self._predictions: StepPredictions | None = None
        self.publish(diagram=railroad.diagram(pipeline.plan.outline), stages=views.stage_views(pipeline))
        self.publish(samples=self._choices.menu(first))
        with self.displayed_temporarily() if shows_progress else nullcontext():
            with self.showing_errors():
                self.choose_sample(first)
            with self.showing_errors():
                self._publish_checks()

    def close(self) -> None:
        if self._predictions:
            self._predictions.close()
        super().close()

    def description(self) -> str:
        return f"Augmentation stepper: {self.pipeline!r}"

    def preview(self) -> str:
        steps = self.trace.steps if self.trace else []
        frames = [(pictures.static_image(step, 180), step.title, "") for step in steps]
        frames = self._path_frames if self._tab == "paths" and self.panel.gallery else frames
        changes = self.pipeline.changes[["step", "in_code"]].to_numpy()
        edits = [f"A setting of {step!r} was changed: {text}" for step, text in changes]
        notes, findings = [self.panel.problem, *edits], self.panel.findings or []
        return render("pictures", title=self.pipeline.description, frames=frames, notes=notes, findings=findings)

    def sections(self) -> list[Section]:
        return [pipeline_section(self.pipeline, self.samples)]

    @action
    def choose_sample(self, index: int) -> None:
        self._choose(index)
        self._run_in_place()
        self.show_costs(self._shows_costs)

    @action
    def open_finding(self, index: int) -> None:
        """Show the example run of one of the findings."""
        self.show_example(views.shown_findings(self.pipeline)[index])

    def show_example(self, finding: Finding[RunEvidence]) -> None:
        if example := finding.evidence.example:
            self._choose(self._choices.add(example.sample) if example.sample else self._chosen)
            self.seed, self.forced = example.seed, dict(example.picks)
            self._shows_misaligned = example.sample is not None
            self._run(next((step.id for step in self.pipeline.plan.steps if step.node == finding.node), None))
        else:
            self.follow(list(finding.nodes), None)

    @action
    def upload(self, name: str, content: bytes) -> None:
        sample = Sample(Source(name, content), name=name).loaded()
        self.choose_sample(self._choices.add(sample))

    def _choose(self, index: int) -> None:
        self._chosen, self._loaded, self.pins, self._shows_misaligned = index, None, {}, False
        others = self.samples.partners_of(index) if index < len(self.samples) else self.samples[:3]
        self._partners = load_partners(others) if self.pipeline.plan.mixes_images else []

    @action
    def reseed(self, seed: int | str | None = None) -> None:
        """Run with another seed. The browser sends it as text, because a JavaScript number would round it."""
        given = int(seed) if isinstance(seed, str) and seed.strip().removeprefix("-").isdecimal() else seed
        self.seed, self.pins = secrets.randbelow(100_000) if given is None else checked_seed(given), {}
        self._run_in_place()

    @action
    def force(self, choices: Mapping[str, object], step_id: str | None = None) -> None:
        """Force these options. Options that were forced earlier stay forced if they can still be reached."""
        forced = self._picks(choices)
        for decision, option in self.forced.items():
            with suppress(TfExploreError):  # The new choices make this option unreachable.
                self._picks({decision: option} | forced)
                forced.setdefault(decision, option)
        self.forced = forced
        self._run(step_id)
        self._announce()

    @action
    def take_path(self, picks: Mapping[str, object]) -> None:
        """Force a path exactly as the gallery shows it, with no pinned parameters."""
        self.forced, self.pins, self._shows_misaligned = {}, {}, False
        self.force(picks)

    @action
    def release(self, decision: str | None = None) -> None:
        """Stop forcing the decision with this id. With None, reset all forced decisions and pinned parameters."""
        self.forced = {held: option for held, option in self.forced.items() if decision not in (held, None)}
        self.pins = self.pins if decision else {}
        self._run_in_place()

    @action
    def pin(self, dial: int, value: float) -> None:
        """Pin a parameter of the current step to a value."""
        if self.trace:
            step = self.trace.steps[self.step]
            self.pins[step.dials[dial].key] = value
            self._run(step.id)

    @passive_action
    def go_to(self, step: int) -> None:
        self.step = step
        self._announce()

    def go_to_node(self, node: str | None) -> None:
        """Show the step that ends at a node, if the current run takes it."""
        nodes = [step.node for step in self.trace.steps] if self.trace else []
        self.step = nodes.index(node) if node in nodes else self.step

    def follow(self, nodes: list[str], function: str | None) -> None:
        """Go to a node's step, and force its branch if necessary."""
        plan = self.pipeline.plan
        planned = next((step for step in plan.steps if step.node in nodes), None)
        taken = [step.id for step in self.trace.steps] if self.trace else []
        if planned and planned.id in taken:
            self.step = taken.index(planned.id)
        elif planned:
            self.force(plan.picks_leading_to(planned), planned.id)

    def _announce(self) -> None:
        if self.trace and 0 <= self.step < len(self.trace.steps):
            self.on_select([self.trace.steps[self.step].node], self.trace.steps[self.step].function)

    @passive_action
    def show_tab(self, tab: str) -> None:
        """Show "steps", "paths" or "settings". If the current image has no run, all of them are empty."""
        self._tab = tab
        if self.trace and tab == "paths" and not self.panel.gallery:
            self.show_gallery()
        elif self.trace and tab == "settings" and not self.panel.settings:
            self.show_settings()

    def show_gallery(self) -> None:
        sample = self._sample()
        cards, self._path_frames = [], []
        for card in gallery(self.pipeline, sample, self.seed, self._partners):
            cards.append(views.card_view(card, sample))
            self._path_frames.append(views.path_frame(card))
        self.publish(gallery=GalleryView(cards=cards, count=f"{self.pipeline.path_count:,}"))

    def show_settings(self) -> None:
        self.publish(settings=self._what_if.view(self._sample(), self._request(), self.forced))

    @action
    def edit(self, values: Mapping[str, float] | None = None) -> None:
        """Change settings by id, and force a path through the first of them. With None, undo all changes."""
        self._what_if.change(values)
        self.pipeline = self._what_if.edited
        self.forced = self._what_if.picks_showing_change(self.pipeline)
        self.pins = {}
        self.publish(diagram=railroad.diagram(self.pipeline.plan.outline), costs=None)
        self._publish_checks()
        self._run()

    @action
    def show_costs(self, is_shown: bool = True) -> None:
        """Time every step on the current image."""
        self._shows_costs = is_shown
        costs = PipelineTiming(self.pipeline, [self._sample()], _TIMED_RUNS).step_costs() if is_shown else None
        self.publish(costs=None if costs is None else views.cost_views(costs))

    @action
    def show_predictions(self, is_shown: bool = True) -> None:
        """Show what the model predicts from the image of each step."""
        self._shows_predictions = is_shown
        self._run_in_place()

    def use_model(self, model: object) -> None:
        """Show the predictions of this model, which may be in any form that `load_graph` takes."""
        self._model, self._predictions = load_graph(model), None
        self.show_predictions()

    def _predict(self, steps: list[Step]) -> list[RankedClasses]:
        """Return a prediction per step, or none if they are turned off. An error turns them off."""
        is_wanted, self._shows_predictions = self._shows_predictions, False
        if not (is_wanted and self._model):
            return []
        self._predictions = self._predictions or StepPredictions(self.pipeline, self._model, self.samples)
        predictions, self._shows_predictions = self._predictions.of(steps), True
        return predictions

    @traitlets.observe("step")
    def _show_step(self, _: Any) -> None:
        self.publish(current=self.step)
        self._announce()

    def _publish_checks(self) -> None:
        self.publish(findings=views.finding_views_of(self.pipeline), checked=checked_parts(self.pipeline.evidence))

    def _picks(self, force: Mapping[str, object]) -> Picks:
        forced = forcing.resolve(self.pipeline.plan, force)
        return {decision.id: decision.options.index(option) for decision, option in forced.items()}

    def _sample(self) -> Sample:
        if self._loaded is None:
            self._loaded = self._choices[self._chosen].loaded()
        return self._loaded

    def _request(self) -> Request:
        max_pixels = None if self._shows_predictions else limits.VIEWED_PIXELS  # The model must get the real images.
        return Request(self.seed, self.forced, {}, True, self._partners, self._shows_misaligned, self.pins, max_pixels)

    def _run_in_place(self) -> None:
        """Run again, and stay at the current step. If the new run skips it, go to the nearest earlier step."""
        before = self.trace.steps[: self.step + 1] if self.trace and self.step < len(self.trace.steps) - 1 else []
        self._run(*(step.id for step in reversed(before)))

    def _run(self, *wanted: str | None) -> None:
        """Run, and show the first of the wanted steps that the run takes, or else the last step."""
        self.publish(samples=self._choices.menu(self._chosen), gallery=None, settings=None)
        try:
            sample = self._sample()
            self.trace, problem = attempt(self.pipeline, sample, self._request())
        except TfExploreError:
            self.trace = None
            self.publish(run=None)  # Otherwise the previous image would stay under the new name.
            raise
        ids, predictions = [step.id for step in self.trace.steps], []
        with self.showing_errors():
            self.publish(problem=problem)
            predictions = self._predict(self.trace.steps)
        model_notes = self._predictions.notes if self._predictions and predictions else []
        run = RunView(
            seed=str(self.seed),
            picks=self.trace.picks,
            forced=dict(self.forced),
            isPinned=bool(self.pins),
            isWhole=problem is None,
            isEdited=self.pipeline is not self._what_if.original,
            predicts=None if self._model is None else self._shows_predictions,
            chance=views.chance_in_words(self.pipeline, self.trace.picks),
            steps=[views.step_view(*each, sample, self.pins) for each in zip_longest(self.trace.steps, predictions)],
            notes=list(dict.fromkeys([*self.pipeline.notes, *self.samples.remarks, *self.trace.notes, *model_notes])),
        )
        self.step = next((ids.index(step) for step in wanted if step in ids), len(ids) - 1)
        self.publish(run=run, current=self.step)
        self.show_tab(self._tab)
