"""Measures a variant against the original model, and decides whether it is acceptable."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array
from tfexplore.runtime.benchmark import COMPARISON, SpeedComparison
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.model import Example, Model, time_models
from tfexplore.runtime.split import SplitModel
from tfexplore.tuning.baseline import Baseline
from tfexplore.tuning.difference import Difference
from tfexplore.tuning.output_comparison import OutputComparison
from tfexplore.tuning.prediction_change import PredictionChange
from tfexplore.tuning.speed_up_result import Variant
from tfexplore.tuning.verification import TOLERANCE

_WEAK_EVIDENCE = "The original's outputs prove too little to accept a variant that is not exact."


class Judgement(NamedTuple):
    outputs: OutputComparison
    change: PredictionChange | None
    objection: str | None  # The reason why the variant is not acceptable.
    evidence: str


class VariantJudge:
    def __init__(self, original: Model, source: Examples, max_drop: float) -> None:
        self._original, self._source, self.max_drop = original, source, max_drop
        self.baseline = Baseline(source, original.run_batch, max_drop)

    def reason_to_accept_only_exact(self) -> str | None:
        """Return a sentence if no variant that changes the outputs could be accepted on these samples."""
        unchanged = self.baseline.unchanged()
        return _WEAK_EVIDENCE if self.baseline.warnings else unchanged.too_few(self.max_drop) if unchanged else None

    def judge(self, model: Model, may_give_up: bool = False) -> Judgement:
        """Compare the outputs, and then the predictions unless the outputs are the same."""
        outputs = OutputComparison(
            self._original, model, {name: name for name in model.inputs}, self._source, has_same_names=True
        )
        if outputs.are_within(TOLERANCE):
            return Judgement(outputs, self.baseline.unchanged(), None, "Its outputs are those of the original.")
        limit = self.max_drop if may_give_up else None
        change = self.baseline.compare(outputs.run_after, limit) if outputs.has_same_layout else None
        if change:
            objection, evidence = change.objection(self.max_drop), change.describe(self.max_drop)
        else:
            tolerance = max(self.max_drop, TOLERANCE)
            objection = None if outputs.are_within(tolerance) else f"The output {outputs.describe_worst(tolerance)}"
            evidence = (
                f"The outputs are not predictions of a known kind. No error exceeds {tolerance:g} of their range."
            )
        return Judgement(outputs, change, objection or (_WEAK_EVIDENCE if self.baseline.warnings else None), evidence)

    def speed_if_identical(self, before: Model, after: Model) -> SpeedComparison | None:
        """Time two forms of one graph against each other, unless their outputs differ or never vary."""
        names = {name: name for name in after.inputs}
        outputs = OutputComparison(self._original, after, names, self._source, has_same_names=True)
        if not outputs.are_within(TOLERANCE) or self.baseline.monitor.is_constant:
            return None
        example = outputs.examples[0][1]
        return SpeedComparison.of(time_models([(before, example), (after, example)], COMPARISON))

    def row(self, name: str, model: Model, judgement: Judgement) -> tuple[Variant, SpeedComparison]:
        examples = judgement.outputs.examples
        speed = SpeedComparison.of(time_models([(self._original, examples[0][0]), (model, examples[0][1])], COMPARISON))
        problems = [judgement.objection, "This variant is slower than the original." if speed.high < 1 else None]
        row = Variant(
            name,
            speedup=speed.speedup,
            low=speed.low,
            high=speed.high,
            snr_db=float(np.min([each.snr_db for each in judgement.outputs.differences.values()])),
            size_bytes=model.size_bytes,
            problem=" ".join(filter(None, problems)) or None,
            cut_snr_db=_snr_at_cut(model, [each for _, each in examples])
            if isinstance(model, SplitModel)
            else math.nan,
            acceptable=judgement.objection is None,
        )
        return with_metrics(row, judgement.change), speed


def with_metrics(row: Variant, change: PredictionChange | None) -> Variant:
    return row._replace(accuracy=change.accuracy, drop=change.drop, agreement=change.agreement) if change else row


def _snr_at_cut(model: SplitModel, examples: Sequence[Example]) -> float:
    def values(each: Model) -> list[Array]:
        return [np.asarray(value) for example in examples for value in each.tensors(example, model.cut.outputs)]

    return Difference.over_runs(values(model.whole), values(model)).snr_db
