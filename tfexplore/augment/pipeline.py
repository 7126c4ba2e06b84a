"""The Pipeline: a graph's augmentation, ready to run on the user's own images."""

import pickle
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import pandas as pd

from tfexplore import limits
from tfexplore.augment import forcing
from tfexplore.augment.arguments import checked_draws, checked_seed
from tfexplore.augment.audit.accuracy import ScoredRuns
from tfexplore.augment.audit.audit import Audit
from tfexplore.augment.audit.job import Job
from tfexplore.augment.audit.scores import AuditModel
from tfexplore.augment.checks.evidence import PipelineFacts
from tfexplore.augment.find.discovery import Discovery, rediscover
from tfexplore.augment.find.naming import name_decisions
from tfexplore.augment.model import Picks, Plan, Serving, TimedPath
from tfexplore.augment.paths import count_paths, list_paths, path_probability
from tfexplore.augment.settings.change_table import change_table
from tfexplore.augment.settings.editing import checked_values, edited_graph, raise_if_rejected
from tfexplore.augment.settings.finding import settings_of
from tfexplore.augment.settings.setting import Setting
from tfexplore.augment.trace import Request, Step, Trace
from tfexplore.errors import TfExploreError, as_count, as_dict
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Program
from tfexplore.program.stages import stage_table
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count
from tfexplore.worker import Remote, worker

_run, _examine, _confirm_effects, _time_ops, _run_plainly = (
    Remote(f"tfexplore.augment.execute.tasks:{name}")
    for name in ("run", "examine", "confirm_effects", "time_ops", "run_plainly")
)
# The prediction package builds on this one, so it is imported only when an audit has a model.
_audit_model = Remote("tfexplore.prediction.augmented.scoring:audit_model")


