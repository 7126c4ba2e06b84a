"""Which value in a checkpoint belongs to which variable."""

import re
from pathlib import Path

from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.program.lowering import lower


def checkpoint_prefix(given: PathLike) -> str:
    """From a prefix, any of a checkpoint's files, a folder of checkpoints, or a SavedModel's folder."""
    path = Path(given).expanduser().resolve()
    if path.is_dir():
        indexes = [*path.glob("*.index"), *path.glob("variables/*.index")]
        path = max(indexes, key=lambda index: index.stat().st_mtime, default=path / "*")
    prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", str(path))
    if not (Path(f"{prefix}.index").is_file() or Path(prefix).is_file()):
        raise TfExploreError(f"There is no checkpoint at {given}. Give the prefix of its .index and .data files.")
    return prefix


def checkpoint_keys(graph: Graph) -> dict[str, str]:
    """The key that the graph's own saver would restore each variable from; else the variable's name."""
    keys = {name: name for name in graph.variables}
    restored: dict[str, str] = {}
    program = lower(graph)
    for op in program:
        if op.type in op_types.ASSIGNMENTS and len(op.inputs) == 2:
            variable, value = map(program.origin, op.inputs)
            if program[value].type == "RestoreV2" and variable.node in keys:
                names = program[program.origin(program[value].inputs[1])].attr("value")
                if names is not None and value.port < names.size:
                    restored.setdefault(variable.node, names.flat[value.port].decode())
    return keys | restored
