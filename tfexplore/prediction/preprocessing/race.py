"""Compares candidates on more and more labelled samples, until one is clearly the best."""

from collections.abc import Sequence
from typing import NamedTuple

from tfexplore.prediction.preprocessing.accuracy import (
    MAX_P_VALUE,
    SAMPLE_COUNTS,
    AccuracyTest,
    differences,
    p_value_of_lead,
)
from tfexplore.runtime.inputs.preprocessing import Scaling

_P_VALUE_TO_OVERRULE = 0.002  # It takes more to overrule the model's metadata, graph or batch norm.
_P_VALUE_OF_A_HINT = 0.2  # Such a lead proves nothing alone, but it is a reason for doubt.
_MIN_SAMPLES_FOR_ORDER = 32  # The wrong channel order costs only 10 to 25 points, which fewer samples can hide.


class RaceResult(NamedTuple):
    best: Scaling
    rivals: list[Scaling]  # The candidates that are not clearly worse.


def race(test: AccuracyTest, candidates: Sequence[Scaling], favourite: Scaling | None = None) -> RaceResult:
    """Return the best candidate. A `favourite` wins unless another is clearly better, so it needs fewer samples."""
    remaining = list(candidates)
    for count in SAMPLE_COUNTS:
        test.run(remaining, count)
        scores = {each: test.scores(each) for each in remaining}
        best = max(remaining, key=lambda each: (sum(scores[each].values()), each == favourite))
        limits = {each: _P_VALUE_TO_OVERRULE if each == favourite else MAX_P_VALUE for each in remaining}
        remaining = [each for each in remaining if p_value_of_lead(scores[best], scores[each]) >= limits[each]]
        if favourite in remaining:
            ahead = [each for each in remaining if differences(scores[each], scores[favourite]).sum() > 0]
            remaining = [favourite, *ahead]
        if len(remaining) == 1 or not scores[best] or not test.has_more(count):
            break
    if favourite in remaining:
        return RaceResult(favourite, [])
    return RaceResult(best, [each for each in remaining if each != best])


def best_channel_order(test: AccuracyTest, usual: Scaling) -> RaceResult:
    """Return the scaling with its channels reversed if that is clearly better. If it only seems so, it is a rival."""
    other = usual.with_other_order()
    for count in SAMPLE_COUNTS:
        test.run([usual, other], count)
        own, reversed_scores = test.scores(usual), test.scores(other)
        p_value = p_value_of_lead(reversed_scores, own)
        # Few predictions change with the order, but every score does. Both have the same scale, so scores compare.
        is_more_confident = p_value_of_lead(test.confidences(other), test.confidences(usual)) < MAX_P_VALUE
        if p_value < MAX_P_VALUE or (p_value < _P_VALUE_OF_A_HINT and is_more_confident):
            return RaceResult(other, [])
        is_behind = differences(reversed_scores, own).sum() <= 0 and count >= _MIN_SAMPLES_FOR_ORDER
        if is_behind or p_value_of_lead(own, reversed_scores) < MAX_P_VALUE or not test.has_more(count):
            break
    return RaceResult(usual, [other] if p_value < _P_VALUE_OF_A_HINT else [])
