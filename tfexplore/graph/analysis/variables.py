"""The saved values of a graph's variables, from a checkpoint or from the constants that a traced model includes."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike
from tfexplore.graph import op_types
from tfexplore.graph.analysis.origins import Origins, Place
from tfexplore.graph.packaging import checkpoint_digest
from tfexplore.graph.structure import Structure
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.worker import Remote, worker

_read_checkpoint = Remote("tfexplore.runtime.tensorflow.backend:read_checkpoint")


def checkpoint_prefix(given: PathLike) -> str:
    """Return a checkpoint's prefix, given the prefix, one of its files, a folder of checkpoints or a SavedModel."""
    path = Path(given).expanduser().resolve()
    if path.is_dir():
        indexes = [*path.glob("*.index"), *path.glob("variables/*.index")]
        path = max(indexes, key=lambda index: index.stat().st_mtime, default=path / "*")
    prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", str(path))
    if not (Path(f"{prefix}.index").is_file() or Path(prefix).is_file()):
        raise TfExploreError(f"There is no checkpoint at {given}. Pass the path of its .index file, or of its folder.")
    return prefix


def overwritten_note(graph: Structure) -> str | None:
    """Return a warning if the graph's checkpoint has other values than it had when the graph was loaded."""
    checkpoint = graph.packaging.checkpoint
    if checkpoint is None or checkpoint_digest(checkpoint) == graph.packaging.checkpoint_digest:
        return None
    return (
        f"The saved weights of {graph.name} have changed or been deleted since it was loaded, so its own values are "
        "lost. To compare two versions, export each to its own folder."
    )


def checkpoint_keys(graph: Structure) -> dict[str, str]:
    """Return the checkpoint key of each variable: the key that the graph's own saver uses, or the variable's name."""
    keys = {name: name for name in graph.variables}
    restored: dict[str, str] = {}
    origins = Origins(graph)
    for variable, (function, value) in _assignments(origins):
        part = origins.parts[function]
        if variable in keys and value.node in part and part[value.node].op == "RestoreV2":
            for where, listing in origins.of(Place(function, source) for source in part[value.node].sources[1:2]):
                node = origins.parts[where].by_name.get(listing.node)
                if node and (names := node.value) is not None and value.port < names.size:
                    restored.setdefault(variable, names.flat[value.port].decode())
    return keys | restored


def stored_values(graph: Structure, variables: Collection[str]) -> dict[str, Array]:
    """Return the saved value of each of `variables` that has one. Reading a checkpoint starts the worker."""
    if graph.packaging.initializer:
        held = {
            variable: graph[name].value for name, variable in value_constants(graph).items() if variable in variables
        }
        return {variable: value for variable, value in held.items() if value is not None}
    if not graph.packaging.checkpoint or not variables:
        return {}
    keys = {name: key for name, key in checkpoint_keys(graph).items() if name in variables}
    values: dict[str, Array] = worker.call(_read_checkpoint, str(graph.packaging.checkpoint), keys)
    return values


def value_constants(graph: Structure) -> dict[str, str]:
    """Return the constants in which a traced model keeps its weights, each with its variable."""
    assignments = _assignments(Origins(graph)) if graph.packaging.initializer else ()
    return {value.node: variable for variable, (function, value) in assignments if not function}


def variables_behind(part: Structure) -> dict[str, str]:
    """Return the top-level variable for each weight of a graph or function that always receives the same one."""
    if not part.owner:
        return {name: name for name in part.variables}
    origins = Origins(part.owner)
    found = {name: origins.top_level_nodes([Place(part.function_name, Tensor(name))]) for name in part.weights}
    return {name: variables[0] for name, variables in found.items() if len(variables) == 1}


def weight_titles(part: Structure) -> dict[str, str]:
    """Return the name by which the model's author knows each weight, such as "dense/kernel"."""
    names = (part.owner or part).packaging.weight_names
    return {weight: names.get(variable, variable) for weight, variable in variables_behind(part).items()}


def _assignments(origins: Origins) -> Iterator[tuple[str, Place]]:
    """Yield the variable and the origin of the assigned value, for each assignment in the graph."""
    for function, part in origins.parts.items():
        for sources in (part[name].sources for name in part.of_any(op_types.ASSIGNMENTS)):
            for variable in origins.top_level_nodes(Place(function, source) for source in sources[:1]):
                yield from ((variable, value) for value in origins.of(Place(function, each) for each in sources[1:2]))
