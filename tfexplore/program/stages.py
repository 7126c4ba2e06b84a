"""Builds a table of the stages of a tf.data chain and their settings."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from tfexplore import protos
from tfexplore.graph.structure import Node
from tfexplore.program.tf_data import stage_name

_INTERNAL = ("Options", "Optimize", "Model", "MaxIntraOpParallelism", "PrivateThreadPool", "Finalize")
_SCALAR_DTYPES = ("int32", "int64", "bool", "float32")
_AUTOTUNED = {(name, -1): "auto" for name in ("num_parallel_calls", "buffer_size", "cycle_length")}
_SPECIAL_VALUES = _AUTOTUNED | {("stop", 2**63 - 1): "never", ("count", -1): "forever"}


def stage_table(chain: Sequence[Node]) -> pd.DataFrame:
    rows = [_stage(node) for node in chain if stage_name(node) not in _INTERNAL]
    return pd.DataFrame(rows, columns=["stage", "settings", "node"])


def _stage(node: Node) -> tuple[str, dict[str, Any], str]:
    name, settings = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stage_name(node) or "").lower(), dict(_settings(node))
    is_source = not any(stage_name(node.graph[source]) for source in node.inputs if source in node.graph)
    if is_source and (files := _upstream_strings(node)):
        name, settings = "files", {"pattern": files[0] if len(files) == 1 else files} | settings
    if node.calls:
        settings["function"] = node.calls[0]
    return name, settings, node.name


def _settings(node: Node) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each input that is a constant scalar. The names come from the op definition."""
    definition, position = protos.op_definitions().get(node.op), 0
    for argument in definition.input_arg if definition else ():
        if argument.type_list_attr or argument.number_attr:
            position += node.attr(argument.number_attr, len(node.attr(argument.type_list_attr, [])))
            continue
        source = node.graph.by_name.get(node.inputs[position]) if position < len(node.sources) else None
        position += 1
        if source and source.shape == () and source.dtype in _SCALAR_DTYPES and source.value is not None:
            name, value = argument.name, source.value.item()
            if value or not name.startswith("seed"):
                yield name, _SPECIAL_VALUES.get((name, value), value)


def _upstream_strings(node: Node) -> list[str]:
    graph = node.graph
    constants = [graph[name] for name in sorted(graph.wiring.upstream([node.name])) if graph[name].op == "Const"]
    values = (constant.value for constant in constants if constant.dtype == "string")
    texts = [text.decode(errors="replace") for value in values if value is not None for text in value.flat[:5]]
    return list(dict.fromkeys(text for text in texts if text and not re.search(r"\s|^(GZIP|ZLIB)$", text)))
