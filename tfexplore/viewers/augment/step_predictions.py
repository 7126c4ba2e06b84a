"""The model's prediction for each step that the stepper shows."""

import re

from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import Graph
from tfexplore.prediction.augmented.feeding import prepared_for
from tfexplore.prediction.augmented.step_predictor import StepPredictor
from tfexplore.runtime.model import Model
from tfexplore.samples.sequence import Samples
from tfexplore.viewers.image_state import RankedClasses
from tfexplore.viewers.prediction_cards import ranked_classes

_WORDNET_ID = re.compile(r"^n\d{8}[_ ]+")


class StepPredictions:
    def __init__(self, pipeline: Pipeline, model: Graph, samples: Samples) -> None:
        self._model = Model.open(model)
        examples, self._predictor, note = prepared_for(pipeline, self._model, samples)
        self._steps = StepPredictor(examples, self._predictor)
        self.notes = [*self._model.notes, note]

    def of(self, steps: list[Step]) -> list[RankedClasses]:
        answers = self._steps.predictions(steps)
        if (decoder := self._predictor.decoder) is None:
            name = self._model.graph.name
            raise TfExploreError(f"The outputs of {name} are not of a known kind. Use tx.predict to see them.")
        truths, sample_names, *_ = self._predictor.match(answers, list(map(self._steps.truth, steps)))
        # A WordNet id, as in ImageNet's folder names, would fill the narrow space under a step.
        names = {label: _WORDNET_ID.sub("", name) for label, name in (sample_names | self._predictor.names).items()}
        return [
            ranked_classes(answer and answer.above(decoder.min_reported_score), truth, names, {})
            for answer, truth in zip(answers, truths, strict=True)
        ]

    def close(self) -> None:
        self._model.close()
