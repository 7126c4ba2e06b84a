"""Runs the original model on the samples once, and compares other models' predictions with its own."""

import math
from collections.abc import Mapping

from tfexplore.prediction.answer import Answer
from tfexplore.prediction.output_checks import OutputMonitor
from tfexplore.prediction.predictor import Predictor
from tfexplore.prediction.preprocessing.accuracy import beats_chance
from tfexplore.prediction.running import Input, RunBatch, read_input, read_sample, run_all
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.preprocessing import Scaling
from tfexplore.samples.sample import Sample
from tfexplore.tuning.examples import random_indices
from tfexplore.tuning.prediction_change import PredictionChange
from tfexplore.utils.formatting import format_count
from tfexplore.utils.progress import progress

_MIN_LIMIT, _SAMPLES_PER_STEP = 1000, 10  # It should take at least ten changed predictions to exceed max_drop.
_CHECK_EVERY = 100
_MAX_CACHE_BYTES = 200e6  # Decoding a photograph takes longer than a small model does, so the pixels are kept.


class Baseline:
    """The original model's predictions, on a random choice of the examples.

    Attributes:
        task: The task, or None if the outputs are not understood. Predictions then cannot be compared.
        warnings: Signs that the outputs say little about the model, such as saturation.
        is_confirmed: Whether labels show that the model works on these inputs, which outweighs such signs.
    """

    def __init__(self, examples: Examples, run_batch: RunBatch, max_drop: float | None) -> None:
        self.examples, self._predictor = examples, Predictor(examples.model, examples)
        limit = max(_MIN_LIMIT, math.ceil(_SAMPLES_PER_STEP / (max_drop or 1)))
        self._resized: dict[int, Sample] = {}
        self.answers: dict[int, Answer] = {}
        self.monitor, self.notes = OutputMonitor(), list[str]()
        truths = self._run_original(run_batch, random_indices(examples, limit))
        self.task = self._predictor.decoder.task if self._predictor.decoder else None
        matched, names, notes, _ = self._predictor.match(list(self.answers.values()), truths)
        self.truths = {index: truth for index, truth in zip(self.answers, matched, strict=True) if truth}
        self.class_names, self.notes = names | self._predictor.names, [*self.notes, *notes]
        pairs = [(self.answers[index], truth) for index, truth in self.truths.items()]
        self.is_confirmed = self.task is not None and beats_chance(self.task, pairs)
        self.warnings = [] if self.is_confirmed else self.monitor.warnings(self.task, list(self.answers.values()))
        if pairs and not self.is_confirmed:
            self.notes.append(
                "The labels do not show that the original model is better than chance, so every changed prediction "
                "counts as a loss. Check the preprocessing and the labels, or provide more samples."
            )

    def _run_original(self, run_batch: RunBatch, indices: list[int]) -> list[Answer | None]:
        truths, unreadable = [], 0
        with progress("Original model", len(indices), "input") as bar:
            for index, (given, outputs) in zip(indices, run_all(self._read, run_batch, indices), strict=False):
                bar.update()
                if given.error:
                    unreadable += 1
                    continue
                self.monitor.add(given.example, outputs)
                if answer := self._predictor.decode(given.example, outputs):
                    self.answers[index] = answer
                    truths.append(self._predictor.truth(given.sample))
                elif self.monitor.outputs_vary:
                    bar.update(bar.total - bar.n)
                    break
        if unreadable:
            self.notes.append(f"Skipped {format_count(unreadable, 'sample')} that could not be read.")
        return truths

    def _read(self, index: int) -> Input:
        examples, target = self.examples, self.examples.image_input
        if not (target and isinstance(examples.preprocessing, Scaling)):
            return read_input(examples, index)
        given, resized = Input(None, {}), self._resized.get(index)
        if resized is None:
            if (given := read_sample(examples, index)).sample is None:
                return given
            resized = Sample(target.pixels_of(given.sample))
            if len(self._resized) * resized.image.nbytes < _MAX_CACHE_BYTES:
                self._resized[index] = resized
        return given._replace(example=examples.of_sample(resized, index=index))

    def unchanged(self) -> PredictionChange | None:
        """Return the comparison with a model whose outputs are the same."""
        return self._change(self.answers)

    def compare(self, run_batch: RunBatch, give_up_above: float | None = None) -> PredictionChange | None:
        """Run another model, whose outputs have the original's names. It stops early if it clearly loses too much."""
        answers, indices = {}, list(self.answers)
        for index, (given, outputs) in zip(indices, run_all(self._read, run_batch, indices), strict=False):
            if answer := self._predictor.decode(given.example, outputs):
                answers[index] = answer
            is_due = give_up_above is not None and len(answers) % _CHECK_EVERY == 0
            if is_due and (change := self._change(answers)) and change.clearly_exceeds(give_up_above or 0):
                break
        return self._change(answers)

    def _change(self, answers: Mapping[int, Answer]) -> PredictionChange | None:
        if not (self.task and answers):
            return None
        return PredictionChange(self.task, self.answers, answers, self.truths, self.is_confirmed)
