"""Loads a Keras file and traces its model."""

import io
import json
import re
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import keras

from tfexplore.errors import TfExploreError
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.readers import live
from tfexplore.runtime.tensorflow.keras_vetting import vet


def trace(name: str, data: bytes, suffix: str) -> tuple[bytes, Packaging, list[str]]:
    """Return the serialised GraphDef of a Keras file, its packaging, and notes."""
    vet(name, data)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / f"model{suffix}").write_bytes(data)
        model, removed = _load(path, name)
    graph = live.read(model)
    notes = [
        f"Ignored the option {key} of {layer}, which the installed Keras does not support." for layer, key in removed
    ]
    return (
        graph.proto.SerializeToString(),
        replace(graph.packaging, live=None),
        ["This graph was made by tracing the Keras model.", *notes],
    )


def _load(path: Path, name: str) -> tuple[Any, list[tuple[str, str]]]:
    """Return the model, and the layer options that had to be removed from the file because Keras rejects them."""
    removed: list[tuple[str, str]] = []
    while True:
        try:
            return keras.saving.load_model(path, compile=False, safe_mode=True), removed
        except Exception as error:  # Keras raises many types of exception.
            reason = " ".join(str(error).replace(str(path), name).split())
        unknown = re.search(r"Unrecognized keyword arguments passed to (\w+): \{'(\w+)'", reason)
        if not unknown or (unknown[1], unknown[2]) in removed:
            raise TfExploreError(
                f"Keras cannot load {name} in safe mode: {reason.rpartition('encountered: ')[2][:300]} If the file has "
                "custom layers or only weights, build the model in your own code and pass it to tx.load_graph()."
            )
        removed.append((unknown[1], unknown[2]))
        _edit_config(path, partial(_without_option, unknown[1], unknown[2]))


def _without_option(layer_class: str, option: str, config_json: str | bytes) -> str:
    def remove(entry: dict[str, Any]) -> dict[str, Any]:
        if entry.get("class_name") == layer_class:
            entry.get("config", {}).pop(option, None)
        return entry

    return json.dumps(json.loads(config_json, object_hook=remove))


def _edit_config(path: Path, edit: Callable[[str | bytes], str]) -> None:
    """Rewrite the model's configuration in our temporary copy of a .keras or .h5 file."""
    if h5py.is_hdf5(path):
        with h5py.File(path, "r+") as file:
            file.attrs["model_config"] = edit(file.attrs["model_config"])
        return
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as original, zipfile.ZipFile(path, "w") as edited:
        for member in original.namelist():
            content = original.read(member)
            edited.writestr(member, edit(content) if member == "config.json" else content)
