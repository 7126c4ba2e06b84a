"""Validates the seed and the random values that a user passes to a run."""

import numbers
import secrets

import numpy as np

from tfexplore.augment.model import Plan
from tfexplore.errors import Argument, TfExploreError, as_dict, unknown_name
from tfexplore.graph.tensors import Array


def checked_seed(seed: object) -> int:
    """Return the seed as an int, or a new seed if it is None."""
    if seed is None:
        return secrets.randbelow(2**31)
    if not isinstance(seed, numbers.Integral):
        raise TfExploreError(f"The seed {seed!r} is not a whole number. Pass one such as ", Argument("seed", 7), ".")
    return int(seed)


def checked_draws(draws: object, plan: Plan) -> dict[str, Array]:
    """Return `draws=` as arrays, and raise an error if a key is unknown or a value is not numeric."""
    checked = {str(key): np.asarray(value) for key, value in as_dict(draws, "draws", "trace.draws").items()}
    for key, value in checked.items():
        if key not in plan.draw_keys and key.rpartition("#")[0] not in plan.draw_keys:
            raise unknown_name("random value", key, plan.draw_keys)
        if value.dtype.kind not in "biuf":
            raise TfExploreError(f"draws[{key!r}] is not a number. Pass values like those in trace.draws.")
    return checked
