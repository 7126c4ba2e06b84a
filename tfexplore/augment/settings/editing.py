"""Validates new values of settings, and writes them into copies of the graphs that hold them."""

import math
import numbers
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tfexplore.augment.settings.setting import Setting
from tfexplore.augment.trace import StoppedError, Trace
from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.edit import GraphEditor, Use
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import format_list

_TEST_SAMPLE = Sample(np.full((320, 480, 3), 128, np.uint8), [[0.2, 0.2, 0.8, 0.8]])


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
    whole = graph.owner or graph
    own = [
        (Use(op.node, op.callers), key, values)
        for (op, key), values in stored.items()
        if op.node and (op.node.graph.owner or op.node.graph) is whole
    ]
    if not own:
        return graph
    editor = GraphEditor(whole)
    for use, key, values in own:
        if isinstance(key, str):
            editor.set_attr(use, key, values.tolist())
        else:
            editor.set_input(use, key, values)
    # The live object must stay alive for its callbacks, although it no longer matches the edited graph.
    live = None if whole.packaging.live is None else (None, whole.packaging.live)
    edited = Graph(editor.proto, whole.name, packaging=replace(whole.packaging, live=live))
    return edited.functions[graph.name] if graph.is_function else edited


def raise_if_rejected(
    changes: Mapping[Setting, float], run_before: Callable[..., Trace], run_after: Callable[..., Trace]
) -> None:
    """Raise an error if a changed step fails after the edit, although it ran before the edit.

    `run_before` and `run_after` take the id of a setting, and then the arguments of `Pipeline.run`. They run the path
    through that setting's step.
    """
    by_owner = defaultdict(list)
    for setting in changes:
        by_owner[setting.owner].append(setting)
    for settings in by_owner.values():
        if (error := _error_in_step(settings[-1], run_after)) and not _error_in_step(settings[-1], run_before):
            values = format_list([f"{each.name} = {changes[each]:g}" for each in settings])
            raise TfExploreError(
                f"TensorFlow rejects {values} for {settings[-1].title!r}: {error.reason}. Try another value."
            )


def _error_in_step(setting: Setting, run_through: Callable[..., Trace]) -> StoppedError | None:
    """Run the setting's step with random parameters, and then with each parameter at both ends of its range."""
    run = partial(run_through, setting.id, _TEST_SAMPLE, seed=0)
    try:
        steps = [step for step in run().steps if setting.step and step.id == setting.step.id]
        for parameter in (parameter for step in steps for parameter in step.dials):
            run(draws=parameter.pinned(parameter.low))
            run(draws=parameter.pinned(parameter.high))
    except StoppedError as error:
        return error
    return None
