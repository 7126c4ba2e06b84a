"""The exact figures in a Chrome trace that `profile.save` wrote."""

from typing import Any

import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.timing.measurements import DeviceUse, RunPosition, Spread
from tfexplore.timing.profile import Profile
from tfexplore.timing.saving import SAVED_FORMAT
from tfexplore.timing.tables import MEASURES, ops_table


def restore(trace: dict[str, Any], name: str) -> Profile | None:
    """The profile in a trace that we wrote; None for any other trace."""
    if not (stored := trace.get("otherData", {}).get("tfexplore")):
        return None
    if stored.pop("format") not in range(1, SAVED_FORMAT + 1):
        raise TfExploreError(f"{name} was saved by a newer tfexplore. Upgrade to read it.")
    return _restored(stored)


def _restored(stored: dict[str, Any]) -> Profile:
    ops, types = stored["ops"], stored["op_types"]
    rebuilt: dict[str, Any] = {
        "ops": ops_table(ops["name"], ops["op"], stored["op_time_ms"], **{name: ops[name] for name in MEASURES}),
        "op_types": types and pd.DataFrame(types),
        "spread": stored["spread"] and Spread(*stored["spread"]),
        "position": stored.get("position")
        and RunPosition(*stored["position"]),  # format 1 has none, nor `fused` or `device`
        "device": stored.get("device") and DeviceUse(*stored["device"]),
        "subgraphs": {name: _restored(subgraph) for name, subgraph in stored["subgraphs"].items()},
    }
    return Profile(**stored | rebuilt)
