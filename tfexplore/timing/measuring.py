"""Times a graph here, as benchmark_model would."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from tqdm.auto import tqdm

from tfexplore import protos
from tfexplore.errors import TfExploreError, as_dict
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph
from tfexplore.runtime.made_up import initialize, with_made_up_feeds
from tfexplore.runtime.session import Session, checked_feeds
from tfexplore.timing.profile import Profile, Spread
from tfexplore.timing.readers.events import Execution, profile_of
from tfexplore.timing.readers.run_metadata import executions_by_device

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
    """The latency from a pass without tracing, and the ops from a pass with it.

    Inputs that are not fed are made up, in `shapes` where the graph has none. `optimize` lets TensorFlow rewrite
    the graph; without it, the rows are the graph's own nodes.
    """
    if runs < 1 or (threads is not None and threads < 1):
        raise TfExploreError("runs and threads must be 1 or more.")
    with Session(graph, checkpoint, optimize=optimize, threads=threads) as session:
        outputs = [outputs] if isinstance(outputs, str) else outputs or session.graph.outputs
        if not outputs:
            raise TfExploreError(f"{session.graph.name} has no evident output to compute. Name one with outputs=.")
        shapes = as_dict(shapes, "shapes", '{"image": (1, 224, 224, 3)}')
        feeds, notes = with_made_up_feeds(session, outputs, checked_feeds(feeds), shapes)
        task = session.checked(outputs, feeds)
        notes += initialize(session)
        with tqdm(total=2 * runs, desc="Measuring", unit="run", leave=False, disable=None) as bar:
            warming = [ms for ms, _ in session.call("time", *task, _WARM_UP_RUNS, False)]
            batch = max(1, int(_BATCH_MS / warming[-1]))
            plain, traced = (_timed_pass(session, task, runs, batch, is_traced, bar) for is_traced in (False, True))
    profile = _profile(session.graph, [metadata for _, metadata in traced], optimize)
    profile.spread = Spread.of([ms for ms, _ in plain])
    profile.latency_ms, profile.warmup_ms = profile.spread.mean_ms, warming[0]
    profile.profiled_latency_ms = statistics.fmean(ms for ms, _ in traced)
    input_shapes = ":".join(",".join(map(str, value.shape)) for value in task[1].values())
    profile.settings = {"graph": session.graph.name, "input_shapes": input_shapes, "optimize": optimize}
    profile.settings |= {"threads": threads} if threads else {}
    profile.notes = session.notes + notes
    return profile


def _timed_pass(
    session: Session, task: Any, runs: int, batch: int, traced: bool, bar: Any
) -> list[tuple[float, bytes]]:
    results: list[tuple[float, bytes]] = []
    session.call("time", *task, 1, traced)  # tracing has a first-time cost of its own
    while count := min(batch, runs - len(results)):
        results += session.call("time", *task, count, traced)
        bar.update(count)
    return results


def _profile(graph: Graph, steps: list[bytes], optimized: bool) -> Profile:
    executions: list[Execution] = []
    starts = []
    for step in steps:
        devices = executions_by_device(protos.new("RunMetadata").FromString(step).step_stats)
        own = [execution for device in devices.values() for execution in device]
        starts.append(min(execution.start_us for execution in own))
        # The runtime adds a few nodes of its own, and swaps in kernels such as _MklNativeConv2D.
        executions += own if optimized else [
            each._replace(op=graph[each.name].op) if each.name in graph else each for each in own if each.name[0] != "_"
        ]  # fmt: skip
    return profile_of(f"{graph.name} ({'optimized' if optimized else 'measured'})", executions, starts)
