"""Distinguishes the ops of calls that TensorFlow did not inline, such as Keras's grouped convolutions."""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from tfexplore.graph import op_types
from tfexplore.graph.calls import wrapping_calls
from tfexplore.graph.graph import Graph
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.placing import chain_to_row


def with_call_prefixes(events: Iterable[OpEvent], graph: Graph, signature: str | None) -> Iterator[OpEvent]:
    """Prefix each such op's name with that of its call, if exactly one of the running calls contains the op."""
    chain_to = cache(partial(chain_to_row, graph=graph, wrappers=wrapping_calls(graph, signature)))
    running: list[OpEvent] = []
    for event in sorted(events, key=lambda event: (event.start_us, -event.duration_us)):
        running = [call for call in running if call.end_us >= event.start_us]
        names = [f"{call.name}/{event.name}" for call in running if not chain_to(event.name, event.op)]
        names = [name for name in names if any(node.name == event.name for node in chain_to(name, event.op)[-1:])]
        named = event._replace(name=names[0]) if len(names) == 1 else event
        if event.op in op_types.CALLS:
            running.append(named)
        yield named
