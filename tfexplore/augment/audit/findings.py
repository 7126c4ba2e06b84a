"""What an audit shows to be wrong, with evidence and a next step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from tfexplore.augment.checks.rates import Rate, rate_of
from tfexplore.augment.steps.op_effects import FLIP_CODES
from tfexplore.augment.steps.planning import Recipe
from tfexplore.wording import percent

if TYPE_CHECKING:
    from tfexplore.augment.audit.audit import Audit

Finding = dict[str, Any]
_COLUMNS = ["rule", "rate", "rate_low", "rate_high", "nodes", "message", "remedy", "sample", "seed"]
_ALWAYS = Rate(1, 1, 1)
_FAULTS = {
    "boxes-not-flipped": (
        "The image is flipped while its boxes stay where they were",
        "Mirror the boxes on the same draw as the image: the new xmin is 1 - xmax.",
    ),
    "flat-image": (
        "The image goes flat, as when a setting meant for 0..1 meets pixels in 0..255",
        "Scale the pixels to 0..1 before this step, or give it settings in the pixels' own range.",
    ),
    "out-of-range": (
        "Over 5% of the values are pushed past black or white and stay there",
        "Clip after the colour steps, and check that their amounts suit the pixels' range.",
    ),
    "no-effect": (
        "Brightness can change by under 1% of the range: a setting meant for 0..1 on pixels in 0..255",
        "Scale the pixels to 0..1 before this step, or multiply its amount by 255.",
    ),
}


def findings_of(audit: Audit) -> pd.DataFrame:
    rules = (_served, _failures, _faults, _fixed_flips, _lost_boxes, _tiny_boxes)
    table = pd.DataFrame([finding for rule in rules for finding in rule(audit)], columns=_COLUMNS)
    return table.astype({"sample": "Int64", "seed": "Int64"})


def _finding(rule: str, rate: Rate, nodes: list[str], message: str, remedy: str, runs: Any = ()) -> Finding:
    example = {column: int(runs[column].iloc[0]) for column in ("sample", "seed")} if len(runs) else {}
    return {"rule": rule, **rate.columns("rate"), "nodes": nodes, "message": message, "remedy": remedy, **example}


def _served(audit: Audit) -> Iterator[Finding]:
    found = audit.pipeline.found
    for each in (found, *found.copies):
        if signatures := each.serving_signatures:
            yield _finding(
                "live-in-serving",
                _ALWAYS,
                [recipe.node for recipe in each.plan.recipes if recipe.knobs or recipe.when],
                f"Random augmentation runs in the signature {signatures[0]!r}, so predictions vary from call to call.",
                "Export the model with training=False, or move the augmentation into the input pipeline.",
            )
            return


def _failures(audit: Audit) -> Iterator[Finding]:
    failed = audit.runs.dropna(subset="error")
    if len(failed):
        rate, commonest = rate_of(len(failed), len(audit.runs)), failed["error"].mode()[0]
        nodes = failed["error"].str.extract(r"^Stopped at node '(.*?)':", expand=False).dropna().unique().tolist()
        remedy = "Mend or remove the samples in the error column; for a node, open the run to see the step before it."
        message = f"{rate} of runs fail. Most often: {commonest}"
        yield _finding("failed-runs", rate, nodes, message, remedy, failed[failed["error"] == commonest])


def _faults(audit: Audit) -> Iterator[Finding]:
    for fault, runs in audit.runs.groupby("fault"):
        (what, remedy), rate = _FAULTS[str(fault)], rate_of(len(runs), len(audit.runs))
        yield _finding(
            str(fault), rate, runs["fault_node"].unique().tolist(), f"{what}, in {rate} of runs.", remedy, runs
        )


def _fixed_flips(audit: Audit) -> Iterator[Finding]:
    plan = audit.pipeline.plan
    for flip in (recipe for recipe in plan.recipes if recipe.code in FLIP_CODES):
        options = [option for _, option in plan.options_holding(flip)]
        chance = sum(0.5 if option.probability is None else option.probability for option in options)
        if not flip.when or (options and chance in (0, 1) and len(options) == 1):
            how = "never" if flip.when and not chance else "always"
            yield _finding(
                f"flip-{how}",
                _ALWAYS,
                [flip.node],
                f"'{flip.title}' is {how} taken, so it adds no variety.",
                "Draw the coin inside the graph, with tf.random: Python's or NumPy's is drawn once, at tracing. "
                "If there is a draw, check its threshold against its range.",
            )


def _lost_boxes(audit: Audit) -> Iterator[Finding]:
    runs = audit.runs[audit.runs["boxes_out"].notna() & (audit.runs["boxes_in"] > 0)]
    lost = (runs["boxes_in"] - runs["boxes_out"]).clip(lower=0)
    if not lost.any():
        return
    rate, emptied = rate_of(lost.sum(), runs["boxes_in"].sum()), runs["boxes_out"] == 0
    message = f"{rate} of boxes are lost, and {rate_of(emptied.sum(), len(runs))} of runs end with none."
    crops = [recipe for recipe in audit.pipeline.plan.recipes if recipe.code == "crop"]
    through = {crop: runs["path"].isin(_paths_through(crop, audit)) for crop in crops}
    harm = emptied if emptied.any() else lost > 0
    worst = sorted((crop for crop in crops if harm[through[crop]].any()), key=lambda c: -harm[through[c]].mean())
    if worst:
        outcome = "end with no box" if emptied.any() else "lose a box"
        message += (
            f" The worst step is '{worst[0].title}': {percent(harm[through[worst[0]]].mean())} of its runs {outcome}."
        )
    remedy = "Raise that crop's min_object_covered or its smallest area, or skip examples that are left with no box."
    example = runs[harm & through[worst[0]]] if worst else runs[harm]
    yield _finding("lost-boxes", rate, [crop.node for crop in worst], message, remedy, example)


def _paths_through(step: Recipe, audit: Audit) -> list[str]:
    return [path for path, choices in audit.choices.items() if audit.pipeline.plan.takes(step, choices)]


def _tiny_boxes(audit: Audit) -> Iterator[Finding]:
    runs = audit.runs[audit.runs["boxes_tiny"].fillna(0) > 0]
    if len(runs):
        rate = rate_of(runs["boxes_tiny"].sum(), audit.runs["boxes_in"].sum())
        remedy = "Drop boxes below a least size after cropping, or resize to a larger input."
        yield _finding("tiny-boxes", rate, [], f"{rate} of boxes are left under 8 pixels across.", remedy, runs)
