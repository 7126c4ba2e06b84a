"""Notes about irregularities that prevent TensorFlow from importing a graph. Such a graph can still be viewed."""

from collections.abc import Iterator

from tfexplore import protos
from tfexplore.graph.structure import Structure
from tfexplore.utils.formatting import format_count, format_list


def irregularities(graph: Structure) -> Iterator[str]:
    """Yield notes about duplicate node names, missing inputs and unknown op types."""
    if repeats := len(graph.proto.node) - len(graph.by_name):
        differing = list(dict.fromkeys(node.name for node in graph.proto.node if node != graph[node.name].proto))
        outcome = f"differ for {format_list(differing)}, so the first is used" if differing else "are identical"
        yield f"The file has {format_count(repeats, 'duplicate node entry', 'duplicate node entries')}. They {outcome}."

    if missing := graph.columns.missing:
        yield f"The graph has {format_count(len(missing), 'missing input')}, not in the file: {format_list(missing)}."

    used = {op for part in graph.parts for op in part.by_op}
    unknown = sorted(used - protos.op_definitions().keys() - graph.functions.keys())
    if unknown and graph.packaging.format.uses_tensorflow_ops:
        yield f"These ops are unknown to TensorFlow, so they can be viewed but not run: {format_list(unknown, 12)}."
