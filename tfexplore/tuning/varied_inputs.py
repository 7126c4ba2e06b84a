"""Generates several different values for synthetic inputs, since one input says little about two models."""

from bisect import bisect_left

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.runtime.model import Example, Model
from tfexplore.worker import WorkerLostError

_LOOKUPS = op_types.GATHERS | op_types.OpSet("ResourceGather|GATHER(_ND)?|EMBEDDING_LOOKUP")
_MAX_VOCABULARY_BITS = 19


def varied_values(model: Model, example: Example, names: list[str], count: int) -> list[Example]:
    """Return `count` sets of values for the named inputs. An input of tokens gets values from its whole vocabulary."""
    random = np.random.default_rng(0)
    vocabularies = {name: _vocabulary_size(model, example, name) for name in names}

    def vary(value: Array, vocabulary: int | None) -> Array:
        if vocabulary:
            return random.integers(vocabulary, size=value.shape).astype(value.dtype)
        if not value.ndim or value.dtype.kind != "f":  # A scalar is usually a setting, such as a threshold.
            return value
        return random.uniform(min(value.min(initial=0), 0), max(value.max(initial=1), 1), value.shape).astype(
            value.dtype
        )

    return [{name: vary(example[name], vocabularies[name]) for name in names} for _ in range(count)]


def _vocabulary_size(model: Model, example: Example, name: str) -> int | None:
    """Find the lowest index that an embedding rejects, by trying. Other integers, such as masks, get 0 and 1."""
    value = example[name]
    is_integer = value.dtype.name in ("int32", "int64")

    def is_rejected(index: int) -> bool:
        try:
            model.run(example | {name: np.full_like(value, index)})
        except WorkerLostError:
            raise
        except TfExploreError:
            return True
        return False

    if not value.ndim or not (is_integer or (value.dtype.kind == "f" and value.ndim <= 2)):  # Keras feeds float tokens.
        return None
    if any(part.of_any(_LOOKUPS) for part in model.graph.parts):
        for limit in filter(is_rejected, (2**bits for bits in range(_MAX_VOCABULARY_BITS + 1))):
            return bisect_left(range(limit), True, lo=limit // 2, key=is_rejected) or None
    return 2 if is_integer and not is_rejected(1) else None
