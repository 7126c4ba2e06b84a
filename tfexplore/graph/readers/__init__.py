"""Turns whatever holds a graph into a Graph. The content chooses the reader, never the file's name."""

from collections.abc import Callable

from tfexplore.files import Source, read_source
from tfexplore.graph.graph import Graph
from tfexplore.graph.readers import binary, text
from tfexplore.mistaken import wrong_kind

# A reader returns None for a file that is not of its kind, and raises for a broken one that is.
READERS: list[Callable[[Source], Graph | None]] = [binary.read, text.read, binary.diagnose]


def load_graph(source: object) -> Graph:
    """Read a graph from a path, bytes or a GraphDef."""
    if isinstance(source, Graph):
        return source
    if hasattr(source, "SerializeToString"):
        source = Source(type(source).__name__, source.SerializeToString())
    file = read_source(source)
    for read in READERS:
        if graph := read(file):
            return graph
    raise wrong_kind(file, "a graph", "Give a GraphDef, as binary (.pb) or text (.pbtxt).")
