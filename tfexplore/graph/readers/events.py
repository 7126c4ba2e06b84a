"""The reader of graphs in TensorBoard event files."""

from collections.abc import Iterator

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.graph.readers import metagraph
from tfexplore.graph.readers.binary import holds_graph
from tfexplore.protos.events import events, is_event_file
from tfexplore.protos.messages import GraphDef, MetaGraphDef, RunMetadata


def read(source: Source) -> StoredGraph | None:
    if not is_event_file(source.data):
        return None
    graph_events = [event for event in events(source.data) if event.graph_def or event.meta_graph_def]
    plain = [event.graph_def for event in graph_events if event.graph_def]
    notes = [f"The file contains {len(plain)} graphs. The first one was read."] if len(plain) > 1 else []
    if plain and (proto := protos.parse(GraphDef, plain[0])) is not None and holds_graph(proto):
        return StoredGraph(proto, source.name, notes)
    for event in graph_events:
        if (meta := protos.parse(MetaGraphDef, event.meta_graph_def)) is not None and holds_graph(meta.graph_def):
            return metagraph.graph_of(meta, source.name, [])
    if traced := dict(_traced_graphs(source.data)):
        tag, proto = max(traced.items(), key=lambda each: each[1].ByteSize())
        note = f"The file contains {len(traced)} traced functions. The largest one, {tag!r}, was read."
        return StoredGraph(proto, source.name, [note] if len(traced) > 1 else [])
    raise TfExploreError(
        f"{source.name} is an event file with no graph in it, or one that is truncated before its graph ends. Try "
        "the run's other event files, or write the graph with tf.summary.graph()."
    )


def _traced_graphs(data: bytes) -> Iterator[tuple[str, GraphDef]]:
    """Yield the graphs that `tf.summary.trace_export` wrote. Each is in a RunMetadata message inside a summary."""
    for value in (value for event in events(data) for value in event.summary.value):
        if value.metadata.plugin_data.plugin_name.startswith("graph_run_metadata") and value.tensor.string_val:
            metadata = protos.parse(RunMetadata, value.tensor.string_val[0])
            for number, function in enumerate(metadata.function_graphs if metadata is not None else ()):
                if holds_graph(function.pre_optimization_graph):
                    yield f"{value.tag} {number + 1}", function.pre_optimization_graph
