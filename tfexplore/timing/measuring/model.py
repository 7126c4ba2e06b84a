"""Times a model, as benchmark_model would."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

from tfexplore.errors import TfExploreError, as_dict
from tfexplore.files import PathLike
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.runtime.backend import Feeds, NoProfilerError, OpEvent, TimedRuns
from tfexplore.runtime.image_feeds import fitted_to, image_input
from tfexplore.runtime.made_up import initialize, with_made_up_feeds
from tfexplore.runtime.probe import all_nan
from tfexplore.runtime.session import Session, check_input_names, checked_feeds
from tfexplore.runtime.signatures import chosen_signature
from tfexplore.samples.images import as_rgb_bytes
from tfexplore.timing.fusion import Fusion, fusion_note, fusions
from tfexplore.timing.measurements import Spread
from tfexplore.timing.measuring.calls import named_by_their_calls
from tfexplore.timing.measuring.images import timed_samples
from tfexplore.timing.measuring.lite import lite_profile
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.events import profile_of, without_callers
from tfexplore.utils.formatting import listed
from tfexplore.utils.progress import progress
from tfexplore.worker import WorkerLostError

_WARM_UP_RUNS = 3
_BATCH_MS = 300  # between two moves of the progress bar


def measure_model(
    graph: Graph,
    feeds: Mapping[str, Any] | None,
    runs: int,
    optimize: bool,
    *,
    threads: int | None,
    shapes: Mapping[str, Sequence[int]] | None,
    outputs: Sequence[str] | None,
    checkpoint: PathLike | None,
    signature: str | None,
    samples: object,
    delegate: bool,
) -> Profile:
    """The latency in a pass without tracing, and the ops in a pass with it."""
    if signature and outputs:
        raise TfExploreError("A signature has its own outputs. Give signature= or outputs=, not both.")
    lite = not graph.packaging.format.uses_tensorflow_ops
    with Session(graph, checkpoint, optimize=delegate if lite else optimize, threads=threads) as session:
        feeds, shapes = checked_feeds(feeds), as_dict(shapes, "shapes", '{"image": (1, 224, 224, 3)}')
        check_input_names(session.graph, [*feeds, *shapes])
        signature = None if outputs else chosen_signature(session.graph, signature, [*feeds, *shapes])
        outputs = _outputs(session.graph, outputs, signature)
        images = _image_feeds(session, outputs, samples)
        feeds, notes = with_made_up_feeds(session, outputs, feeds | images[0], shapes)
        checked = [session.checked(outputs, feeds | image) for image in images]
        notes += initialize(session)
        timers = [partial(session.backend().time, *each) for each in checked]
        with progress("Measuring", 2 * runs) as bar:
            warming = timers[0](_WARM_UP_RUNS, False).wall_ms
            batch = max(1, min(int(_BATCH_MS / warming[-1]), runs // len(timers)))
            plain = _timed_pass(timers, runs, batch, False, bar.update)
            if spoilt := session.backend().apply(all_nan, *checked[0]):
                notes.append(
                    f"Every value of {listed(spoilt)} is NaN on this input, so the time may not be that of real work."
                )
            try:
                traced = _timed_pass(timers, runs, batch, True, bar.update)
            except (NoProfilerError, WorkerLostError) as error:
                if not lite:
                    raise
                reason = error if isinstance(error, NoProfilerError) else "it crashed"
                notes.insert(0, f"There is only the latency. LiteRT's profiler could not time the ops: {reason}.")
                traced = TimedRuns([], [], {})
                bar.update(bar.total - bar.n)
    if not any(traced.events):
        profile = Profile(f"{graph.name} (measured)")
    elif lite:
        profile = lite_profile(graph, outputs, traced.events, delegate)
    else:
        profile = _profile(graph, traced.events, optimize, signature)
    profile.spread = Spread.of(plain.wall_ms)
    profile.latency_ms, profile.warmup_ms = profile.spread.mean_ms, warming[0]
    profile.profiled_latency_ms = statistics.fmean(traced.wall_ms) if traced.wall_ms else None
    input_shapes = ":".join(",".join(map(str, value.shape)) for value in checked[0][1].values())
    profile.settings = {"graph": session.graph.name, "input_shapes": input_shapes}
    profile.settings |= plain.settings if lite else {"optimize": optimize} | plain.settings
    if signature:
        profile.settings["signature"] = signature
        if others := [name for name in session.graph.signatures if name != signature]:
            notes.insert(0, f"This is the signature {signature!r}. signature= takes {listed(others)} too.")
    if threads:
        profile.settings["threads"] = threads
    if profile.settings.get("onednn"):
        profile.notes.insert(0, "oneDNN was on, as it is for TensorFlow here. TF_ENABLE_ONEDNN_OPTS=0 turns it off.")
    profile.notes += session.notes + notes
    return profile


def _outputs(graph: Graph, given: Sequence[str] | None, signature: str | None) -> list[str]:
    outputs = list(graph.signatures[signature]["outputs"].values()) if signature else given or graph.outputs
    if not outputs:
        raise TfExploreError(f"{graph.name} has no evident output to compute. Name one with outputs=.")
    return [outputs] if isinstance(outputs, str) else list(outputs)


def _image_feeds(session: Session, outputs: list[str], samples: object) -> list[Feeds]:
    if samples is None:
        return [{}]
    graph = session.graph
    needed = graph.wiring.upstream(graph[name].name for name in outputs)
    if (entry := image_input(graph, [name for name in graph.inputs if name in needed])) is None:
        raise TfExploreError(f"{graph.name} has no input that takes an image. Give its values as feeds.")
    images = (sample.image for sample in timed_samples(samples))
    return [{entry.name: fitted_to(as_rgb_bytes(image), entry)} for image in images]


def _timed_pass(
    timers: Sequence[Callable[[int, bool], TimedRuns]],
    runs: int,
    batch: int,
    traced: bool,
    advance: Callable[[int], object],
) -> TimedRuns:
    whole = TimedRuns([], [], timers[0](1, traced).settings)  # tracing has a first-time cost of its own
    turns = cycle(timers)
    while count := min(batch, runs - len(whole.wall_ms)):
        part = next(turns)(count, traced)
        whole.wall_ms.extend(part.wall_ms)
        whole.events.extend(part.events)
        advance(count)
    return whole


def _profile(graph: Graph, runs: list[list[OpEvent]], optimized: bool, signature: str | None) -> Profile:
    starts = [min(event.start_us for event in run) for run in runs]
    events = [event for run in runs for event in named_by_their_calls(run, graph, signature)]
    fused = fusions(graph, {event.name: event.op for event in events})
    if optimized:
        events = [event._replace(name=fused[event.name].main) if event.name in fused else event for event in events]
    else:
        events = [own for event in events for own in _as_the_graphs_nodes(event, graph, fused.get(event.name))]
    profile = profile_of(f"{graph.name} ({'optimized' if optimized else 'measured'})", without_callers(events), starts)
    profile.fused = {name: fusion.main for fusion in fused.values() for name in fusion.absorbed}
    if fused:
        profile.notes.append(fusion_note(fused.values()))
    return profile


def _as_the_graphs_nodes(event: OpEvent, graph: Graph, fusion: Fusion | None) -> Iterator[OpEvent]:
    """The runtime adds a few nodes of its own, swaps in kernels such as _MklNativeConv2D, and fuses some."""
    if fusion:
        yield event._replace(name=fusion.main, op=fusion.op)
        yield from (OpEvent(name, op, event.start_us, math.nan) for name, op in fusion.absorbed.items())
    elif event.name in graph:
        op = graph[event.name].op
        if op == event.op or op not in op_types.RUNNING_FUNCTIONS:  # or it is what inlining left of a call
            yield event._replace(op=op)
    elif not event.name.startswith("_"):
        yield event
