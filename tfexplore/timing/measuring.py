"""Times a graph here, as benchmark_model would."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from tqdm.auto import tqdm

from tfexplore.errors import TfExploreError, as_dict
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph
from tfexplore.runtime.backend import OpEvent, TimedRuns
from tfexplore.runtime.made_up import initialize, with_made_up_feeds
from tfexplore.runtime.session import Session, checked_feeds
from tfexplore.timing.fusion import Fusion, fusion_note, fusions
from tfexplore.timing.measurements import Spread
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.events import profile_of

_WARM_UP_RUNS = 3
_BATCH_MS = 300  # between two moves of the progress bar


def measure(
    graph: object,
    feeds: Mapping[str, Any] | None = None,
    runs: int = 50,
    optimize: bool = False,
    *,
    threads: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] | None = None,
    checkpoint: PathLike | None = None,
) -> Profile:
    """Time a graph on this machine's CPU: the latency in a pass without tracing, and the ops in a pass with it.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        feeds: Values for inputs, by name. Those that are not fed are made up.
        runs: How many inferences in each pass.
        optimize: Whether TensorFlow may rewrite the graph. If not, the rows are the graph's own nodes.
        threads: How many threads to run on; by default as many as TensorFlow chooses.
        shapes: The shapes of inputs to make up, where the graph leaves them open.
        outputs: What to compute; by default the graph's outputs.
        checkpoint: The variables' values, as for a Session.
    """
    if runs < 1 or (threads is not None and threads < 1):
        raise TfExploreError("runs and threads must be 1 or more.")
    with Session(graph, checkpoint, optimize=optimize, threads=threads) as session:
        outputs = [outputs] if isinstance(outputs, str) else outputs or session.graph.outputs
        if not outputs:
            raise TfExploreError(f"{session.graph.name} has no evident output to compute. Name one with outputs=.")
        shapes = as_dict(shapes, "shapes", '{"image": (1, 224, 224, 3)}')
        feeds, notes = with_made_up_feeds(session, outputs, checked_feeds(feeds), shapes)
        fetches, fed = session.checked(outputs, feeds)
        notes += initialize(session)
        time_runs = partial(session.backend().time, fetches, fed)
        with tqdm(total=2 * runs, desc="Measuring", unit="run", leave=False, disable=None) as bar:
            warming = time_runs(_WARM_UP_RUNS, False).wall_ms
            batch = max(1, int(_BATCH_MS / warming[-1]))
            plain, traced = (_timed_pass(time_runs, runs, batch, is_traced, bar.update) for is_traced in (False, True))
    profile = _profile(session.graph, traced.events, optimize)
    profile.spread = Spread.of(plain.wall_ms)
    profile.latency_ms, profile.warmup_ms = profile.spread.mean_ms, warming[0]
    profile.profiled_latency_ms = statistics.fmean(traced.wall_ms)
    input_shapes = ":".join(",".join(map(str, value.shape)) for value in fed.values())
    profile.settings = {"graph": session.graph.name, "input_shapes": input_shapes, "optimize": optimize}
    profile.settings |= plain.settings
    if threads:
        profile.settings["threads"] = threads
    if profile.settings.get("onednn"):
        profile.notes.insert(0, "oneDNN was on, as it is for TensorFlow here. TF_ENABLE_ONEDNN_OPTS=0 turns it off.")
    profile.notes += session.notes + notes
    return profile


def _timed_pass(
    time_runs: Callable[[int, bool], TimedRuns], runs: int, batch: int, traced: bool, advance: Callable[[int], object]
) -> TimedRuns:
    whole = TimedRuns([], [], time_runs(1, traced).settings)  # tracing has a first-time cost of its own
    while count := min(batch, runs - len(whole.wall_ms)):
        part = time_runs(count, traced)
        whole.wall_ms.extend(part.wall_ms)
        whole.events.extend(part.events)
        advance(count)
    return whole


def _profile(graph: Graph, runs: list[list[OpEvent]], optimized: bool) -> Profile:
    starts = [min(event.start_us for event in run) for run in runs]
    events = [event for run in runs for event in run]
    fused = fusions(graph, {event.name: event.op for event in events})
    if optimized:
        events = [event._replace(name=fused[event.name].main) if event.name in fused else event for event in events]
    else:
        events = [own for event in events for own in _as_the_graphs_nodes(event, graph, fused.get(event.name))]
    profile = profile_of(f"{graph.name} ({'optimized' if optimized else 'measured'})", events, starts)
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
        yield event._replace(op=graph[event.name].op)
    elif not event.name.startswith("_"):
        yield event
