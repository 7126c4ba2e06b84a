"""Rewrites a graph that casts a whole image to float and then resizes it, so that it resizes the integers."""

from collections.abc import Collection

from tfexplore.graph import op_types
from tfexplore.graph.edit import GraphEditor, Use
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import DTYPE_NUMBERS
from tfexplore.protos.messages import GraphDef

_REARRANGING = op_types.RESHAPES | op_types.OpSet("Identity")
# The results of these ops have the same type for any input.
_ENDS = op_types.OpSet(r"Resize(Bilinear|Bicubic|Area)|Shape|Size|Rank")


def resize_before_cast(graph: Graph, outputs: Collection[str]) -> GraphDef | None:
    """Return a copy without the casts from uint8 that only a resize reads, or None if the graph has none."""
    editor, is_changed = GraphEditor(graph), False
    for cast in (graph[name] for name in graph.of_op("Cast")):
        if (cast.attr("SrcT"), cast.attr("DstT")) != ("uint8", "float32"):
            continue
        path = _path_to_resizes(cast)
        if not any(node.op in op_types.RESIZES for node in path) or any(node.name in outputs for node in path):
            continue
        editor.node(Use(cast)).attr["DstT"].type = DTYPE_NUMBERS["uint8"]
        for node in path[1:]:
            editor.node(Use(node)).attr["dtype" if "dtype" in node.proto.attr else "T"].type = DTYPE_NUMBERS["uint8"]
        is_changed = True
    return editor.proto if is_changed else None


def _path_to_resizes(cast: Node) -> list[Node]:
    """Return the cast and the nodes that hold its values, or [] if an op other than a resize needs those values."""
    path, pending = [cast], [cast]
    while pending:
        node = pending.pop()
        for reader in (node.graph[name] for name in node.consumers if node.name not in node.graph[name].controls):
            if reader.op == "TensorArrayScatterV3":  # This is how tf.map_fn gives each image to its loop.
                array = node.graph[reader.inputs[0]]
                uses = _uses_of_array(array)
                reads = [use for use in uses if use.op == "TensorArrayReadV3"]
                if len(uses) != len(reads) + 1:
                    return []
                path += [array, *reads]
                pending += reads
            elif reader.op in _REARRANGING:
                pending.append(reader)
            elif reader.op not in _ENDS:
                return []
            path.append(reader)
    return path


def _uses_of_array(array: Node) -> list[Node]:
    readers = [array.graph[name] for name in array.consumers]
    return [use for reader in readers for use in (_uses_of_array(reader) if reader.op == "Enter" else [reader])]
