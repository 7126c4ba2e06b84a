"""The rule about steps after which the model no longer recognises the images."""

from collections.abc import Iterator, Sequence

import pandas as pd
import scipy

from tfexplore.augment.audit.accuracy import CAVEAT, ScoredRuns, by_strength
from tfexplore.augment.checks import not_checked
from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.settings.setting import Setting
from tfexplore.augment.step_kinds import Change
from tfexplore.findings import Finding
from tfexplore.utils.formatting import format_count, number, percent
from tfexplore.utils.rates import clustered_mean

# MobileNetV3 loses 20% of its correct answers to the usual ImageNet crop, which keeps at least 8% of the area, and 36%
# to a crop that keeps at least 0.5%. A step is harmful if it loses more than this share.
_MIN_RELATIVE_LOSS = 0.28
_MIN_CERTAIN_LOSS = 0.05  # The whole confidence interval of the loss must be above this.
_MIN_OVERALL_LOSS = 0.02  # Over all runs. A step that costs less is too rare to matter, however strong it is.
_MIN_RECOGNISED = 10  # With fewer correct predictions to lose, even a harmful step would pass.


def harmful_steps(scored: ScoredRuns, settings: Sequence[Setting]) -> Iterator[Finding[RunEvidence]]:
    """Compare the model's accuracy just before and just after each random step, on the same runs."""
    if problem := _too_little_evidence(scored):
        yield problem
    # A mixing step also changes the label, so the image's own label no longer applies.
    for step in (step for step in scored.plan.steps if step.kind.change is not Change.MIX):
        if (scores := scored.of_step(step)).empty:
            continue
        loss, margin = _loss(scores)
        if not _is_large(loss, scores, len(scored.runs)):
            continue
        if loss - margin > _MIN_CERTAIN_LOSS:
            own = [each for each in settings if each.limits_strength and _controls(each, step, scored)]
            lost = scores[scores["after"] < scores["before"]]
            evidence = RunEvidence.measured(len(lost), len(scores), "runs", lost)
            yield Finding("harmful-step", _message(step, scores, scored), _remedy(own), evidence, (step.node,))
        elif not problem:
            before, after = (percent(scores[side].mean()) for side in ("before", "after"))
            message = (
                f"'{step.title}' may be harmful. The model's {scored.model.metric} fell from {before} to {after} in "
                f"{format_count(len(scores), 'run')}, which is too few to be sure."
            )
            yield not_checked.finding(message, "Use more samples, or more runs for each sample.", step.node)


def _too_little_evidence(scored: ScoredRuns) -> Finding[RunEvidence] | None:
    recognised = round(sum(scored.model.baseline.values()))
    if len(scored.runs) and scored.runs["accuracy"].isna().all():
        message = "Accuracy was not measured, because the annotations could not be followed to the end of any run."
        return not_checked.finding(message, "Use a pipeline that also moves the boxes or masks of the samples.")
    if recognised < _MIN_RECOGNISED:
        message = (
            f"The model recognises only about {format_count(recognised, 'sample')} without augmentation, which is too "
            "few to tell whether a step is harmful."
        )
        return not_checked.finding(message, "Use more labelled samples, and a model that was trained on their classes.")
    return None


def _loss(scores: pd.DataFrame) -> tuple[float, float]:
    """Return the mean loss of accuracy, and half the width of its 95% interval. A sample's runs are correlated."""
    loss, error = clustered_mean((scores["before"] - scores["after"]).to_numpy(), scores["sample"].to_numpy())
    return loss, error * float(scipy.stats.t.ppf(0.975, max(1, scores["sample"].nunique() - 1)))


def _is_large(loss: float, scores: pd.DataFrame, run_count: int) -> bool:
    is_frequent = loss * len(scores) >= _MIN_OVERALL_LOSS * run_count
    return is_frequent and bool(loss >= _MIN_RELATIVE_LOSS * scores["before"].mean())


def _controls(setting: Setting, step: PlannedStep, scored: ScoredRuns) -> bool:
    return setting.owner in (step.id, *(decision.id for decision, _ in scored.plan.options_containing(step)))


def _message(step: PlannedStep, scores: pd.DataFrame, scored: ScoredRuns) -> str:
    (loss, margin), before, after = _loss(scores), scores["before"].mean(), scores["after"].mean()
    message = (
        f"'{step.title}' lowers the model's {scored.model.metric} from {percent(before)} to {percent(after)} (95% "
        f"confidence interval of the loss: {100 * (loss - margin):.0f} to {100 * (loss + margin):.0f} points)."
    )
    if levels := {level: float(runs["after"].mean()) for level, runs in by_strength(scores).items()}:
        worst, best = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
        message += f" It ranges from {percent(levels[worst])} ({worst}) to {percent(levels[best])} ({best})."
    return f"{message} {CAVEAT}"


def _remedy(settings: list[Setting]) -> str:
    if not settings:
        return "Make the step weaker, or apply it less often."
    names = " or ".join(f"its {each.name} (now {number(each.value)})" for each in settings)
    ids = " or ".join(repr(each.id) for each in settings)
    return f"Make the step weaker by changing {names}. To try that, pass {ids} to pipeline.with_settings()."
