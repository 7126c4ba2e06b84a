"""Oddities that stop TensorFlow from importing a graph, but not us from showing it."""

from tfexplore import protos
from tfexplore.graph.structure import Structure
from tfexplore.utils.formatting import counted, listed


def irregularities(graph: Structure) -> list[str]:
    return [*_repeated_names(graph), *_missing_inputs(graph), *_unknown_ops(graph)]


def _repeated_names(graph: Structure) -> list[str]:
    repeats = len(graph.proto.node) - len(graph.by_name)
    if not repeats:
        return []
    differing = list(dict.fromkeys(node.name for node in graph.proto.node if node != graph[node.name].proto))
    outcome = f"The first of each is kept; these differ: {listed(differing)}." if differing else "They are identical."
    return [f"The file has {counted(repeats, 'duplicate node entry', 'duplicate node entries')}. {outcome}"]


def _missing_inputs(graph: Structure) -> list[str]:
    missing = graph.columns.missing
    if not missing:
        return []
    names = listed(missing)
    return [f"The graph has {counted(len(missing), 'missing input')}, naming nodes not in the file: {names}."]


def _unknown_ops(graph: Structure) -> list[str]:
    used = {op for part in graph.parts for op in part.by_op}
    unknown = sorted(used - protos.op_definitions().keys() - graph.functions.keys())
    if not unknown or not graph.packaging.format.uses_tensorflow_ops:
        return []
    return [f"Ops unknown to TensorFlow can be explored but not run: {listed(unknown, 12)}."]
