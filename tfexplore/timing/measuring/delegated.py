"""Builds the Profile of a model that may use a delegate, and attributes the delegate's kernels to operators."""

from tfexplore.graph.graph import Graph
from tfexplore.runtime.backend import OpEvent, kernel_row
from tfexplore.timing.measurements import Delegation
from tfexplore.timing.partitions import match_kernels_to_nodes, split_into_pieces
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.events import profile_of

_NESTED = "within loops and branches"


def delegated_profile(graph: Graph, outputs: list[str], runs: list[list[OpEvent]], delegate: bool) -> Profile:
    name = f"{graph.name} ({'measured' if delegate else 'without the delegate'})"
    outer = [[event for event in run if not event.is_nested] for run in runs]
    starts = [run[0].start_us for run in outer]
    delegation = None
    if delegate:
        needed = graph.wiring.upstream(graph[output].name for output in outputs)
        operators = [name for subgraph in graph.packaging.schedule for name in subgraph if name in needed]
        delegation, rows = _rows_of(graph, operators, outer[0])
        outer = [[event._replace(name=row, op=op) for event, (row, op) in zip(run, rows, strict=True)] for run in outer]
    profile = profile_of(name, [event for run in outer for event in run], starts)
    profile.delegation = delegation
    if nested := [event for run in runs for event in run if event.is_nested]:
        profile.subgraphs[_NESTED] = profile_of(f"{name}: {_NESTED}", nested, starts)
        profile.notes.append(f"The time of a loop or branch includes the ops inside it. See subgraphs[{_NESTED!r}].")
    return profile


def _rows_of(graph: Graph, operators: list[str], run: list[OpEvent]) -> tuple[Delegation, list[tuple[str, str]]]:
    """Return the delegation, and the name and op type of the row for each event of a run."""
    fallback = [event.name for event in run if event.name in graph]
    pieces = split_into_pieces(graph, operators, set(fallback))
    nodes = match_kernels_to_nodes(
        graph, pieces, [(event.name if event.name in graph else None, event.op) for event in run]
    )
    rows, kernels = [], {}
    for position, (event, node) in enumerate(zip(run, nodes, strict=True)):
        rows.append((node, graph[node].op) if node else (kernel_row(event.op, position), event.op))
        if event.name not in graph:
            kernels[rows[-1][0]] = event.op
    return Delegation([piece.nodes for piece in pieces if piece.is_delegated], fallback, kernels), rows
