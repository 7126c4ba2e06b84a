"""Findings on an input pipeline's stages and steps."""

import math
from collections.abc import Iterator

from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, op_category
from tfexplore.timing.findings.finding import TimingFinding, finding_on, of_type
from tfexplore.timing.measurements import Measurements, Unit
from tfexplore.timing.tables import select
from tfexplore.utils.formatting import shape_text

_WAITED_FOR = 0.1  # of a step of the model that the pipeline feeds
_LEAST_DOMINANT_MS = 1.0
_LEAST_SHRINKING = 4  # of the area, since a JPEG decoder can halve each side


def worth_judging(profile: Measurements) -> Measurements | None:
    """The profile itself if it is of an input pipeline; else that of its pipeline, if the model waits for it."""
    if profile.unit is not Unit.INFERENCE:
        return profile
    fed_by = profile.fed_by
    step_ms = profile.latency_ms or profile.op_time_ms or 0
    return fed_by if fed_by.dataset and fed_by.dataset.wait_ms >= _WAITED_FOR * step_ms else None


def serial_map(profile: Measurements) -> Iterator[TimingFinding]:
    for stage in profile.dataset.stages if profile.dataset else ():
        if stage.is_map and not stage.is_parallel:
            rows = select(profile.ops, scope=stage.name)
            remedy = "Give that map num_parallel_calls=tf.data.AUTOTUNE."
            if len(of_type(rows, op_types.PYTHON_CALLBACKS.pattern)):
                remedy += " Its Python runs side by side only while it releases the GIL, as NumPy and OpenCV do."
            message = f"The stage {stage.name!r} works on one element at a time."
            yield from finding_on("serial-map", rows, message, remedy, least=0.1)


def no_prefetch(profile: Measurements) -> Iterator[TimingFinding]:
    if not (dataset := profile.dataset) or dataset.is_prefetched:
        return
    if ahead := next((stage.name for stage in reversed(dataset.stages) if stage.works_ahead), None):
        stages = dataset.stages[[stage.name for stage in dataset.stages].index(ahead) + 1 :]
        consequence = f"As TensorFlow rewrote it here, the stage {ahead!r} works a little ahead all the same."
    else:
        stages, consequence = dataset.stages, "So no element is prepared while the model works on the one before."
    yield TimingFinding(
        "no-prefetch",
        sum(stage.time_ms for stage in stages),
        [],
        f"The data set does not end with a prefetch. {consequence}",
        "End it with .prefetch(tf.data.AUTOTUNE).",
    )


def oversized_decode(profile: Measurements) -> Iterator[TimingFinding]:
    if not (dataset := profile.dataset) or not dataset.decoded_size or not dataset.final_size:
        return
    if math.prod(dataset.decoded_size) < _LEAST_SHRINKING * math.prod(dataset.final_size):
        return
    rows = of_type(profile.ops, op_types.IMAGE_DECODERS.pattern)
    spare = min(decoded / final for decoded, final in zip(dataset.decoded_size, dataset.final_size, strict=True))
    remedy = "Store the images near the size that the model takes, or cache() them after the resize."
    if ratio := next((ratio for ratio in (8, 4, 2) if ratio <= spare), None):
        remedy += f" A JPEG also decodes {ratio} times smaller with tf.io.decode_jpeg's ratio=."
    sizes = f"{shape_text(dataset.decoded_size)}, only to end as {shape_text(dataset.final_size)}"
    yield from finding_on("oversized-decode", rows, f"Images are decoded at {sizes}.", remedy, least=0.1)


def dominant_step(profile: Measurements) -> Iterator[TimingFinding]:
    times = profile.ops.groupby("scope")["time_ms"].sum()
    if times.empty or times.max() < _LEAST_DOMINANT_MS:
        return
    rows = profile.ops[profile.ops["scope"] == (scope := str(times.idxmax()))]
    slowest = rows.nlargest(1, "time_ms")["op"].item()
    if slowest in op_types.PYTHON_CALLBACKS:
        remedy = "Write it with TensorFlow's ops, which run on every core, or cache() its results if they never vary."
    elif op_category(slowest) is Category.INPUT or slowest == "ReadFile":
        remedy = "Put cache() after it, and before the first random step, so that it runs in the first epoch only."
    else:
        remedy = "Give it fewer pixels, by cropping or resizing before it, or cache() its results if they never vary."
    where = " in the stage ".join(map(repr, reversed(scope.split("/"))))
    yield from finding_on("dominant-step", rows, f"Most time goes into {where}, chiefly {slowest}.", remedy, least=0.5)
