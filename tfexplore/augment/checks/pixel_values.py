"""The rules about the range and the contrast of the pixel values."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.augment.pixel_encoding import MAX_UNIT_SPAN
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding
from tfexplore.utils.formatting import number, percent

_MIN_SPAN = 0.1  # White minus black is at least 1 after any usual scaling, and about 0.004 after dividing by 255 twice.

_MIN_BYTE_SPAN = 250  # Pixels in 0..255 keep at least this span if they are only shifted, or divided by a deviation.
_MIN_UNIT_MEAN = 0.1  # The means that are subtracted from pixels in 0..1 are larger than this.

_MIN_CONTRAST_BEFORE = 0.02  # An image with a smaller standard deviation (in 0..1) was already flat.
_MIN_SHARE_KEPT = 0.05  # Deliberate contrast changes keep far more than this.
_MIN_WHITE = 0.95  # An image whose mean (in 0..1) is above this is saturated.

_MIN_VISIBLE_RANGE = 0.008  # of white minus black, which is about 2 of 255 grey levels

_MEANT_FOR_UNIT = " Its settings seem to be meant for pixels in 0..1, but the pixels are in 0..255."
_MEANT_FOR_BYTES = " Its settings seem to be meant for pixels in 0..255, but the pixels are in 0..1."
_OUT_OF_RANGE = "out-of-range"
_UNIT_RANGE_REMEDY = "Pass value_range=(0, 1) to a Keras layer. In other code, divide the step's amount by 255."
_MAX_SHARE_OUTSIDE = 0.05  # Mild colour changes push a few highlights out of range, which is harmless.
# These three thresholds are multiples of white minus black.
_SMALL_MARGIN = 0.02  # This allows for rounding, and for the overshoot of interpolation.
_LARGE_MARGIN = 4  # Values this far outside point to a setting that was meant for 0..255.
_MAX_BRIGHTNESS_CHANGE = 2  # A change of 1 already turns any image completely black or white.


def scaled_twice(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect pixels that are scaled down although they are already in a range such as 0..1."""
    spans = {step_id: encoding.span for step_id, encoding in facts.examination.encodings.items()}
    steps = [step for step in facts.plan.steps if step.id in spans]
    if not steps or spans[steps[-1].id] >= _MIN_SPAN:
        return
    if step := next((step for step in steps if step.kind is StepKind.RESCALE and spans[step.id] < _MIN_SPAN), None):
        yield Finding(
            "scaled-twice",
            f"The pixels are scaled twice. After '{step.title}', white and black differ by only "
            f"{number(spans[step.id])}.",
            "Remove the second division or Rescaling layer. Decoding to float and convert_image_dtype already return "
            "values in 0..1, and some Keras applications rescale their input themselves.",
            RunEvidence.certain(facts.plan, step),
            (step.node,),
        )


