"""Determines what a step does when its ops are ambiguous, by sending test images through that step alone."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from tfexplore.augment.annotations.experiment import Attempt
from tfexplore.augment.annotations.patch import Patch, patch_image
from tfexplore.augment.execute.feeding import MIXING_BATCH
from tfexplore.augment.execute.patch_experiments import PatchExperiments
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.step_kinds import Change, Effect, StepKind
from tfexplore.augment.steps.op_effects import flip_effect, to_size
from tfexplore.graph.tensors import Array
from tfexplore.samples.axis_order import size_of
from tfexplore.samples.sample import Sample

_MAX_SEEDS = 8
_PALETTE_SIZE = 24
_CENTRING_PIXELS = 2  # Rounding makes the margins of a centre crop differ by up to this much.
_VAGUE = (StepKind.REPLACE_PIXELS, StepKind.BLEND_WITH_COPY, StepKind.BLEND, StepKind.UNKNOWN)
_ROTATE_AND_ZOOM = Effect(StepKind.ROTATE, "Rotate and zoom", details=StepKind.ZOOM)

_TOLERANCE = 0.012  # This is about 3 of 255 grey levels, which allows for rounding to integers.
_MAX_ERASED_SHARE = 0.8  # A step that moves pixels changes nearly the whole image, and erasing changes only a part.
_MIN_VARIATION = 0.05  # A result with a smaller deviation or slope is nearly constant, and would fit any formula.
_MAX_RANK_ERROR = 0.025  # of the range; equalisation makes each value proportional to its rank, up to binning
_MAX_WARP_ERROR = 0.35  # in pixels; sampling the nearest pixel alone causes a mean error of 0.25
_WARP_ERROR_PER_LEVEL = 0.3  # Rounding to integers adds a mean error of a quarter of a grey level.
_MIN_SHIFT = 1.5  # in pixels; a smaller offset can come from rounding, or from another definition of the centre
_CENTRE = (0.38, 0.62)  # Only this part of each side is fitted, because a warp fills or reflects the borders.
_MIN_CONTRIBUTION = 1e-3  # of the largest contribution; anything smaller is numerical noise
_MIN_BLENDED_SHARE = 0.3  # Mixup blends images everywhere. CutMix and mosaics overlap only at their seams.

# Returns a step's result for an image. Both are channels-last, with values in 0..1.
Apply: TypeAlias = Callable[[Array], Array]


def confirmed_effects(experiments: PatchExperiments) -> dict[str, Effect]:
    """Return the observed effect of each step whose effect was a guess, by step id. Unclear steps are omitted."""
    confirmed = {}
    for step in (step for step in experiments.plan.steps if step.effect.is_guess):
        observe = _observe_mixing if step.kind.change is Change.MIX else _observe_step
        observe = _observe_crop if step.corner and not step.parameters else observe
        observations = filter(None, (observe(step, seed, experiments) for seed in range(_MAX_SEEDS)))
        seen = list(islice(observations, 2))
        is_settled = len({each.kind for each in seen}) == 1 and seen[0].kind.changes_values
        seen += islice(observations, 0 if is_settled else 1)  # A third observation breaks a tie, or adds detail.
        if seen:
            kind = Counter(effect.kind for effect in seen).most_common(1)[0][0]
            # Some random values leave out a part of a step, so the most detailed observation is used.
            effect = max((each for each in seen if each.kind is kind), key=lambda each: each.details is not None)
            confirmed[step.id] = effect._replace(plain_titles=step.effect.plainly)
    return confirmed


def _observe_step(step: PlannedStep, seed: int, experiments: PatchExperiments) -> Effect | None:
    """Return the step's effect with one seed, or None if the image is unchanged or the change is not recognised."""
    plan, runner = experiments.plan, experiments.runner
    picks = plan.picks_leading_to(step)
    feed = runner.feed(Sample(patch_image(Patch(experiments.size, 0))), {})
    run = runner.attempt(feed, seed, picks, only=[step.tensor])
    before, after = run.read(step.source), run.read(step.tensor)
    if before is None or after is None or before.ndim < 3 or before.size != after.size or "CHW" in step.layout:
        return None
    shape, low, span = before.shape[-3:], float(before.min()), float(before.max()) - float(before.min())
    if not span > 0:
        return None

    def apply(image: Array) -> Array:
        stored = np.broadcast_to(low + span * image, before.shape)
        stored = np.rint(stored) if before.dtype.kind in "iu" else stored
        result = runner.repeat_with(run, Attempt(seed, picks), step.source, stored.astype(before.dtype), step.tensor)
        return np.full(shape, np.nan) if result is None else (result.reshape(-1, *shape)[0].astype(float) - low) / span

    return _classify(apply, shape, step.kind, resolution=1 / span if before.dtype.kind in "iu" else 0)


