"""Binary GraphDefs."""

import re

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import FIRST_NODE
from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.protos.messages import GraphDef

_TELLING_NODES = 1000
_FIRST_NODE = re.compile(FIRST_NODE, re.DOTALL)
_ATTRIBUTE_WORDS = re.compile(r"dtype|_output_shapes|Placeholder|Const")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd]")


def read(source: Source) -> StoredGraph | None:
    proto = protos.parse(GraphDef, source.data)
    return StoredGraph(proto, source.name) if proto is not None and holds_graph(proto, _TELLING_NODES) else None


def holds_graph(proto: GraphDef, nodes: int | None = None) -> bool:
    """Protobuf will parse many other messages as a GraphDef, so check that the result makes sense."""
    names = {node.op for node in proto.node[:nodes]} | {function.signature.name for function in proto.library.function}
    return bool(names) and all(name and name.isprintable() for name in names)


def diagnose(source: Source) -> None:
    """Explain a file that was a binary graph once."""
    head = source.head
    if not (_ATTRIBUTE_WORDS.search(head) and _CONTROL_CHARACTERS.search(head)) and not _FIRST_NODE.match(source.data):
        return
    start = source.data[:8192]
    if "\ufffd".encode() in start or start.count(b"\r\n") == start.count(b"\n") > 1 or _is_reencoded(source):
        raise TfExploreError(
            f"{source.name} is a binary graph that was damaged by being saved or copied as text. The lost "
            "bytes cannot be recovered: fetch the original again as a binary file (a Raw or Download link)."
        )
    if _FIRST_NODE.match(source.data):
        raise TfExploreError(
            f"{source.name} begins as a binary graph, but is truncated or corrupt within its "
            f"{len(source.data):,} bytes. Compare its size with the original's, and copy it again."
        )


def _is_reencoded(source: Source) -> bool:
    """Raw weights are never valid text, so a file that is has been through a text editor."""
    return not source.data.isascii() and "\ufffd" not in source.text
