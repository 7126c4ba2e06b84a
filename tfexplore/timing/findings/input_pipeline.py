"""Rules about the stages and steps of an input pipeline."""

import math

from tfexplore.findings import Finding
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, op_category
from tfexplore.timing.findings.finding import Cost, Findings, finding_on, of_type
from tfexplore.timing.measurements import UNEXPLAINED, Measurements, Unit
from tfexplore.timing.tables import select
from tfexplore.utils.formatting import shape_text

# If the model waits for less than this share of a step, a faster input pipeline would gain little.
_MIN_WAIT_SHARE = 0.1
# A stage with a smaller share of the pipeline's time is not its bottleneck.
_MIN_STAGE_SHARE = 0.1
# A dominant step takes at least as long as all the others together. The minimum time excludes pipelines that are
# already fast, where some step always has a large share.
_MIN_DOMINANT_SHARE, _MIN_DOMINANT_MS = 0.5, 1.0
# The smallest reduction that a JPEG decoder offers halves each side, which divides the area by 4.
_MIN_AREA_RATIO = 4


def pipeline_to_check(profile: Measurements) -> Measurements | None:
    """Return the timings of the input pipeline, or None if there is none or the model hardly waits for it."""
    if profile.unit is not Unit.INFERENCE:
        return profile
    fed_by = profile.fed_by
    step_ms = profile.latency_ms or profile.op_time_ms or 0
    return fed_by if fed_by.dataset and fed_by.dataset.wait_ms >= _MIN_WAIT_SHARE * step_ms else None


def serial_map(profile: Measurements) -> Findings:
    for stage in profile.dataset.stages if profile.dataset else ():
        if stage.is_map and not stage.is_parallel:
            rows = select(profile.ops, scope=stage.name)
            remedy = "Pass num_parallel_calls=tf.data.AUTOTUNE to this map()."
            if len(of_type(rows, op_types.PYTHON_CALLBACKS.pattern)):
                remedy += " Python code runs in parallel only while it releases the GIL, as NumPy and OpenCV do."
            message = f"The stage {stage.name!r} processes only one element at a time."
            yield from finding_on("serial-map", rows, message, remedy, min_share=_MIN_STAGE_SHARE)


def no_prefetch(profile: Measurements) -> Findings:
    if not (dataset := profile.dataset) or dataset.is_prefetched:
        return
    if ahead := next((stage.name for stage in reversed(dataset.stages) if stage.works_ahead), None):
        stages = dataset.stages[[stage.name for stage in dataset.stages].index(ahead) + 1 :]
        consequence = f"TensorFlow's rewrites still let the stage {ahead!r} prepare a few elements in advance."
    else:
        stages, consequence = dataset.stages, "The next element is not prepared while the model is running."
    message = f"The data set does not end with a prefetch. {consequence}"
    remedy = "Add .prefetch(tf.data.AUTOTUNE) as the last stage."
    yield Finding("no-prefetch", message, remedy, Cost(sum(stage.time_ms for stage in stages)))


def oversized_decode(profile: Measurements) -> Findings:
    if not (dataset := profile.dataset) or not dataset.decoded_size or not dataset.final_size:
        return
    if math.prod(dataset.decoded_size) < _MIN_AREA_RATIO * math.prod(dataset.final_size):
        return
    rows = of_type(profile.ops, op_types.IMAGE_DECODERS.pattern)
    side_ratio = min(decoded / final for decoded, final in zip(dataset.decoded_size, dataset.final_size, strict=True))
    remedy = "Store the images at about the model's input size, or cache() them after the resize."
    if ratio := next((ratio for ratio in (8, 4, 2) if ratio <= side_ratio), None):
        remedy += f" For JPEG files, you can also pass ratio={ratio} to tf.io.decode_jpeg."
    message = f"Images are decoded at {shape_text(dataset.decoded_size)}, but end at {shape_text(dataset.final_size)}."
    yield from finding_on("oversized-decode", rows, message, remedy, min_share=_MIN_STAGE_SHARE)


def dominant_step(profile: Measurements) -> Findings:
    times = profile.ops.groupby("scope")["time_ms"].sum().drop(UNEXPLAINED, errors="ignore")
    if times.empty or times.max() < _MIN_DOMINANT_MS:
        return
    rows = profile.ops[profile.ops["scope"] == (scope := str(times.idxmax()))]
    slowest = rows.nlargest(1, "time_ms")["op"].item()
    if slowest in op_types.PYTHON_CALLBACKS:
        remedy = "Rewrite the step with TensorFlow ops, which can use every core, or cache() it if it is not random."
    elif op_category(slowest) is Category.INPUT or slowest == "ReadFile":
        remedy = "Put cache() after this step and before the first random step, so that it runs in one epoch only."
    else:
        remedy = "Crop or resize the image before this step, or cache() the step if it is not random."
    where = " in the stage ".join(map(repr, reversed(scope.split("/"))))
    message = f"The slowest step is {where}, and its slowest op is {slowest}."
    yield from finding_on("dominant-step", rows, message, remedy, min_share=_MIN_DOMINANT_SHARE)
