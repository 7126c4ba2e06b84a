"""Text GraphDefs."""

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.graph.readers import pasted
from tfexplore.graph.readers.binary import holds_graph
from tfexplore.protos.messages import GraphDef
from tfexplore.protos.text import TextError, parse_text


def read(source: Source) -> StoredGraph | None:
    if "\0" in source.head:
        return None
    found = pasted.recover(source.text)
    if found is None:
        return None
    if found.cut:
        raise TfExploreError(f"{source.name} is a truncated text graph: {found.cut}. Copy the whole graph again.")
    try:
        proto, notes = parse_text(GraphDef, found.text)
    except TextError as error:
        raise TfExploreError(
            f"{source.name} is a text graph with a fault at {error} Mend it there, or export the graph again."
        ) from None
    if holds_graph(proto):
        return StoredGraph(proto, source.name, found.notes + notes)
    if nameless := [node.name for node in proto.node if not node.op and node.name and not notes]:
        raise TfExploreError(f"In {source.name}, node {nameless[0]!r} has no op. Add its `op:` line.")
    return None
