"""Loads a Keras file and traces its model."""

import re
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import keras

from tfexplore.errors import TfExploreError
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.readers import live
from tfexplore.runtime.tensorflow.keras_vetting import vet


def trace(name: str, data: bytes, suffix: str) -> tuple[bytes, Packaging, list[str]]:
    """The serialised GraphDef, its packaging, and notes."""
    vet(name, data)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / f"model{suffix}").write_bytes(data)
        model, retired = _load(path, name)
    graph = live.read(model)
    notes = [f"Ignored the setting {key} of {layer}, which this Keras no longer has." for layer, key in retired]
    return (
        graph.proto.SerializeToString(),
        replace(graph.packaging, live=None),
        ["This graph is a trace of the Keras model.", *notes],
    )


def _load(path: Path, name: str) -> tuple[Any, list[tuple[str, str]]]:
    """The model, and the settings that an older Keras wrote and this one rejects."""
    retired: list[tuple[str, str]] = []
    with ExitStack() as patches:
        while True:
            try:
                return keras.saving.load_model(path, compile=False, safe_mode=True), retired
            except Exception as error:  # Keras raises every kind
                reason = " ".join(str(error).replace(str(path), name).split())
            unknown = re.search(r"Unrecognized keyword arguments passed to (\w+): \{'(\w+)'", reason)
            if not unknown or (unknown[1], unknown[2]) in retired or not hasattr(keras.layers, unknown[1]):
                raise TfExploreError(
                    f"Keras cannot load {name} in safe mode: {reason.rpartition('encountered: ')[2][:300]} If it has "
                    "custom layers or only weights, build the model in your own code and pass it to load_graph()."
                )
            retired.append((unknown[1], unknown[2]))
            layer = getattr(keras.layers, unknown[1])
            patches.enter_context(patch.object(layer, "from_config", partial(_without, unknown[2], layer.from_config)))


def _without(key: str, from_config: Callable[[dict[str, Any]], Any], config: dict[str, Any]) -> Any:
    return from_config({name: value for name, value in config.items() if name != key})