def _observe_crop(step: PlannedStep, seed: int, experiments: PatchExperiments) -> Effect | None:
    """Name a fixed crop after the part of the image that it keeps."""
    feed = experiments.runner.feed(Sample(patch_image(Patch(experiments.size, 0))), {})
    run = experiments.runner.attempt(feed, seed, experiments.plan.picks_leading_to(step), only=[step.tensor])
    before, after = run.image(step.source), run.image(step.tensor)
    if before is None or after is None or not step.corner or (corner := run.read(step.corner.tensor)) is None:
        return None
    whole, kept = (np.array(size_of(image, step.layout)) for image in (before, after))
    start = np.array([0 if index is None else corner[index] for index in step.corner[1:]]) % np.maximum(whole, 1)
    if (whole == kept).all():
        return None
    size = step.effect.details[0] if isinstance(step.effect.details, tuple) else None
    is_centred = bool((np.abs(2 * start + kept - whole) <= _CENTRING_PIXELS).all())
    title = ("Crop the centre" if is_centred else "Crop") + to_size(size)
    for axis, sides in enumerate((("top", "bottom"), ("left", "right"))):
        if not is_centred and kept[1 - axis] == whole[1 - axis] and abs(2 * kept[axis] - whole[axis]) <= 1:
            title = (
                f"Take the {sides[int(start[axis] > 0)]} half"
                if start[axis] in (0, whole[axis] - kept[axis])
                else title
            )
    return Effect(StepKind.CROP, title, (size, is_centred, False))


def _classify(apply: Apply, shape: tuple[int, ...], guess: StepKind, resolution: float) -> Effect | None:
    """Identify an effect. A chart of scattered colours distinguishes a colour change from a movement of pixels."""
    random = np.random.default_rng(0)
    palette = 0.15 + 0.7 * random.random((_PALETTE_SIZE, shape[2]))
    indices = random.integers(_PALETTE_SIZE, size=shape[:2])
    chart = palette[indices]
    result = apply(chart)
    changed: Any = ~(np.abs(result - chart) <= _TOLERANCE).all(axis=2)
    if not changed.any() or not np.isfinite(result).all():
        return None
    for axes in ("W", "H", "HW", "C", "WC", "HC", "HWC"):
        if np.allclose(result, np.flip(chart, tuple(map("HWC".index, axes))), rtol=0, atol=_TOLERANCE):
            return flip_effect(set(axes))
    recoloured = np.zeros_like(palette)
    recoloured[indices] = result
    if np.abs(recoloured[indices] - result).max() <= _TOLERANCE:
        if (reordering := _classify_reordering(palette, recoloured)) or guess is StepKind.REORDER_CHANNELS:
            return reordering
        kind = _classify_colour_change(palette, recoloured)
        if guess not in _VAGUE and guess.changes_values and kind in (StepKind.CONTRAST, StepKind.RECOLOUR):
            kind = guess  # The chart agrees with guesses such as gamma or gain, but cannot distinguish them.
        return Effect.of(kind)
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    if len(rows) * len(columns) < _MAX_ERASED_SHARE * changed.size:
        return Effect.of(StepKind.ERASE)
    return _classify_warp(apply, shape, resolution)


def _classify_reordering(before: Array, after: Array) -> Effect | None:
    """Recognise channels that changed places, even if each was also scaled or shifted."""
    if before.shape[1] != 3 or not after.std(axis=0).all():
        return None
    correlations = np.corrcoef(after.T, before.T)[:3, 3:]
    order = correlations.argmax(axis=1).tolist()
    if correlations.max(axis=1).min() < 1 - _TOLERANCE or sorted(order) != [0, 1, 2] or order == [0, 1, 2]:
        return None
    title = "Swap red and blue" if order == [2, 1, 0] else StepKind.REORDER_CHANNELS.title
    is_exact = np.allclose(after, before[:, order], rtol=0, atol=_TOLERANCE)
    return Effect(StepKind.REORDER_CHANNELS, title if is_exact else f"{title}, and normalise")


