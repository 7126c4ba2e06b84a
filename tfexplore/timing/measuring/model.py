"""Times a model in the same way as benchmark_model."""

import math
from collections.abc import Callable, Iterator
from itertools import cycle
from statistics import fmean

import numpy as np

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array
from tfexplore.prediction.output_checks import output_warnings
from tfexplore.prediction.predictor import Predictor
from tfexplore.runtime.backend import NoProfilerError, OpEvent, ProfiledRun
from tfexplore.runtime.benchmark import Schedule
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.model import Example, Model
from tfexplore.timing.fusion import Fusion, fusion_note, fusions
from tfexplore.timing.measuring.calls import with_call_prefixes
from tfexplore.timing.measuring.delegated import delegated_profile
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.events import profile_of, without_callers
from tfexplore.utils.formatting import format_list
from tfexplore.utils.progress import progress
from tfexplore.worker import WorkerLostError

_WARM_UP_RUNS = 3
# Fifty runs of a small model take only milliseconds, and a core that has just been idle is slower for longer than that.
# The runs are therefore timed in several batches, each after a warm-up of this length for each of its runs.
_MIN_BATCHES, _WARM_UP_SECONDS_PER_RUN = 5, 0.01
_CHECKED_INPUTS = 4
_BATCH_MS = 300  # The progress bar moves about this often.


def measure_model(
    model: Model, examples: Examples, runs: int, *, signature: str | None, optimize: bool, delegate: bool
) -> Profile:
    """Measure the latency in a pass without profiling, and then the ops in a pass with profiling."""
    graph, inputs, notes = model.graph, list(examples), [*examples.notes, *model.notes]
    settings = _settings(model, inputs[0], signature)
    if examples.image_input:
        settings["preprocess"] = examples.preprocessing.name
    with progress("Measuring", 2 * runs) as bar:
        warm_up_ms = model.time(inputs[0], Schedule(_WARM_UP_RUNS))
        batch_size = max(1, min(int(_BATCH_MS / warm_up_ms[-1]), runs // max(len(inputs), _MIN_BATCHES)))
        batches = list(zip(cycle(inputs), _batch_sizes(runs, batch_size), strict=False))
        wall_ms: list[float] = []
        for example, count in batches:
            schedule = Schedule(count, warm_up_runs=1, warm_up_seconds=count * _WARM_UP_SECONDS_PER_RUN)
            wall_ms.extend(model.time(example, schedule).tolist())
            bar.update(count)
        outputs = model.run_batch(inputs[:_CHECKED_INPUTS])
        notes += _nan_notes(outputs[0]) or (
            output_warnings(Predictor(model, examples), inputs, outputs) if examples.samples else []
        )
        try:
            profiled = _profiled_runs(model, batches, bar.update)
        except (NoProfilerError, WorkerLostError) as error:
            reason = error if isinstance(error, NoProfilerError) else "the profiler crashed"
            notes.insert(0, f"Only the latency was measured. The ops could not be timed, because {reason}.")
            profiled = []
            bar.update(bar.total - bar.n)
    events = [run.events for run in profiled]
    if not any(events):
        profile = Profile(f"{graph.name} (measured)")
    elif graph.packaging.schedule:
        profile = delegated_profile(graph, list(model.outputs.values()), events, delegate)
    else:
        profile = _profile(graph, events, optimize, signature)
    profile.set_latency(wall_ms)
    profile.warmup_ms = float(warm_up_ms[0])
    profile.batch_size = next((len(value) for value in inputs[0].values() if value.ndim > 1), None)
    profile.profiled_latency_ms = fmean(run.wall_ms for run in profiled) if profiled else None
    profile.settings = settings
    if profile.settings.get("onednn"):
        profile.notes.insert(0, "TensorFlow used oneDNN. To measure without it, set TF_ENABLE_ONEDNN_OPTS=0.")
    if signature and (others := [name for name in graph.signatures if name != signature]):
        notes.insert(0, f"The signature {signature!r} was measured. To measure {format_list(others)}, use signature=.")
    profile.notes += model.session.notes + notes
    return profile


def _batch_sizes(runs: int, batch_size: int) -> list[int]:
    return [min(batch_size, runs - start) for start in range(0, runs, batch_size)]


def _profiled_runs(
    model: Model, batches: list[tuple[Example, int]], advance: Callable[[int], object]
) -> list[ProfiledRun]:
    model.profile(batches[0][0], 1)  # The first profiled run is slower than the rest.
    runs: list[ProfiledRun] = []
    for example, count in batches:
        runs += model.profile(example, count)
        advance(count)
    return runs


def _nan_notes(outputs: dict[str, Array]) -> list[str]:
    names = [
        name for name, value in outputs.items() if value.size and value.dtype.kind == "f" and np.isnan(value).all()
    ]
    return (
        [f"Every value of {format_list(names)} is NaN for this input, so real inputs may take a different time."]
        if names
        else []
    )


def _settings(model: Model, example: Example, signature: str | None) -> dict[str, object]:
    """Return the settings in the form that benchmark_model's logs have them."""
    shapes = ":".join(",".join(map(str, value.shape)) for value in example.values())
    settings = {"graph": model.graph.name, "input_shapes": shapes, "threads": model.threads}
    return settings | model.backend().settings | ({"signature": signature} if signature else {})


def _profile(graph: Graph, runs: list[list[OpEvent]], optimized: bool, signature: str | None) -> Profile:
    starts = [min(event.start_us for event in run) for run in runs]
    events = [event for run in runs for event in with_call_prefixes(run, graph, signature)]
    fused = fusions(graph, {event.name: event.op for event in events})
    if optimized:
        events = [event._replace(name=fused[event.name].main) if event.name in fused else event for event in events]
    else:
        events = [own for event in events for own in _as_graph_nodes(event, graph, fused.get(event.name))]
    profile = profile_of(f"{graph.name} ({'optimized' if optimized else 'measured'})", without_callers(events), starts)
    profile.fused = {name: fusion.main for fusion in fused.values() for name in fusion.absorbed}
    if fused:
        profile.notes.append(fusion_note(fused.values()))
    return profile


def _as_graph_nodes(event: OpEvent, graph: Graph, fusion: Fusion | None) -> Iterator[OpEvent]:
    """Map an event to the graph's own nodes. The runtime adds nodes, fuses some, and substitutes kernels."""
    if fusion:
        yield event._replace(name=fusion.main, op=fusion.op)
        yield from (OpEvent(name, op, event.start_us, math.nan) for name, op in fusion.absorbed.items())
    elif event.name in graph:
        op = graph[event.name].op
        if op == event.op or op not in op_types.RUNNING_FUNCTIONS:  # Otherwise it is a remnant of an inlined call.
            yield event._replace(op=op)
    elif not event.name.startswith("_"):
        yield event
