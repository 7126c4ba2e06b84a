"""Restores a profile from the exact values that `Profile.save` stored in a Chrome trace."""

from typing import Any

import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.timing.measurements import DatasetUse, Delegation, DeviceUse, RunPosition, Spread, Stage, Unit
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.benchmark.to_profile import logged_batch_size
from tfexplore.timing.saving import SAVED_FORMAT
from tfexplore.timing.tables import MEASURES, ops_table


def restore(trace: dict[str, Any], name: str) -> Profile | None:
    """Return the profile that is stored in the trace, or None if the trace was not written by `Profile.save`."""
    if not (stored := trace.get("otherData", {}).get("tfexplore")):
        return None
    if stored.pop("format") not in range(1, SAVED_FORMAT + 1):
        raise TfExploreError(f"{name} was saved by a newer tfexplore. Upgrade tfexplore to read it.")
    return _restored(stored)


def _restored(stored: dict[str, Any]) -> Profile:
    """Rebuild a profile from its stored fields. The fields that are read with `get` are missing in older formats."""
    ops, types, dataset = stored["ops"], stored["op_types"], stored.get("dataset")
    numbers = {name: ops[name] for name in MEASURES}
    rebuilt: dict[str, Any] = {
        "ops": ops_table(ops["name"], ops["op"], stored["op_time_ms"], ops.get("scope"), **numbers),
        "op_types": types and pd.DataFrame(types),
        "spread": stored["spread"] and Spread(*stored["spread"]),
        "position": stored.get("position") and RunPosition(*stored["position"]),
        "device": stored.get("device") and DeviceUse(*stored["device"]),
        "dataset": dataset and DatasetUse([Stage(*stage) for stage in dataset[0]], *dataset[1:]),
        "delegation": stored.get("delegation") and Delegation(*stored["delegation"]),
        "unit": Unit(stored.get("unit", Unit.INFERENCE)),
        "batch_size": stored.get("batch_size", logged_batch_size(stored["settings"])),
        "subgraphs": {name: _restored(subgraph) for name, subgraph in stored["subgraphs"].items()},
    }
    return Profile(**stored | rebuilt)
