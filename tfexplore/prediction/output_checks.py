"""Detects outputs that suggest wrongly scaled input or an untrained model."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.predictor import Predictor
from tfexplore.prediction.tasks.classification import CLASSIFICATION
from tfexplore.prediction.tasks.task import Task
from tfexplore.runtime.model import Example

ADVICE = "The preprocessing may be wrong, or the model may be untrained."
_SATURATED_SCORE = 0.9999  # This takes a margin of over 9 between the logits, which real photographs rarely produce.
_MIN_SATURATED_SHARE = 0.7
_CONSTANT_TOLERANCE = 1e-6  # Outputs that vary by less than this fraction differ only by float32 rounding.


class OutputMonitor:
    """Watches a model's outputs go by, without keeping them."""

    def __init__(self) -> None:
        self._first: tuple[Mapping[str, Array], Mapping[str, Array]] | None = None
        self._inputs_vary = self.outputs_vary = self._has_nan = False

    def add(self, inputs: Mapping[str, Array], outputs: Mapping[str, Array]) -> None:
        self._first = self._first or (inputs, outputs)
        self._inputs_vary = self._inputs_vary or _differ(self._first[0], inputs)
        self.outputs_vary = self.outputs_vary or _differ(self._first[1], outputs)
        self._has_nan = self._has_nan or any(
            each.dtype.kind == "f" and np.isnan(each).any() for each in outputs.values()
        )

    @property
    def is_constant(self) -> bool:
        return self._inputs_vary and not self.outputs_vary

    def warnings(self, task: Task | None = None, predictions: Sequence[Answer] = ()) -> list[str]:
        """Return a warning for the most serious sign of trouble, if there is one."""
        problem = None
        if self._has_nan:
            problem = "The outputs contain NaN."
        elif self.is_constant:
            problem = "The outputs are the same for every input."
        elif task and predictions:
            problem = _saturation_warning(task, predictions) or task.uniformity_warning(predictions)
        return [f"{problem} {ADVICE}"] if problem else []


def output_warnings(
    predictor: Predictor, inputs: Sequence[Example], outputs: Sequence[Mapping[str, Array]]
) -> list[str]:
    """Return the warnings about the outputs of a few runs."""
    monitor, predictions = OutputMonitor(), []
    for example, values in zip(inputs, outputs, strict=False):
        monitor.add(example, values)
        predictions.append(predictor.decode(example, values))
    return monitor.warnings(predictor.decoder.task if predictor.decoder else None, list(filter(None, predictions)))


def is_saturated(task: Task | None, predictions: Sequence[Answer]) -> bool:
    if task is not CLASSIFICATION or not predictions:
        return False
    return bool(np.mean([each.scores[0] >= _SATURATED_SCORE for each in predictions]) >= _MIN_SATURATED_SHARE)


def _saturation_warning(task: Task, predictions: Sequence[Answer]) -> str | None:
    which = "this image" if len(predictions) == 1 else "most images"
    return (
        f"The outputs are saturated: the top class has a score of 100% for {which}."
        if is_saturated(task, predictions)
        else None
    )


def _differ(first: Mapping[str, Array], second: Mapping[str, Array]) -> bool:
    def is_same(a: Array, b: Array) -> bool:
        if a.shape != b.shape or a.dtype.kind != "f":
            return np.array_equal(a, b)
        return np.allclose(a, b, rtol=0, atol=_CONSTANT_TOLERANCE * np.abs(a[np.isfinite(a)]).max(initial=0))

    return not all(is_same(first[name], second[name]) for name in first)
