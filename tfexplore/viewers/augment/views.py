"""Builds the data that the stepper sends to the browser, from a pipeline and its runs."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from tfexplore.augment.annotations import FIELD_TYPES
from tfexplore.augment.checks import findings_from, for_validation
from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.model import Picks
from tfexplore.augment.paths import path_probability
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Dial, Step
from tfexplore.findings import Finding
from tfexplore.samples.sample import Sample
from tfexplore.timing.measuring.pipeline import StepCost
from tfexplore.utils.formatting import milliseconds, number, percent
from tfexplore.viewers.augment import pictures
from tfexplore.viewers.augment.gallery import Card
from tfexplore.viewers.augment.state import CardView, CostView, ParameterView, StepView
from tfexplore.viewers.findings import FindingView, finding_views
from tfexplore.viewers.image_state import RankedClasses

Frame = tuple[str, str, str]  # a picture in a static preview, its caption, and a remark

# The labels for those keys of Step.params that need a unit, or are not clear on their own.
_PARAMETER_LABELS = {"branch draw": "random value for branch", "coin": "random choice", "pixels": "shift (px)"} | {
    name: f"{name} (px)" for name in ("top", "left", "height", "width")
}
_SHARE_LABELS = ("share of the result", "weight of its label")


def _parameter_view(dial: Dial, pins: Mapping[str, float]) -> ParameterView:
    label, is_pinned = _PARAMETER_LABELS.get(dial.name, dial.name), dial.key in pins
    return ParameterView(
        name=label, value=dial.value, low=dial.low, high=dial.high, isWhole=dial.is_whole, isPinned=is_pinned
    )


def step_view(step: Step, prediction: RankedClasses | None, sample: Sample, pins: Mapping[str, float]) -> StepView:
    with_slider = {dial.name for dial in step.dials}
    return StepView(
        **pictures.view_of(step, 520, sample.class_names),
        prediction=prediction,
        shares=[] if step.shares is None else list(zip(_SHARE_LABELS, map(percent, step.shares), strict=True)),
        id=step.id,
        title=step.title,
        node=step.node,
        isCallback=step.kind is StepKind.PYTHON,
        window=step.window,
        legend=[entry for each in FIELD_TYPES for entry in each.legend(step)],
        hasBoxes=step.boxes is not None,
        tracksBoxes=step.kept is not None,
        dials=[_parameter_view(dial, pins) for dial in step.dials],
        params=[
            (_PARAMETER_LABELS.get(name, name), number(value))
            for name, value in step.params.items()
            if name not in with_slider
        ],
    )


def shown_findings(pipeline: Pipeline) -> list[Finding[RunEvidence]]:
    """Return the findings to show. The fixed preprocessing inside a model is not expected to augment."""
    findings = findings_from(pipeline.evidence)
    is_inside_a_model = pipeline.graph.packaging.is_model and not (pipeline.is_random or len(pipeline.stages))
    return for_validation(findings, pipeline.evidence) if is_inside_a_model else findings


def finding_views_of(pipeline: Pipeline) -> list[FindingView]:
    return finding_views(shown_findings(pipeline), partial(has_run_to_show, pipeline))


def has_run_to_show(pipeline: Pipeline, finding: Finding[RunEvidence]) -> bool:
    """Return whether a finding has an example run, or at least a step that a run can be sent through."""
    is_about_a_step = any(step.node in finding.nodes for step in pipeline.plan.steps)
    return is_about_a_step or finding.evidence.example is not None or finding.evidence.sample is not None


def cost_views(costs: dict[str, StepCost]) -> dict[str, CostView]:
    total = sum(cost.time_ms * cost.probability for cost in costs.values())
    return {
        step: CostView(time=milliseconds(cost.time_ms), share=percent(cost.time_ms * cost.probability / total))
        for step, cost in costs.items()
    }


def card_view(card: Card, sample: Sample) -> CardView:
    picture = pictures.view_of(card.step, 260, sample.class_names)
    return CardView(**picture, picks=card.picks, words=card.words, chance=card.chance, problem=card.problem)


def path_frame(card: Card) -> Frame:
    caption = "; ".join(f"skipped: {word['text']}" if word["isSkipped"] else word["text"] for word in card.words)
    ending = " (the run stopped early)" if card.problem else ""
    return pictures.static_image(card.step, 180), caption + ending, card.chance


def chance_in_words(pipeline: Pipeline, picks: Picks) -> str:
    if (chance := path_probability(pipeline.plan, picks)) is None:
        return "How often this path is taken depends on the images"
    return f"This path is taken in {percent(chance)} of runs"


def stage_views(pipeline: Pipeline) -> list[tuple[str, str]]:
    def written(settings: dict[str, Any]) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in settings.items() if name != "function")

    return [(stage, written(settings)) for stage, settings, _ in pipeline.stages.to_numpy()]
