"""Confirms what a step does, where its ops leave a doubt, by sending test pictures through that step alone."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from tfexplore.augment.execute.feeding import MIXING_BATCH
from tfexplore.augment.execute.marker_runs import MarkerRuns
from tfexplore.augment.execute.marker_trial import MarkerTrial
from tfexplore.augment.execute.markers import marker_sample
from tfexplore.augment.execute.tracking import Tracking
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.step_kinds import Change, Effect, StepKind
from tfexplore.graph.tensors import Array
from tfexplore.samples.sample import Sample

_SEEDS = 8
_ENOUGH_SEEN = 3
_PALETTE = 24
_TOLERANCE = 0.012
_VAGUE = (StepKind.REPLACE_PIXELS, StepKind.BLEND_WITH_COPY, StepKind.BLEND, StepKind.UNKNOWN)

# Gives a step's result for a picture in 0..1, channels last, on the same scale.
Apply: TypeAlias = Callable[[Array], Array]
Seen: TypeAlias = tuple[StepKind, str]


def confirmed_effects(trial: MarkerTrial) -> dict[str, Effect]:
    """By step id, for those guesses that the trial could settle."""
    confirmed = {}
    for step in trial.plan.steps:
        if step.effect.is_guess:
            observe = _mixing if step.kind.change is Change.MIX else _alone
            sightings = filter(None, (observe(step, seed, trial.runs) for seed in range(_SEEDS)))
            if seen := list(islice(sightings, _ENOUGH_SEEN)):
                confirmed[step.id] = step.effect.retitled(*_most_general(seen))
    return confirmed


def _most_general(seen: list[Seen]) -> Seen:
    """The commonest kind, under its fullest title: some draws leave a part of a step undone."""
    kind = Counter(kind for kind, _ in seen).most_common(1)[0][0]
    return max((each for each in seen if each[0] is kind), key=lambda each: len(each[1]))


def _alone(step: PlannedStep, seed: int, runs: MarkerRuns) -> Seen | None:
    """None if these draws leave the picture as it is, or do something that has no better name."""
    plan, runner = runs.plan, runs.runner
    picks = plan.picks_leading_to(step)
    feed = runner.feed(replace(marker_sample(runs.size, 0), boxes=None, masks=None), Tracking())
    run = runner.attempt(feed, seed, picks, only=step.tensor)
    before, after = run.read(step.source), run.read(step.tensor)
    if before is None or after is None or before.ndim < 3 or before.size != after.size or "CHW" in step.layout:
        return None
    shape, low, span = before.shape[-3:], float(before.min()), float(before.max()) - float(before.min())
    if not span > 0:
        return None

    def apply(picture: Array) -> Array:
        stored = np.broadcast_to(low + span * picture, before.shape)
        stored = np.rint(stored) if before.dtype.kind in "iu" else stored
        probed = replace(feed, tensors=feed.tensors | {step.source: stored.astype(before.dtype)})
        result = runner.attempt(probed, seed, picks, only=step.tensor).read(step.tensor)
        return np.full(shape, np.nan) if result is None else (result.reshape(-1, *shape)[0].astype(float) - low) / span

    return _what_it_does(apply, shape, step.kind, resolution=1 / span if before.dtype.kind in "iu" else 0)


def _what_it_does(apply: Apply, shape: tuple[int, ...], guess: StepKind, resolution: float) -> Seen | None:
    """A chart of scattered colours tells a recolouring from a move; ramps then tell which move."""
    random = np.random.default_rng(0)
    palette = 0.15 + 0.7 * random.random((_PALETTE, shape[2]))
    indices = random.integers(_PALETTE, size=shape[:2])
    chart = palette[indices]
    result = apply(chart)
    changed: Any = ~(np.abs(result - chart) <= _TOLERANCE).all(axis=2)
    if not changed.any() or not np.isfinite(result).all():
        return None
    recoloured = np.zeros_like(palette)
    recoloured[indices] = result
    if np.abs(recoloured[indices] - result).max() <= _TOLERANCE:
        kind = _recolouring(palette, recoloured)
        if guess not in _VAGUE and guess.changes_values and kind in (StepKind.CONTRAST, StepKind.RECOLOUR):
            kind = guess  # such as gamma or a gain, which the chart bears out but cannot tell apart
        return kind, kind.title
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    if len(rows) * len(columns) < 0.8 * changed.size:
        return StepKind.ERASE, StepKind.ERASE.title
    return _move(apply, shape, resolution)


def _recolouring(before: Array, after: Array) -> StepKind:
    def near(one: Array, other: Array | float) -> bool:
        return bool(np.abs(one - other).max() <= 2 * _TOLERANCE)

    if after.shape[1] == 3 and near(after, after[:, :1]) and after.std() > 0.05:
        return StepKind.GREY
    centred, moved = before - before.mean(axis=0), after - after.mean(axis=0)
    slope = float((centred * moved).sum() / (centred**2).sum())
    if near(moved, slope * centred) and abs(slope) > 0.05:
        if slope < 0:
            return StepKind.INVERT
        if near(after - before, float((after - before).mean())):
            return StepKind.BRIGHTNESS
        return StepKind.CONTRAST
    if after.shape[1] == 3 and near(after.max(axis=1), before.max(axis=1)):
        return StepKind.HUE if near(after.min(axis=1), before.min(axis=1)) else StepKind.SATURATION
    if near(after.min(axis=0), after.min()) and near(after.max(axis=0), after.max()):
        stretched = (before - before.min(axis=0)) / np.ptp(before, axis=0)
        if near(after, after.min() + stretched * np.ptp(after)):
            return StepKind.AUTO_CONTRAST
    ranks = before.argsort(axis=0).argsort(axis=0) / (len(before) - 1)
    if np.abs(after - after.min() - ranks * np.ptp(after)).mean() < 0.025 * np.ptp(after):
        return StepKind.EQUALISE
    return StepKind.RECOLOUR


def _move(apply: Apply, shape: tuple[int, ...], resolution: float) -> Seen | None:
    """Fits where each pixel near the centre came from. The borders may be filled or reflected."""
    size = np.array(shape[:2])
    grid = np.moveaxis(np.indices(shape[:2], float), 0, 2)
    centre = tuple(slice(int(0.38 * side), int(0.62 * side) + 1) for side in size)
    ramps = [apply(np.broadcast_to(grid[..., axis, None] / size[axis], shape)) for axis in (0, 1)]
    sources = np.stack([ramp[centre].mean(axis=2) for ramp in ramps], axis=2).reshape(-1, 2) * size - (size - 1) / 2
    places = grid[centre].reshape(-1, 2) - (size - 1) / 2
    terms = np.column_stack([places, np.ones(len(places))])
    if not np.isfinite(sources).all():
        return None
    fitted = np.linalg.lstsq(terms, sources, rcond=None)[0]
    if np.abs(terms @ fitted - sources).mean() > 0.35 + 0.3 * resolution * size.max():
        return None
    ((down, skew), (other_skew, across)), is_shifted = fitted[:2], np.abs(fitted[2]).max() > 1.5

    def near(one: float, other: float) -> bool:
        return abs(one - other) <= _TOLERANCE

    if near(skew, 0) and near(other_skew, 0):
        if down < 0 or across < 0:
            return None
        if near(down, 1) and near(across, 1):
            return (StepKind.SHIFT, StepKind.SHIFT.title) if is_shifted else None
        return StepKind.ZOOM, StepKind.ZOOM.title
    if near(down, across) and near(skew, -other_skew):
        return StepKind.ROTATE, "Rotate" if near(np.hypot(down, skew), 1) else "Rotate and zoom"
    kind = StepKind.SHEAR if near(down, 1) or near(across, 1) else StepKind.WARP
    return kind, kind.title


def _mixing(step: PlannedStep, seed: int, runs: MarkerRuns) -> Seen | None:
    """Lights one image at a time, to see where in the result each goes."""
    picks = runs.plan.picks_leading_to(step)

    def result(lit: int | None) -> Array | None:
        own, *partners = (
            Sample(np.full((*runs.size, 3), 200 if n == lit else 60, np.uint8)) for n in range(MIXING_BATCH)
        )
        return runs.runner.attempt(runs.runner.feed(own, Tracking(), partners), seed, picks).image(step.tensor)

    dark, *lit = results = [result(index) for index in (None, *range(MIXING_BATCH))]
    if dark is None or any(each is None or each.shape != dark.shape for each in results):
        return None
    shares = np.abs(np.array(lit, float) - dark)
    areas = [area for area in shares > 1e-3 * shares.max() if area.any()]
    if len(areas) < 2:
        return None
    if (np.sum(areas, axis=0) > 1).mean() > 0.3:
        kind = StepKind.MIXUP
    else:
        kind = StepKind.MOSAIC if len(areas) > 2 else StepKind.CUTMIX
    return kind, kind.title
