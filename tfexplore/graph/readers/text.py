"""The reader of text GraphDefs."""

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.graph.readers import pasted
from tfexplore.graph.readers.binary import holds_graph
from tfexplore.protos.messages import GraphDef
from tfexplore.protos.text import TextError, parse_text, parse_with_protoc

_NODE, _ATTR = "\nnode {\n", "\n  attr {\n"
_MIN_NODES_TO_DEDUPLICATE = 2000


def read(source: Source) -> StoredGraph | None:
    found = None if "\0" in source.head else pasted.recover(source.text)
    if found is None:
        return None
    if found.truncation:
        raise TfExploreError(f"{source.name} is a truncated text graph: {found.truncation}. Copy all of it again.")
    try:
        proto = _parse_repeats_once(found.text)
        proto, notes = parse_text(GraphDef, found.text) if proto is None else (proto, [])
    except TextError as error:
        raise TfExploreError(
            f"{source.name} is a text graph with an error at {error} Fix that line, or export the graph again."
        ) from None
    if holds_graph(proto):
        return StoredGraph(proto, source.name, found.notes + notes)
    if nameless := [node.name for node in proto.node if not node.op and node.name and not notes]:
        raise TfExploreError(f"In {source.name}, node {nameless[0]!r} has no op. Add its `op:` line.")
    return None


def _parse_repeats_once(text: str) -> GraphDef | None:
    """Parse a large text graph quickly, by parsing each distinct set of attributes only once.

    Most of the text is attributes, and most nodes have the same attributes as some other node. Return None if the graph
    is small or is not formatted as TensorFlow writes it.
    """
    *nodes, rest = f"\n{text}".split(_NODE)
    if len(nodes) < _MIN_NODES_TO_DEDUPLICATE or nodes.pop(0).strip():
        return None
    heads, places, distinct = [], [], dict[str, int]()
    for node in nodes:
        head, attr, attrs = node.partition(_ATTR)
        heads.append(f"{head}\n}}" if attr else head)
        places.append(distinct.setdefault(attr + attrs or "}", len(distinct)))
    proto = parse_with_protoc(GraphDef, _NODE.join(["", *heads, *distinct, rest]))
    if proto is None or len(proto.node) != len(heads) + len(distinct) + 1:
        return None
    shared = proto.node[len(heads) : -1]
    for head_node, place in zip(proto.node, places, strict=False):
        head_node.MergeFrom(shared[place])
    del proto.node[len(heads) : -1]
    return proto
