"""The Pipeline: a graph's augmentation, ready to run on the user's own images."""

import numbers
import pickle
import secrets
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from tfexplore import limits
from tfexplore.augment import forcing
from tfexplore.augment.audit.audit import Audit
from tfexplore.augment.audit.job import Job
from tfexplore.augment.checks.evidence import Evidence
from tfexplore.augment.find.discovery import Discovery, found_again
from tfexplore.augment.find.naming import name_decisions
from tfexplore.augment.model import Decision, Picks, Plan, PlannedStep, Serving, TimedPath
from tfexplore.augment.paths import count_paths, list_paths, path_probability
from tfexplore.augment.settings.editing import change_table, checked_values, edited_graph
from tfexplore.augment.settings.finding import settings_of
from tfexplore.augment.settings.setting import Setting
from tfexplore.augment.trace import Request, Step, StoppedError, Trace
from tfexplore.errors import TfExploreError, as_dict, unknown_name
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Program
from tfexplore.program.stages import stage_table
from tfexplore.program.tf_data import chains
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import counted, listed
from tfexplore.worker import Remote, worker

_run, _examine, _confirm_effects, _time_ops, _run_plainly = (
    Remote(f"tfexplore.augment.execute.tasks:{name}")
    for name in ("run", "examine", "confirm_effects", "time_ops", "run_plainly")
)
_TRIAL_SAMPLE = Sample(np.full((320, 480, 3), 128, np.uint8), [[0.2, 0.2, 0.8, 0.8]])


