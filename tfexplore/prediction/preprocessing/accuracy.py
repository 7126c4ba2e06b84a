"""Evidence from labelled samples: which candidate gives the best predictions?"""

from collections.abc import Sequence

import numpy as np
import scipy

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.predictor import Predictor
from tfexplore.prediction.running import read_input
from tfexplore.prediction.tasks.task import Pairs, Task
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.preprocessing import Scaling
from tfexplore.samples.sample import Sample

# Candidates that are clearly worse are dropped after each of these numbers of samples, which saves most of the runs.
SAMPLE_COUNTS = (8, 16, 32, 64, 128, 256)
MAX_P_VALUE = 0.02  # This is stricter than the usual 0.05, because several candidates are tested several times.
_MIN_SAMPLES = 6  # With fewer, even a candidate that wins on every sample does not reach MAX_P_VALUE.
_CHUNK = 8  # This many original images are in memory at once.


class AccuracyTest:
    """Scores candidates on a growing random subset of the samples."""

    def __init__(self, examples: Examples, predictor: Predictor) -> None:
        self._examples, self._predictor = examples, predictor
        self._order = np.random.default_rng(0).permutation(len(examples.samples or ())).tolist()
        self._truths: dict[int, Answer | None] = {}
        self._predictions: dict[Scaling, dict[int, Answer | None]] = {}
        self._positions: dict[Scaling, int] = {}

    @staticmethod
    def is_possible(examples: Examples) -> bool:
        samples = examples.samples
        return samples is not None and len(samples) >= _MIN_SAMPLES and samples.has_annotations

    def has_more(self, count: int) -> bool:
        return count < len(self._order)

    def run(self, candidates: Sequence[Scaling], count: int) -> None:
        """Make sure that each candidate has predicted the first `count` samples."""
        for start in range(0, min(count, len(self._order)), _CHUNK):
            if behind := [each for each in candidates if self._positions.get(each, 0) <= start]:
                inputs = {index: read_input(self._examples, index) for index in self._order[start : start + _CHUNK]}
                samples = {index: each.sample for index, each in inputs.items() if each.sample}
                for candidate in behind:
                    self._predict(candidate, samples)
                    self._positions[candidate] = start + _CHUNK

    def _predict(self, candidate: Scaling, samples: dict[int, Sample]) -> None:
        examples = [self._examples.of_sample(sample, candidate) for sample in samples.values()]
        answers = map(self._predictor.decode, examples, self._examples.model.run_batch(examples))
        self._predictions.setdefault(candidate, {}).update(zip(samples, answers, strict=True))
        self._truths |= {i: self._predictor.truth(sample) for i, sample in samples.items() if i not in self._truths}

    def pairs(self, candidate: Scaling) -> dict[int, tuple[Answer, Answer]]:
        """Return the prediction and the truth of each sample that could be scored, by its index."""
        predictions = self._predictions.get(candidate, {})
        truths = self._predictor.match(list(predictions.values()), [self._truths.get(i) for i in predictions]).truths
        rows = zip(predictions, predictions.values(), truths, strict=True)
        return {index: (prediction, truth) for index, prediction, truth in rows if prediction and truth}

    def scores(self, candidate: Scaling) -> dict[int, float]:
        decoder = self._predictor.decoder
        return {index: decoder.task.score(*pair) for index, pair in self.pairs(candidate).items()} if decoder else {}

    def confidences(self, candidate: Scaling) -> dict[int, float]:
        """Return the highest score that each sample's prediction gives to a true class."""
        return {
            index: float(prediction.scores[np.isin(prediction.labels, truth.labels)].max(initial=0))
            for index, (prediction, truth) in self.pairs(candidate).items()
        }

    def accuracy(self, candidate: Scaling) -> float:
        """Return the task's main metric on the samples that the candidate has predicted, or NaN if there are none."""
        pairs, decoder = list(self.pairs(candidate).values()), self._predictor.decoder
        return next(iter(decoder.task.measures(pairs).values())).value() if pairs and decoder else np.nan

    def beats_chance(self, candidate: Scaling) -> bool:
        decoder = self._predictor.decoder
        return decoder is not None and beats_chance(decoder.task, list(self.pairs(candidate).values()))


def beats_chance(task: Task, pairs: Pairs) -> bool:
    """Return whether predictions fit their own samples clearly better than others. The order must be random."""
    others = [(prediction, pairs[index - 1][1]) for index, (prediction, _) in enumerate(pairs)]
    own, mismatched = ({i: task.score(*pair) for i, pair in enumerate(each)} for each in (pairs, others))
    return p_value_of_lead(own, mismatched) < MAX_P_VALUE


def differences(first: dict[int, float], second: dict[int, float]) -> Array:
    return np.array([first[index] - second[index] for index in first if index in second])


def p_value_of_lead(first: dict[int, float], second: dict[int, float]) -> float:
    """Return the one-sided p-value of the sign test that the first candidate scores higher on the same samples."""
    lead = differences(first, second)
    wins, losses = int((lead > 0).sum()), int((lead < 0).sum())
    return float(scipy.special.bdtr(losses, wins + losses, 0.5)) if wins else 1.0
