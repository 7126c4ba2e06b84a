"""The reader of binary GraphDefs."""

import re

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import FIRST_NODE
from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.protos.messages import GraphDef

_NODES_TO_CHECK = 1000  # Enough to recognise a graph, without a slow pass over a very large one.
_ATTRIBUTE_WORDS = re.compile(r"dtype|_output_shapes|Placeholder|Const")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd]")


def read(source: Source) -> StoredGraph | None:
    proto = protos.parse(GraphDef, source.data)
    return StoredGraph(proto, source.name) if proto is not None and holds_graph(proto, _NODES_TO_CHECK) else None


def holds_graph(proto: GraphDef, nodes: int | None = None) -> bool:
    """Return whether a GraphDef is plausible. Protobuf parses many other messages as a GraphDef without error."""
    names = {node.op for node in proto.node[:nodes]} | {function.signature.name for function in proto.library.function}
    return bool(names) and all(name and name.isprintable() for name in names)


def diagnose(source: Source) -> None:
    """Raise an error that explains the damage, if the file looks like a damaged binary graph."""
    begins_with_node = re.match(FIRST_NODE, source.data, re.DOTALL)
    if not begins_with_node and not (_ATTRIBUTE_WORDS.search(source.head) and _CONTROL_CHARACTERS.search(source.head)):
        return
    start = source.data[:8192]
    # Raw weights are never valid non-ASCII text, so a text editor must have saved such a file.
    is_reencoded = not source.data.isascii() and "\ufffd" not in source.text
    if "\ufffd".encode() in start or start.count(b"\r\n") == start.count(b"\n") > 1 or is_reencoded:
        raise TfExploreError(
            f"{source.name} is a binary graph that was damaged by being saved or copied as text. The lost "
            "bytes cannot be recovered. Download the original again as a binary file (use a Raw or Download link)."
        )
    if begins_with_node:
        raise TfExploreError(
            f"{source.name} begins like a binary graph, but it is truncated or corrupt. It has "
            f"{len(source.data):,} bytes. Compare this with the size of the original, and copy the file again."
        )
