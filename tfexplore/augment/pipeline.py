"""The Pipeline: a graph's augmentation, ready to run on the user's own images."""

import numbers
import pickle
import secrets
import zlib
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from tfexplore import limits
from tfexplore.augment import forcing
from tfexplore.augment.audit.audit import Audit
from tfexplore.augment.audit.job import Job
from tfexplore.augment.find.discovery import Found, as_told, discover
from tfexplore.augment.find.outline import count_paths, list_paths
from tfexplore.augment.trace import Request, Step, Trace
from tfexplore.errors import TfExploreError, as_dict, unknown_name
from tfexplore.graph.graph import Graph
from tfexplore.graph.readers import load_graph
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.stages import stage_table
from tfexplore.program.tf_data import chains
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample
from tfexplore.wording import counted, listed
from tfexplore.worker import Remote, worker

_run = Remote("tfexplore.augment.execute.runner:run")


class Pipeline:
    """The decisions and paths of one augmentation pipeline, and the means to run it."""

    def __init__(self, graph: Graph, found: Found) -> None:
        self.graph = graph
        self.plan = found.plan
        self.found = found
        self.notes = list(found.plan.notes)
        if found.copies:
            self.notes.append(
                f"The graph also holds {counted(len(found.copies), 'copy', 'copies')} of this pipeline or its parts."
            )
        if warps := found.fixed_warps:
            self.notes.append(
                f"Other inputs are warped by fixed amounts, at {listed(warps, 2)}. To see one, name it with output=."
            )

    def __repr__(self) -> str:
        counts = f"{counted(len(self.plan.decisions), 'decision')}, {counted(self.path_count, 'path')}"
        return f"<Pipeline of {self.graph.name!r}: {counts}>"

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """A row per decision: name, kind ("chance" or "data"), options, probabilities, parent."""
        rows = []
        for decision in self.plan.decisions:
            chances = [option.probability for option in decision.options]
            labels, parent = (
                [option.label for option in decision.options],
                decision.parent and decision.parent.name,
            )
            rows.append((decision.name, decision.kind, labels, None if None in chances else chances, parent))
        return pd.DataFrame(rows, columns=["name", "kind", "options", "probabilities", "parent"])

    @cached_property
    def stages(self) -> pd.DataFrame:
        """The tf.data stages that the pipeline is in or reads from, in order: stage, settings, node."""
        home = self.found.home
        reads_dataset = home.program[self.plan.image.entry].kind.startswith("IteratorGetNext")
        feeding = max(chains(home.graph), key=len, default=[]) if reads_dataset else []
        return stage_table(home.stages or feeding)

    @cached_property
    def path_count(self) -> int:
        """How many paths there are, counted without listing them."""
        return count_paths(self.plan.outline)

    @cached_property
    def paths(self) -> pd.DataFrame:
        """A row per path: choices (decision name -> option), and probability, missing if data decides."""
        if self.path_count > limits.LISTED_PATHS:
            raise TfExploreError(
                f"This pipeline has {self.path_count:,} paths, too many to list (the limit is "
                f"{limits.LISTED_PATHS:,}). Use path_count and decisions, and force any path by its choices."
            )
        paths = list_paths(self.plan.outline, limits.LISTED_PATHS)
        return pd.DataFrame(paths, columns=["choices", "probability"]).astype({"probability": float})

    def run(
        self,
        image: Any,
        boxes: Any = None,
        labels: Any = None,
        seed: int | None = None,
        force: Mapping[str, object] | None = None,
        draws: Mapping[str, Any] | None = None,
        masks: Any = None,
    ) -> Trace:
        """Run the graph's own ops on an image or a Sample.

        Every draw follows from `seed`, unless `draws` gives it. `force` maps decisions to the options to take.
        """
        given = image if isinstance(image, Sample) else Sample(image)
        parts = zip((boxes, labels, masks), (given.boxes, given.labels, given.masks), strict=True)
        sample = Sample(given.image, *(own if part is None else part for part, own in parts)).loaded()
        forcing.resolve(self.plan, force or {})  # a wrong name need not wait for TensorFlow to start
        request = Request(
            checked_seed(seed), dict(force or {}), self._checked_draws(as_dict(draws, "draws", "trace.draws"))
        )
        trace = self.submit(sample, request)
        trace.fetch_steps = partial(_steps, self.pickled_plan, sample, request)
        return trace

    def audit(
        self, samples: Any, runs: int = 100, seed: int = 0, executor: Any = None, workers: int | None = None
    ) -> Audit:
        """Run each sample `runs` times, and measure what happens. An interrupt keeps the finished rows.

        `executor` is a concurrent.futures.Executor or a Dask Client; without one, `workers` local processes run.
        """
        if not isinstance(runs, numbers.Integral) or runs < 1:
            raise TfExploreError(f"runs={runs!r} is no number of runs. Give 1 or more.")
        job = Job(self.pickled_plan, load_samples(samples), int(runs), checked_seed(seed))
        return Audit(self, job.samples, *job.run(executor, workers))

    def submit(self, sample: Sample, request: Request) -> Trace:
        """Run a sample that is already loaded."""
        trace: Trace = worker.call(_run, self.pickled_plan, sample, request)
        return trace

    @cached_property
    def pickled_plan(self) -> bytes:
        return zlib.compress(pickle.dumps(self.plan))  # every task carries it

    @cached_property
    def _draw_names(self) -> list[str]:
        drawn = [Tensor(op.name, port) for op in self.plan.program if op.stream for port in range(len(op.dtypes))]
        return [str(tensor) for tensor in (*drawn, *(s.tensor for d in self.plan.decisions for s in d.cases))]

    def _checked_draws(self, draws: Mapping[str, Any]) -> dict[str, Array]:
        checked = {str(key): np.asarray(value) for key, value in draws.items()}
        for key, value in checked.items():
            if key not in self._draw_names and key.rpartition("#")[0] not in self._draw_names:
                raise unknown_name("draw", key, self._draw_names)
            if value.dtype.kind not in "biuf":
                raise TfExploreError(f"The draw {key!r} is not a number. Give values like those in trace.draws.")
        return checked


def _steps(pickled_plan: bytes, sample: Sample, request: Request) -> list[Step]:
    trace: Trace = worker.call(_run, pickled_plan, sample, request._replace(with_steps=True))
    return trace.steps


def checked_seed(seed: object) -> int:
    if seed is None:
        return secrets.randbelow(2**31)
    if not isinstance(seed, numbers.Integral):
        raise TfExploreError(f"The seed {seed!r} is not a whole number. Give one such as seed=7.")
    return int(seed)


def find_pipelines(source: object) -> list[Pipeline]:
    """Every augmentation pipeline in a graph, the likeliest first; [] where there is none."""
    graph = load_graph(source)
    return [Pipeline(graph, found) for found in discover(graph)]


def load_pipeline(
    source: object, image: str | None = None, boxes: str | None = None, output: str | None = None
) -> Pipeline:
    """The likeliest pipeline in a graph. `image`, `boxes` and `output` name tensors, to override discovery."""
    if isinstance(source, Pipeline) and not (image or boxes or output):
        return source
    graph = source.graph if isinstance(source, Pipeline) else load_graph(source)
    if image or boxes or output:
        return Pipeline(graph, as_told(graph, image, boxes, output))
    if pipelines := find_pipelines(graph):
        return pipelines[0]
    raise TfExploreError(
        f"{graph.name} has no augmentation: no random op changes an image in it. Graphs exported for inference "
        "have none, so load the training graph; or name the tensors yourself, with image= and output=."
    )
