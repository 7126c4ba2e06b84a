"""Scores a model on the steps of an audit's runs, in whichever process those runs take place."""

import pickle
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tfexplore.augment.audit.scores import AuditModel
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.trace import Step
from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.packaging import Packaging
from tfexplore.prediction.augmented.feeding import prepared_for, set_default_size
from tfexplore.prediction.augmented.step_predictor import StepPredictor
from tfexplore.prediction.decoders.decoder import Decoder
from tfexplore.prediction.predictions import Predictions
from tfexplore.prediction.predictor import Predictor, relabelled
from tfexplore.protos.messages import GraphDef
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.preprocessing import Preprocessing
from tfexplore.runtime.model import Model
from tfexplore.runtime.session import LocalSession
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples

_running = threading.Lock()  # The tasks of a thread pool share one model, and LiteRT is not thread-safe.


def audit_model(pipeline: Pipeline, model: object, samples: Samples) -> AuditModel:
    """Score the model on the samples as they are, and prepare a copy of it for the tasks of an audit."""
    graph = load_graph(model)
    if not samples.has_annotations:
        raise TfExploreError(
            "The samples have no labels, so accuracy cannot be measured. Remove ", Argument("model"), "."
        )
    with Model.open(graph) as opened:
        examples, predictor, note = prepared_for(pipeline, opened, samples)
        plain = Predictions(examples, predictor, [*opened.notes, note])
        portable = opened.frozen if graph.packaging.checkpoint else graph  # A remote worker may lack the checkpoint.
    if not plain.complete:
        raise KeyboardInterrupt
    if not (plain.decoder and plain.pairs and (target := examples.image_input)):
        problem = f"The predictions of {graph.name} cannot be compared with the samples' labels."
        raise TfExploreError(f"{problem} Use tx.predict(model, samples) to see why.")
    scorer = ModelScorer(
        portable.proto.SerializeToString(),
        replace(portable.packaging, live=None),
        (target.height or 0, target.width or 0),
        examples.preprocessing,
        plain.decoder,
        plain.class_numbers,
    )
    task, pairs = plain.decoder.task, enumerate(zip(plain.answers, plain.truths, strict=True))
    baseline = {index: task.accuracy(answer, truth) for index, (answer, truth) in pairs if answer and truth}
    return AuditModel(graph, task.accuracy_name, baseline, plain.notes, pickle.dumps(scorer))


@dataclass
class ModelScorer:
    """A model as plain data. It is opened in the process that first uses it."""

    proto: bytes
    packaging: Packaging
    size: tuple[int, int]
    preprocessing: Preprocessing
    decoder: Decoder
    class_numbers: dict[Any, int]

    def __call__(self, steps: Sequence[Step]) -> list[float | None]:
        with _running:
            predictions = self._predictor.predictions(steps)
        truths = (relabelled(self._predictor.truth(step), self.class_numbers) for step in steps)
        pairs = zip(predictions, truths, strict=True)
        return [self.decoder.task.accuracy(answer, truth) if answer and truth else None for answer, truth in pairs]

    @cached_property
    def _predictor(self) -> StepPredictor:
        graph = Graph(GraphDef.FromString(self.proto), "the model", packaging=self.packaging)
        # With one thread, the results do not depend on the machine's cores, and workers do not slow each other.
        model = Model.open(graph, threads=1, session_type=LocalSession)
        examples = Examples(model, Samples.of([Sample(np.zeros((*self.size, 3), np.uint8))]))
        set_default_size(examples, self.size)
        examples.preprocessing, predictor = self.preprocessing, Predictor(model, examples)
        predictor.use(self.decoder)
        return StepPredictor(examples, predictor)