class Pipeline:
    """One augmentation pipeline, as `load_pipeline` gives it: its decisions and paths, and the means to run it.

    Attributes:
        graph: The graph that holds it.
        model: Of a pair, the graph of the model that the data set feeds.
        serving: The signature whose outputs depend on the random steps, if there is one.
        notes: What had to be assumed, and what cannot run.
    """

    def __init__(
        self, graph: Graph, discovery: Discovery, serving: Serving | None = None, model: Graph | None = None
    ) -> None:
        self.graph, self.model = graph, model
        self._original: Pipeline = self
        self._edits: dict[str, float] = {}
        self.serving = serving or discovery.serving
        self._discovery = discovery
        self.notes = list(discovery.plan.notes)
        if discovery.copies:
            copies = counted(len(discovery.copies), "copy", "copies")
            self.notes.append(f"The graph also holds {copies} of this pipeline or its parts.")
        if warps := discovery.fixed_warps:
            self.notes.append(
                f"Other inputs are warped by fixed amounts, at {listed(warps, 2)}. To see one, name it with output=."
            )

    def __repr__(self) -> str:
        return f"<{self.description}>"

    @property
    def description(self) -> str:
        """The graph's name, and how many decisions and paths there are."""
        counts = f"{counted(len(self._discovery.plan.decisions), 'decision')}, {counted(self.path_count, 'path')}"
        return f"Pipeline of {self.graph.name!r}: {counts}"

    @property
    def is_random(self) -> bool:
        """Whether any step depends on a draw, or on Python code that may draw."""
        return any(step.is_random for step in self._discovery.plan.steps)

    @cached_property
    def plan(self) -> Plan:
        """What the workers run. Where the ops leave a doubt about what a step does, it is first tried."""
        plan = self._discovery.plan
        if any(step.effect.is_guess for step in plan.steps):
            confirmed = self._call(_confirm_effects, _pickled(plan))
            for step in plan.steps:
                step.effect = confirmed.get(step.id, step.effect)
            name_decisions(plan.decisions)
        return plan

    @property
    def host_program(self) -> Program:
        """The graph or chain of maps that the plan was cut from."""
        return self._discovery.host.program

    @cached_property
    def evidence(self) -> Evidence:
        """What the checks go by: the plan, and what it did to test pictures."""
        return Evidence(self.plan, self._call(_examine, self.pickled_plan), self.serving)

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """A row per decision: name, kind ("chance" or "data"), options, probabilities, parent, id.

        The name says what the decision does, so it changes with the settings. The id does not.
        """
        columns = ["name", "kind", "options", "probabilities", "parent", "id"]
        return pd.DataFrame(map(_decision_row, self.plan.decisions), columns=columns)

    @cached_property
    def stages(self) -> pd.DataFrame:
        """The tf.data stages that the pipeline is in or reads from, in order: stage, settings, node."""
        host = self._discovery.host
        reads_dataset = host.program[self._discovery.plan.image.entry].type in op_types.ITERATOR_READS
        feeding = max(chains(host.graph), key=len, default=[]) if reads_dataset else []
        return stage_table(host.stages or feeding)

    @cached_property
    def path_count(self) -> int:
        """How many paths there are, counted without listing them."""
        return count_paths(self._discovery.plan.outline)

    @cached_property
    def paths(self) -> pd.DataFrame:
        """A row per path: choices (decision name -> option), and probability, missing if data decides."""
        if self.path_count > limits.LISTED_PATHS:
            raise TfExploreError(
                f"This pipeline has {self.path_count:,} paths, too many to list (the limit is "
                f"{limits.LISTED_PATHS:,}). Use path_count and decisions, and force any path by its choices."
            )
        paths = list_paths(self.plan.outline, limits.LISTED_PATHS)
        rows = [(self.plan.choices(picks), path_probability(self.plan, picks)) for picks in paths]
        return pd.DataFrame(rows, columns=["choices", "probability"]).astype({"probability": float})

    @cached_property
    def settings(self) -> pd.DataFrame:
        """A row per number behind a step or a decision: id, step, name, value."""
        rows = [(each.id, each.title, each.name, each.value) for each in self._settings.values()]
        return pd.DataFrame(rows, columns=["id", "step", "name", "value"]).astype({"value": float})

    @property
    def changes(self) -> pd.DataFrame:
        """A row per setting that `with_settings` changed: id, step, name, before, after, node, and in_code."""
        return change_table(self._original._settings if self._edits else {}, self._edits)

    def with_settings(self, values: Mapping[str, float]) -> "Pipeline":
        """A new Pipeline, on an edited copy of the graph. A seed draws the same numbers in both.

        Args:
            values: New values, by the ids in `settings`.
        """
        wanted = checked_values(self._settings, as_dict(values, "values", '{pipeline.settings["id"][0]: 0.5}'))
        # Always from the first graph, whose ids and constants are those of the user's code.
        original, edits = self._original, self._edits | wanted
        changes = {original._settings[id_]: value for id_, value in edits.items()}
        graph, model = edited_graph(original.graph, changes), original.model and edited_graph(original.model, changes)
        edited = Pipeline(graph, found_again(original._discovery, graph, model), self.serving, model)
        edited._original, edited._edits = original, edits
        if original._discovery.copies:
            edited.notes.append("The settings were changed in this copy of the pipeline only.")
        for id_ in {self._settings[each].owner: each for each in wanted}.values():
            if (error := edited._error_through(id_)) and not self._error_through(id_):
                settings = (self._settings[each] for each in wanted)
                own = [
                    f"{each.name} {wanted[each.id]:g}" for each in settings if each.owner == self._settings[id_].owner
                ]
                raise TfExploreError(f"TensorFlow rejects the {listed(own)}: {error.reason}. Try another value.")
        return edited

    def picks_through(self, setting: str) -> Picks:
        """The options that lead to the step which a `setting` bears on."""
        step = self._step_of(setting)
        return self.plan.picks_leading_to(step) if step else {}

    def _step_of(self, setting: str) -> PlannedStep | None:
        first = self._settings[setting].step
        return next((step for step in self.plan.steps if first and step.id == first.id), None)

    @cached_property
    def _settings(self) -> dict[str, Setting]:
        """An edit keeps the list, even where a range of 0 to 1 or a probability of 0 would no longer be found."""
        if self._original is self:
            return {setting.id: setting for setting in settings_of(self.plan, self.host_program)}
        titles = {step.id: step.title for step in self.plan.steps}
        titles |= {decision.id: decision.name for decision in self.plan.decisions}
        return {
            id_: replace(each, value=self._edits.get(id_, each.value), title=titles.get(each.owner, each.title))
            for id_, each in self._original._settings.items()
        }

    def _error_through(self, setting: str) -> StoppedError | None:
        """What stops a run through a setting's step, with each amount as drawn and at both ends of its range."""
        own = self._step_of(setting)
        run = partial(self.run, _TRIAL_SAMPLE, seed=0, force=self.picks_through(setting))
        try:
            dials = [dial for each in run().steps if own and each.id == own.id for dial in each.dials]
            for draws in (dial.pinned(end) for dial in dials for end in (dial.low, dial.high)):
                run(draws=draws)
        except StoppedError as error:
            return error
        return None

    def run(
        self,
        image: Any,
        boxes: Any = None,
        labels: Any = None,
        seed: int | None = None,
        force: Mapping[str, object] | None = None,
        draws: Mapping[str, Any] | None = None,
        masks: Any = None,
        partners: Any = None,
    ) -> Trace:
        """Run the graph's own ops on an image or a Sample.

        Args:
            image: A path, bytes, a PIL image, an array or a Sample.
            boxes: Rows of (ymin, xmin, ymax, xmax) in 0..1.
            labels: One for each box; or, without boxes, the image's class.
            seed: What every draw follows from; by default a new one.
            force: The options to take: from a decision's name or id, to an option's label or index.
            draws: Values for some or all draws, as in `trace.draws`.
            masks: One map of class numbers, or a stack of one mask for each object.
            partners: The other images for mixup, CutMix or a mosaic, as `load_samples` takes them.
        """
        given = image if isinstance(image, Sample) else Sample(image)
        parts = {"boxes": boxes, "labels": labels, "masks": masks}
        sample = given.altered(**{name: part for name, part in parts.items() if part is not None}).loaded()
        forcing.resolve(self.plan, force or {})  # a wrong name need not wait for TensorFlow to start
        request = Request(
            checked_seed(seed),
            dict(force or {}),
            self._checked_draws(as_dict(draws, "draws", "trace.draws")),
            with_steps=self.plan.runs_python,  # which may not do the same again
            partners=() if partners is None else [each.loaded() for each in load_samples(partners)[:3]],
        )
        trace = self.submit(sample, request)
        if not request.with_steps:
            trace.fetch_steps = partial(_steps, self.pickled_plan, sample, request)
        return trace

    def audit(
        self, samples: Any, runs: int = 100, seed: int = 0, executor: Any = None, workers: int | None = None
    ) -> Audit:
        """Run each sample many times, and measure what happens. An interrupt keeps the finished rows.

        Args:
            samples: Anything that `load_samples` takes.
            runs: How many for each sample.
            seed: What the seeds of the runs follow from.
            executor: A concurrent.futures.Executor or a Dask Client to run on.
            workers: Without an executor, how many local processes to use; by default as many as pay.
        """
        if not isinstance(runs, numbers.Integral) or runs < 1:
            raise TfExploreError(f"runs={runs!r} is no number of runs. Give 1 or more.")
        job = Job(self.pickled_plan, load_samples(samples), int(runs), checked_seed(seed), self.plan.mixes_images)
        with ThreadPoolExecutor(1) as here:  # the user's Python exists only in this process
            finished = job.run(here if self.plan.runs_python else executor, workers)
        return Audit(self, job.samples, finished.table(), finished.picks, finished.faults, len(job.samples) * job.runs)

    def submit(self, sample: Sample, request: Request) -> Trace:
        """Run a `sample` that is already loaded, on a `request` that is already checked."""
        trace: Trace = self._call(_run, self.pickled_plan, sample, request)
        trace.notes += sample.notes
        return trace

    def time_ops(self, sample: Sample, seed: int, picks: Picks) -> TimedPath:
        """Time each op in one run of a loaded `sample`, with the given `seed` and forced `picks`."""
        timed: TimedPath = self._call(_time_ops, self.pickled_plan, sample, seed, picks)
        return timed

    def run_plainly(self, images: list[Array], skipped: list[str], are_fitted: bool = False) -> list[Array]:
        """The results for some `images`, without the `skipped` steps. Those that `are_fitted` go in as they are."""
        results: list[Array] = self._call(_run_plainly, self.pickled_plan, skipped, images, are_fitted)
        return results

    @cached_property
    def pickled_plan(self) -> bytes:
        """The plan as every task carries it to a worker."""
        return _pickled(self.plan)

    def _call(self, task: Remote, *arguments: object) -> Any:
        return task(*arguments) if self._discovery.plan.runs_python else worker.call(task, *arguments)

    @cached_property
    def _draw_names(self) -> list[str]:
        drawn = [tensor for op in self.plan.program if op.stream for tensor in op.outputs]
        return [str(tensor) for tensor in (*drawn, *(s.tensor for d in self.plan.decisions for s in d.cases))]

    def _checked_draws(self, draws: Mapping[str, Any]) -> dict[str, Array]:
        checked = {str(key): np.asarray(value) for key, value in draws.items()}
        for key, value in checked.items():
            if key not in self._draw_names and key.rpartition("#")[0] not in self._draw_names:
                raise unknown_name("draw", key, self._draw_names)
            if value.dtype.kind not in "biuf":
                raise TfExploreError(f"The draw {key!r} is not a number. Give values like those in trace.draws.")
        return checked


def _pickled(plan: Plan) -> bytes:
    return zlib.compress(pickle.dumps(plan))


def _decision_row(decision: Decision) -> tuple[object, ...]:
    chances = [option.probability for option in decision.options]
    return (
        decision.name,
        "chance" if decision.is_chance else "data",
        [option.label for option in decision.options],
        None if None in chances else chances,
        decision.parent and decision.parent.name,
        decision.id,
    )


def _steps(pickled_plan: bytes, sample: Sample, request: Request) -> list[Step]:
    trace: Trace = worker.call(_run, pickled_plan, sample, request._replace(with_steps=True))
    return trace.steps


def checked_seed(seed: object) -> int:
    if seed is None:
        return secrets.randbelow(2**31)
    if not isinstance(seed, numbers.Integral):
        raise TfExploreError(f"The seed {seed!r} is not a whole number. Give one such as seed=7.")
    return int(seed)