class Pipeline(Displayable):
    """An augmentation pipeline, with its decisions and paths. `load_pipeline` returns one.

    Attributes:
        graph: The graph that contains the pipeline.
        model: The graph of the model, if the source was a pair of a data set and a model.
        serving: The signature whose outputs depend on the random steps, if there is one.
        notes: The assumptions that were made, and the nodes that cannot run.
    """

    def __init__(
        self, graph: Graph, discovery: Discovery, serving: Serving | None = None, model: Graph | None = None
    ) -> None:
        self.graph, self.model = graph, model
        self._original: Pipeline = self
        self._edits: dict[str, float] = {}
        self.serving = serving or discovery.serving
        self._discovery = discovery
        self.notes = list(discovery.notes())

    def __repr__(self) -> str:
        return f"<{self.description}>"

    @property
    def description(self) -> str:
        """The name of the graph, with the number of decisions and paths."""
        decisions = format_count(len(self._discovery.plan.decisions), "decision")
        return f"Pipeline of {self.graph.name!r}: {decisions}, {format_count(self.path_count, 'path')}"

    @property
    def is_random(self) -> bool:
        """Whether any step depends on a random op, or on Python code that may be random."""
        return any(step.is_random for step in self._discovery.plan.steps)

    @property
    def is_in_unused_function(self) -> bool:
        """Whether the steps are in a function that the graph does not call, such as a model's training trace."""
        return self._discovery.host.is_unused_function

    @cached_property
    def plan(self) -> Plan:
        """The plan that the workers run. Steps whose ops are ambiguous are first run, to find out what they do."""
        plan = self._discovery.plan
        if any(step.effect.is_guess for step in plan.steps):
            confirmed = self._call(_confirm_effects, _pickled(plan))
            for step in plan.steps:
                step.effect = confirmed.get(step.id, step.effect)
            name_decisions(plan.decisions)
        return plan

    @property
    def host_program(self) -> Program:
        """The whole graph, or chain of tf.data maps, from which the plan was extracted."""
        return self._discovery.host.program

    @cached_property
    def evidence(self) -> PipelineFacts:
        """The facts that the checks read: the plan, and its results on test images."""
        examination = self._call(_examine, self.pickled_plan)
        return PipelineFacts(self.plan, examination, self.serving, self._discovery.data_source)

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """A row per decision: name, kind ("chance" or "data"), options, probabilities, parent, id.

        The name describes what the decision does, so it changes with the settings. The id never changes.
        """
        rows = []
        for each in self.plan.decisions:
            labels, probabilities = [option.label for option in each.options], [o.probability for o in each.options]
            kind, parent = "chance" if each.is_chance else "data", each.parent and each.parent.name
            rows.append((each.name, kind, labels, None if None in probabilities else probabilities, parent, each.id))
        return pd.DataFrame(rows, columns=["name", "kind", "options", "probabilities", "parent", "id"])

    @cached_property
    def stages(self) -> pd.DataFrame:
        """A row per tf.data stage that contains or feeds the pipeline, in order: stage, settings, node."""
        return stage_table(self._discovery.stages)

    @cached_property
    def path_count(self) -> int:
        """The number of paths, which is computed without listing them."""
        return count_paths(self._discovery.plan.outline)

    @cached_property
    def paths(self) -> pd.DataFrame:
        """A row per path: choices (the option for each decision name), and probability (missing if it is unknown)."""
        if self.path_count > limits.LISTED_PATHS:
            raise TfExploreError(
                f"This pipeline has {self.path_count:,} paths, which is too many to list (the limit is "
                f"{limits.LISTED_PATHS:,}). Use pipeline.path_count and pipeline.decisions instead. You can still run "
                "any path with force=."
            )
        plan = self.plan
        rows = [(plan.choices(picks), path_probability(plan, picks)) for picks in list_paths(plan.outline)]
        return pd.DataFrame(rows, columns=["choices", "probability"]).astype({"probability": float})

    @cached_property
    def settings(self) -> pd.DataFrame:
        """A row per constant that controls a step or a decision: id, step, name, value."""
        rows = [(each.id, each.title, each.name, each.value) for each in self.settings_by_id.values()]
        return pd.DataFrame(rows, columns=["id", "step", "name", "value"]).astype({"value": float})

    @property
    def changes(self) -> pd.DataFrame:
        """A row per change that `with_settings` made: id, step, name, before, after, node, and in_code.

        The same change to several steps is one row, which has the id and the node of the first.
        """
        original = self._original
        return change_table(original._discovery.plan, original.settings_by_id if self._edits else {}, self._edits)

    def with_settings(self, values: Mapping[str, float]) -> "Pipeline":
        """Return a new Pipeline on an edited copy of the graph. A seed produces the same random values in both.

        Args:
            values: The new values, keyed by the ids in `settings`.
        """
        wanted = checked_values(self.settings_by_id, as_dict(values, "values", '{pipeline.settings["id"][0]: 0.5}'))
        # Edits always start from the original graph, whose ids and constants match the user's code.
        original, edits = self._original, self._edits | wanted
        changes = {original.settings_by_id[id_]: value for id_, value in edits.items()}
        graph, model = edited_graph(original.graph, changes), original.model and edited_graph(original.model, changes)
        edited = Pipeline(graph, rediscover(original._discovery, graph, model), self.serving, model)
        edited._original, edited._edits = original, edits
        if original._discovery.copies:
            edited.notes.append("The graph has several copies of this pipeline. Only this copy was changed.")
        new_values = {self.settings_by_id[id_]: value for id_, value in wanted.items()}
        raise_if_rejected(new_values, self._run_through, edited._run_through)
        return edited

    def picks_through(self, setting: str) -> Picks:
        """Return the options that lead to the step that a `setting` affects."""
        affected = self.settings_by_id[setting].step
        step = next((step for step in self.plan.steps if affected and step.id == affected.id), None)
        return self.plan.picks_leading_to(step) if step else {}

    def _run_through(self, setting: str, sample: Sample, **arguments: Any) -> Trace:
        return self.run(sample, force=self.picks_through(setting), **arguments)

    @cached_property
    def settings_by_id(self) -> dict[str, Setting]:
        """The settings by id. An edited pipeline reuses the list, since values such as 0 can hide a setting."""
        if self._original is self:
            return {setting.id: setting for setting in settings_of(self.plan, self.host_program)}
        titles = {step.id: step.title for step in self.plan.steps}
        titles |= {decision.id: decision.name for decision in self.plan.decisions}
        return {
            id_: replace(each, value=self._edits.get(id_, each.value), title=titles.get(each.owner, each.title))
            for id_, each in self._original.settings_by_id.items()
        }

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
        keypoints: Any = None,
    ) -> Trace:
        """Run the graph's own ops on an image or a Sample.

        Args:
            image: A path, bytes, a PIL image, an array or a Sample.
            boxes: Rows of (ymin, xmin, ymax, xmax) in 0..1.
            labels: One label per box or, without boxes, the class of the image.
            seed: The seed for all random values. By default, a new seed is chosen.
            force: The options to take, as a dict from a decision's name or id to an option's label or index.
            draws: Values to use for some or all random ops, as in `trace.draws`.
            masks: One map of class numbers, or a stack with one mask per object.
            partners: The other images for mixup, CutMix or a mosaic, in any form that `load_samples` takes.
            keypoints: Rows of (y, x) in 0..1.
        """
        given = image if isinstance(image, Sample) else Sample(image)
        parts = {"boxes": boxes, "labels": labels, "masks": masks, "keypoints": keypoints}
        sample = given.altered(**{name: part for name, part in parts.items() if part is not None}).loaded()
        forcing.resolve(self.plan, force or {})  # This reports a wrong name before TensorFlow starts.
        request = Request(
            checked_seed(seed),
            dict(force or {}),
            checked_draws(draws, self.plan),
            with_steps=self.plan.runs_python,  # A callback may behave differently in a replay.
            partners=() if partners is None else [each.loaded() for each in load_samples(partners)[:3]],
        )
        trace = self.submit(sample, request)
        if not request.with_steps:
            trace.fetch_steps = partial(_steps, self.pickled_plan, sample, request)
        return trace

    def audit(
        self,
        samples: Any,
        runs: int = 100,
        seed: int = 0,
        executor: Any = None,
        workers: int | None = None,
        model: object = None,
    ) -> Audit:
        """Run each sample many times, and measure the results. An interrupt keeps the runs that have finished.

        Args:
            samples: Anything that `load_samples` takes.
            runs: The number of runs per sample. With a `model`, about 1,000 runs in all are enough.
            seed: The seed from which the seed of each run is derived.
            executor: A concurrent.futures.Executor or a Dask Client to run on.
            workers: The number of local processes, if there is no executor. By default it depends on the workload.
            model: A trained model, in any form that `load_graph` takes. The audit then also measures its accuracy on
                the augmented images, so the samples need labels.
        """
        runs, seed, samples = as_count(runs, "runs"), checked_seed(seed), load_samples(samples)
        scoring: AuditModel | None = None if model is None else _audit_model(self, model, samples)
        job = Job(self.pickled_plan, samples, runs, seed, self.plan.mixes_images, scoring and scoring.pickled_scorer)
        with ThreadPoolExecutor(1) as here:  # The user's callbacks exist only in this process.
            finished = job.run(here if self.plan.runs_python else executor, workers)
        table = finished.table() if scoring else finished.table().drop(columns="accuracy")
        scored = scoring and ScoredRuns(self.plan, scoring, table, finished.picks, finished.step_scores())
        return Audit(self, samples, table, finished.picks, finished.problems, len(samples) * runs, scored)

    def submit(self, sample: Sample, request: Request) -> Trace:
        """Run a loaded `sample` with a validated `request`."""
        trace: Trace = self._call(_run, self.pickled_plan, sample, request)
        trace.notes += sample.notes
        return trace

    def time_ops(self, sample: Sample, seed: int, picks: Picks) -> TimedPath:
        """Time each op in one run of a loaded `sample`, with the given `seed` and forced `picks`."""
        return cast(TimedPath, self._call(_time_ops, self.pickled_plan, sample, seed, picks))

    def run_plainly(self, images: list[Array], skipped: list[str], are_fitted: bool = False) -> list[Array]:
        """Return the results for `images` without the `skipped` steps. If `are_fitted`, the images are fed as is."""
        return cast(list[Array], self._call(_run_plainly, self.pickled_plan, skipped, images, are_fitted))

    @cached_property
    def pickled_plan(self) -> bytes:
        """The plan in the form in which each task sends it to a worker."""
        return _pickled(self.plan)

    def _call(self, task: Remote, *arguments: object) -> Any:
        return task(*arguments) if self._discovery.plan.runs_python else worker.call(task, *arguments)


def _pickled(plan: Plan) -> bytes:
    return zlib.compress(pickle.dumps(plan))


def _steps(pickled_plan: bytes, sample: Sample, request: Request) -> list[Step]:
    trace: Trace = worker.call(_run, pickled_plan, sample, request._replace(with_steps=True))
    return trace.steps