def _classify_colour_change(before: Array, after: Array) -> StepKind:
    near = partial(np.allclose, rtol=0, atol=2 * _TOLERANCE)
    if after.shape[1] == 3 and near(after, after[:, :1]) and after.std() > _MIN_VARIATION:
        return StepKind.GREY
    centred, moved = before - before.mean(axis=0), after - after.mean(axis=0)
    slope = float((centred * moved).sum() / (centred**2).sum())
    if near(moved, slope * centred) and abs(slope) > _MIN_VARIATION:
        if slope < 0:
            return StepKind.INVERT
        return StepKind.BRIGHTNESS if near(after - before, (after - before).mean()) else StepKind.CONTRAST
    if after.shape[1] == 3 and near(after.max(axis=1), before.max(axis=1)):
        return StepKind.HUE if near(after.min(axis=1), before.min(axis=1)) else StepKind.SATURATION
    if near(after.min(axis=0), after.min()) and near(after.max(axis=0), after.max()):
        stretched = (before - before.min(axis=0)) / np.ptp(before, axis=0)
        if near(after, after.min() + stretched * np.ptp(after)):
            return StepKind.AUTO_CONTRAST
    ranks = before.argsort(axis=0).argsort(axis=0) / (len(before) - 1)
    if np.abs(after - after.min() - ranks * np.ptp(after)).mean() < _MAX_RANK_ERROR * np.ptp(after):
        return StepKind.EQUALISE
    return StepKind.RECOLOUR


def _classify_warp(apply: Apply, shape: tuple[int, ...], resolution: float) -> Effect | None:
    """Identify a warp, by fitting an affine transform to the origins of the pixels near the centre."""
    size = np.array(shape[:2])
    grid = np.moveaxis(np.indices(shape[:2], float), 0, 2)
    centre = tuple(slice(int(_CENTRE[0] * side), int(_CENTRE[1] * side) + 1) for side in size)
    ramps = [apply(np.broadcast_to(grid[..., axis, None] / size[axis], shape)) for axis in (0, 1)]
    sources = np.stack([ramp[centre].mean(axis=2) for ramp in ramps], axis=2).reshape(-1, 2) * size - (size - 1) / 2
    places = grid[centre].reshape(-1, 2) - (size - 1) / 2
    terms = np.column_stack([places, np.ones(len(places))])
    if not np.isfinite(sources).all():
        return None
    fitted = np.linalg.lstsq(terms, sources, rcond=None)[0]
    if np.abs(terms @ fitted - sources).mean() > _MAX_WARP_ERROR + _WARP_ERROR_PER_LEVEL * resolution * size.max():
        return None
    ((down, skew), (other_skew, across)), is_shifted = fitted[:2], np.abs(fitted[2]).max() > _MIN_SHIFT
    near = partial(math.isclose, abs_tol=_TOLERANCE)
    if near(skew, 0) and near(other_skew, 0):
        if down < 0 or across < 0:
            return None
        if near(down, 1) and near(across, 1):
            return Effect.of(StepKind.SHIFT) if is_shifted else None
        return Effect.of(StepKind.ZOOM)
    if near(down, across) and near(skew, -other_skew):
        return Effect.of(StepKind.ROTATE) if near(np.hypot(down, skew), 1) else _ROTATE_AND_ZOOM
    return Effect.of(StepKind.SHEAR if near(down, 1) or near(across, 1) else StepKind.WARP)


def _observe_mixing(step: PlannedStep, seed: int, experiments: PatchExperiments) -> Effect | None:
    """Identify a mixing step, by brightening one image at a time to see where it appears in the result."""
    runner, picks = experiments.runner, experiments.plan.picks_leading_to(step)

    def result(lit: int | None) -> Array | None:
        levels = (200 if index == lit else 60 for index in range(MIXING_BATCH))
        own, *partners = (Sample(np.full((*experiments.size, 3), level, np.uint8)) for level in levels)
        return runner.attempt(runner.feed(own, {}, partners), seed, picks).image(step.tensor)

    dark, *lit = results = [result(index) for index in (None, *range(MIXING_BATCH))]
    if dark is None or any(each is None or each.shape != dark.shape for each in results):
        return None
    shares = np.abs(np.array(lit, float) - dark)
    areas = [area for area in shares > _MIN_CONTRIBUTION * shares.max() if area.any()]
    if len(areas) < 2:
        return None
    if (np.sum(areas, axis=0) > 1).mean() > _MIN_BLENDED_SHARE:
        return Effect.of(StepKind.MIXUP)
    return Effect.of(StepKind.MOSAIC if len(areas) > 2 else StepKind.CUTMIX)
