"""Finds how many of the most sensitive layers must stay in float for a quantised model to be acceptable."""

from bisect import bisect_left

from tfexplore.runtime.model import Model
from tfexplore.tuning.conversion import Converter
from tfexplore.tuning.sensitivity import layer_sensitivity
from tfexplore.tuning.variant_judge import Judgement, VariantJudge

_EXAMPLES_FOR_RANKING = 8
_STEP = 1.5  # Each trial runs all the samples, so the numbers that are tried grow by this factor.
_GUESSED_SHARE = 0.9  # If no trial could pass, the layers that cause this share of the harm stay in float.


def build_mixed(converter: Converter, judge: VariantJudge, label: str) -> tuple[Model, Judgement, list[str]]:
    """Return a model with dynamic-range quantisation, its judgement, and the layers that it keeps in float."""
    with converter.float_part() as part:
        ranking = layer_sensitivity(part, converter.part_examples(_EXAMPLES_FOR_RANKING))
    layers: list[str] = ranking["name"].tolist()
    passed: dict[int, Judgement] = {}

    def build(count: int) -> Model:
        return converter.quantize(label, has_float_arithmetic=False, kept_in_float=layers[:count])

    def is_acceptable(count: int) -> bool:
        with build(count) as model:
            judgement = judge.judge(model, may_give_up=True)
        if not judgement.objection:
            passed[count] = judgement
        return count in passed

    if judge.reason_to_accept_only_exact():
        count = min(len(layers) - 1, int((ranking["share"].cumsum() < _GUESSED_SHARE).sum()) + 1)
    else:
        counts = sorted({0, *(min(len(layers) - 1, round(_STEP**power)) for power in range(20))})
        bisect_left(counts, True, key=is_acceptable)
        count = min(passed, default=counts[-1])
    model = build(count)
    return model, passed.get(count) or judge.judge(model), layers[:count]
