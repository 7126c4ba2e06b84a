"""Lists the settings that were changed, with the change to make in the training code."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from tfexplore.augment.model import Plan
from tfexplore.augment.settings.detection_api import config_texts
from tfexplore.augment.settings.setting import Setting
from tfexplore.utils.formatting import format_list


def change_table(plan: Plan, first: Mapping[str, Setting], values: Mapping[str, float]) -> pd.DataFrame:
    """Return a row per change. `plan` and `first` are the plan and the settings before any edit."""
    configs = config_texts(plan, [replace(each, value=values.get(id_, each.value)) for id_, each in first.items()])
    alike: dict[tuple[str, float, float, str], list[Setting]] = defaultdict(list)
    for id_, value in values.items():
        if (setting := first.get(id_)) and value != setting.value:
            alike[setting.name, setting.value, value, configs.get(id_) or _in_code(setting, value)].append(setting)
    rows = []
    for (name, before, after, in_code), (setting, *others) in alike.items():
        steps = format_list(list(dict.fromkeys(each.title for each in (setting, *others))), 1)
        places = f" It occurs in {len(others) + 1} places." if others and setting.id not in configs else ""
        node = setting.slots[0].op.node
        rows.append((setting.id, steps, name, before, after, node and node.name, in_code + places))
    return pd.DataFrame(rows, columns=["id", "step", "name", "before", "after", "node", "in_code"])


def _in_code(setting: Setting, value: float) -> str:
    old, new = setting.stored_for(setting.value), setting.stored_for(value)
    text = f"Change {setting.in_code} from {old:g} to {new:g}."
    if not math.isclose(new, value, abs_tol=1e-9):  # The code holds a threshold rather than the probability.
        text += f" This changes the {setting.name} of {setting.title!r} from {setting.value:g} to {value:g}."
    return text