def never_scaled(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect a normalisation that is meant for pixels in 0..1, on pixels that are still in 0..255."""
    encodings = facts.examination.encodings
    steps = [step for step in facts.plan.steps if step.id in encodings]
    if not steps or encodings[steps[-1].id].span < _MIN_BYTE_SPAN:
        return
    blacks = [0.0, *(float(encodings[step.id].black.mean()) for step in steps)]
    for step, black_before in zip(steps, blacks, strict=False):
        # Truncating to integers lowers the values by half a level, which is not a normalisation.
        if not step.kind.only_recodes or step.kind is StepKind.TO_INTEGERS or encodings[step.id].span < _MIN_BYTE_SPAN:
            continue
        shift = step.effect.line[1] if step.effect.line else encodings[step.id].black - black_before
        if ((-shift > _MIN_UNIT_MEAN) & (-shift < MAX_UNIT_SPAN)).all() and (step.effect.line or not step.when):
            yield Finding(
                "never-scaled",
                f"'{step.title}' is meant for pixels in 0..1, but receives pixels in 0..255. White becomes "
                f"{number(float(encodings[step.id].white.max()))}.",
                "Divide the pixels by 255 before this step. convert_image_dtype scales only integer images, so it does "
                "nothing after tf.image.resize, which returns floats.",
                RunEvidence.certain(facts.plan, step),
                (step.node,),
            )
            return


def channels_reversed(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect a random flip that also reverses the colour channels."""
    for step in (step for step in facts.plan.steps if step.id in facts.examination.reversing_channels and step.draws):
        yield Finding(
            "channels-reversed",
            f"'{step.title}' also reverses the channels, so red and blue are swapped whenever the image is flipped.",
            "Name the axis to flip, as in keras.ops.flip(image, axis=1), or use tf.image.flip_left_right.",
            RunEvidence.certain(facts.plan, step),
            (step.node,),
        )


def flat_image(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    """Detect a step that removes nearly all of the image's contrast."""
    for before, step in pairwise(steps):
        contrast = _contrast(before) if step.kind.changes_values else 0
        if contrast <= _MIN_CONTRAST_BEFORE or _contrast(step) >= _MIN_SHARE_KEPT * contrast:
            continue
        if before.encoding.span > MAX_UNIT_SPAN and step.encoding.decoded(step.image, max_side=32).mean() > _MIN_WHITE:
            continue  # Strong brightening saturates a light image on purpose. A clip to 0..1 would leave it black.
        if before.encoding.span > MAX_UNIT_SPAN:
            cause = _MEANT_FOR_UNIT
            remedy = "Scale the pixels to 0..1 before this step, or change its settings to suit the range 0..255."
        else:
            cause = _MEANT_FOR_BYTES
            remedy = "Change the step's settings to suit the range 0..1. In Keras, pass value_range=(0, 1)."
        message = f"'{step.title}' removes nearly all contrast from the image.{cause}"
        yield Finding("flat-image", message, remedy, RunEvidence(), (step.node,))


def _contrast(step: Step) -> float:
    return float(step.encoding.decoded(step.image, max_side=32).std(axis=(0, 1)).max())


def no_effect(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    """Detect a brightness step whose effect is too small to see."""
    for step in steps:
        delta = step.dials[0] if step.kind is StepKind.BRIGHTNESS and step.dials else None
        if delta and delta.high - delta.low < _MIN_VISIBLE_RANGE * step.encoding.span:
            message = f"'{step.title}' changes the pixels by less than 1% of their range."
            remedy = "Increase the maximum brightness change."
            if step.encoding.span > MAX_UNIT_SPAN:
                message += _MEANT_FOR_UNIT
                remedy = "Scale the pixels to 0..1 before this step, or multiply the brightness change by 255."
            yield Finding("no-effect", message, remedy, RunEvidence(), (step.node,))


def oversized_brightness(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    """Check the range of each brightness change, because a later clip can hide its effect on the values."""
    for step in steps:
        if step.kind is StepKind.BRIGHTNESS and step.dials and step.encoding.span <= MAX_UNIT_SPAN:
            change = max(abs(step.dials[0].low), abs(step.dials[0].high))
            if change > _MAX_BRIGHTNESS_CHANGE * step.encoding.span:
                message = (
                    f"'{step.title}' changes the pixels by up to {number(change)}. That suits pixels in 0..255, but "
                    f"here white and black differ by only {number(step.encoding.span)}."
                )
                yield Finding(_OUT_OF_RANGE, message, _UNIT_RANGE_REMEDY, RunEvidence(), (step.node,))


def out_of_range(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    """Detect colour steps that push values below black or above white."""
    changing = [step for step in steps if step.kind.changes_values]
    if not changing or any(step.kind is StepKind.STANDARDISE for step in steps):
        return
    if _share_outside(steps[-1]) <= _MAX_SHARE_OUTSIDE + _share_outside(steps[0]):
        return
    step = max(changing, key=_share_outside)
    if _share_outside(step) <= _MAX_SHARE_OUTSIDE or steps[-1].encoding.is_uncertain:
        return  # A step may saturate the image on purpose, which makes the scale of the later steps hard to measure.
    message = f"'{step.title}' pushes over {percent(_MAX_SHARE_OUTSIDE)} of the values below black or above white."
    remedy = "Clip the values after the colour steps, and check that their amounts suit the range of the pixels."
    if step.encoding.span <= MAX_UNIT_SPAN and _share_outside(step, _LARGE_MARGIN) > _MAX_SHARE_OUTSIDE:
        message += _MEANT_FOR_BYTES
        remedy = _UNIT_RANGE_REMEDY
    yield Finding(_OUT_OF_RANGE, message, remedy, RunEvidence(), (step.node,))


def _share_outside(step: Step, margin: float = _SMALL_MARGIN) -> float:
    return float((np.abs(step.encoding.decoded(step.image, max_side=32) - 0.5) > 0.5 + margin).mean())
