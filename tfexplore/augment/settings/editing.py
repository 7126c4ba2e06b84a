"""Writes new values of settings into copies of the graphs that hold them."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from tfexplore.augment.settings.setting import Setting
from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.edit import GraphEditor, Use
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op


def checked_values(settings: Mapping[str, Setting], wanted: Mapping[str, Any]) -> dict[str, float]:
    """Validate the wanted values, and return those that differ from the current values."""
    values = {}
    for id_, value in wanted.items():
        if id_ not in settings:
            raise unknown_name("setting", id_, settings)
        setting, (low, high) = settings[id_], settings[id_].bounds
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise _invalid(setting, value, "Use a number")
        if setting.is_whole and float(value) % 1:
            raise _invalid(setting, value, "Use a whole number")
        if not low <= float(value) <= high:
            allowed = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise _invalid(setting, value, f"Use a value {allowed}")
        values[id_] = float(value)
    for setting in settings.values():
        if setting.below and values.keys() & {setting.id, setting.below}:
            upper = settings[setting.below]
            low, high = values.get(setting.id, setting.value), values.get(upper.id, upper.value)
            if low > high:
                raise _invalid(setting, low, f"It would be above the {upper.name} ({high:g}), so change both")
    return {id_: value for id_, value in values.items() if value != settings[id_].value}


def _invalid(setting: Setting, value: object, advice: str) -> TfExploreError:
    return TfExploreError(f"The {setting.name} of {setting.title!r} cannot be {value!r}. {advice}.")


def edited_graph(graph: Graph, changes: Mapping[Setting, float]) -> Graph:
    """Return a copy of the graph with the new values, or the graph itself if it contains none of the settings."""
    stored: dict[tuple[Op, int | str], Array] = {}
    for setting, value in changes.items():
        for slot in setting.slots:
            values = stored.setdefault((slot.op, slot.key), slot.stored.copy())
            values.flat[slot.element] = setting.stored_for(value)
    own = [(op.node, op.callers, key, values) for (op, key), values in stored.items() if op.node]
    own = [each for each in own if (each[0].graph.owner or each[0].graph) is (graph.owner or graph)]
    if not own:
        return graph
    whole = graph.owner or graph
    editor = GraphEditor(whole)
    for node, callers, key, values in own:
        if isinstance(key, str):
            editor.set_attr(Use(node, callers), key, values.tolist())
        else:
            editor.set_input(Use(node, callers), key, values)
    # The live object must stay alive for its callbacks, although it no longer matches the edited graph.
    live = None if whole.packaging.live is None else (None, whole.packaging.live)
    edited = Graph(editor.proto, whole.name, packaging=replace(whole.packaging, live=live))
    return edited.functions[graph.name] if graph.is_function else edited


def change_table(first: Mapping[str, Setting], values: Mapping[str, float]) -> pd.DataFrame:
    """Return a row per changed setting. `first` has the settings before any edit."""
    rows = []
    for id_, value in values.items():
        if (setting := first.get(id_)) and value != setting.value:
            old, new = setting.stored_for(setting.value), setting.stored_for(value)
            node = setting.slots[0].op.node
            in_code = f"Change {setting.in_code} from {old:g} to {new:g}."
            if not math.isclose(new, value, abs_tol=1e-9):  # The code holds a threshold rather than the probability.
                in_code += f" This changes the {setting.name} of {setting.title!r} from {setting.value:g} to {value:g}."
            rows.append((id_, setting.title, setting.name, setting.value, value, node and node.name, in_code))
    return pd.DataFrame(rows, columns=["id", "step", "name", "before", "after", "node", "in_code"])
