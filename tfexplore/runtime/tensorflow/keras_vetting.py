"""Refuses a Keras file that could run Python or open other files.

Keras's safe mode has had vulnerabilities in many of the supported versions, so we do not rely on it alone.
"""

import importlib
import inspect
import io
import json
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import h5py

from tfexplore.errors import TfExploreError

# The modules that define Keras's layers and their options. Files from Keras 2 do not name modules.
_CLASS_MODULES = re.compile(
    r"keras(\.src)?(\.(layers|models|ops|engine|initializers|regularizers|constraints|activations|dtype_policies"
    r"|mixed_precision|quantizers|applications|losses|metrics|optimizers|legacy\.layers)(\.\w+)*)?"
)
# Keras writes "builtins" for its own activations.
_FUNCTION_MODULES = re.compile(r"builtins|keras(\.src)?\.(activations|ops|losses)(\.\w+)*")
_REFUSED_CLASSES = {
    "__lambda__": "a Python lambda",
    "TFSMLayer": "a TFSMLayer, which runs a SavedModel from another folder",
    "TorchModuleWrapper": "a TorchModuleWrapper, which unpickles Python objects",
    "JaxLayer": "a JaxLayer, which calls Python functions",
    "FlaxLayer": "a FlaxLayer, which calls Python functions",
}


def vet(name: str, data: bytes) -> None:
    """Raise an error unless the .keras or .h5 file holds only Keras's own layers and their weights."""
    try:
        hazard = next(_in_archive(data) if data.startswith(b"PK") else _in_hdf5(data), None)
    except (zipfile.BadZipFile, OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise TfExploreError(f"{name} is a damaged or truncated Keras file ({error}). Copy it again.") from None
    if hazard:
        raise TfExploreError(
            f"{name} cannot be opened safely, because it contains {hazard}. If you trust the file, load the model in "
            "your own code and pass it to tx.load_graph()."
        )


def _in_archive(data: bytes) -> Iterator[str]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    # Keras is told not to compile the model, so it never looks at a custom loss.
    yield from _in_config(json.loads(archive.read("config.json")) | {"compile_config": None})
    for member in archive.namelist():
        if member.endswith(".npz"):
            yield "weights as .npz, which unpickles Python objects"
        elif member.endswith(".h5"):
            yield from _in_hdf5(archive.read(member))


def _in_hdf5(data: bytes) -> Iterator[str]:
    with h5py.File(io.BytesIO(data)) as file:
        yield from _in_config(json.loads(file.attrs.get("model_config", "{}")))
        paths: list[str] = []
        file.visit_links(paths.append)
        for path in paths:
            if _refers_to_another_file(file, path):
                yield f"weights that are stored in another file, at {path!r}"


def _refers_to_another_file(file: h5py.File, path: str) -> bool:
    if not isinstance(file.get(path, getlink=True), h5py.HardLink):
        return True
    item = file[path]
    return isinstance(item, h5py.Dataset) and bool(item.external or item.is_virtual)


def _in_config(config: object) -> Iterator[str]:
    if isinstance(config, dict):
        if hazard := _hazard_of(config):
            yield hazard
        config = list(config.values())
    if isinstance(config, list):
        for part in config:
            yield from _in_config(part)


def _hazard_of(entry: dict[str, Any]) -> str | None:
    if isinstance(entry.get("vocabulary"), str):
        return f"a layer that reads the file {entry['vocabulary']!r}"
    if "class_name" not in entry:
        return None
    # Keras looks an object up by either name, and takes the part after a registered name's package.
    names = {str(entry.get(key)).rpartition(">")[2] for key in ("class_name", "registered_name")}
    if refused := names & _REFUSED_CLASSES.keys():
        return _REFUSED_CLASSES[refused.pop()]
    if "Lambda" in names and not isinstance(dict(entry.get("config", {})).get("function"), dict):
        return "a Lambda layer with Python code"  # This is Keras 2's form. Keras 3 nests a config, which is checked.
    if (module := entry.get("module")) is None:
        return None
    is_function = entry["class_name"] == "function"
    if is_function:
        names = {str(name) for name in (entry.get("config"), entry.get("registered_name")) if name} - {"function"}
    if not all(_is_own(module, name.rpartition(">")[2], is_function) for name in names):
        name = entry.get("config") if is_function else entry.get("registered_name") or entry["class_name"]
        return f"custom code, {name!r} from the module {module!r}"
    return None


def _is_own(module: str, name: str, is_function: bool) -> bool:
    """Return whether a name is one of Keras's own classes or functions, or is nothing that Keras could find.

    Keras returns whatever the module has under that name. A Lambda would call a function that is given as a class.
    """
    allowed = _FUNCTION_MODULES if is_function else _CLASS_MODULES
    if not (allowed.fullmatch(module) and name.isidentifier()):
        return False
    if module == "builtins":  # Keras looks for these only among its activations, losses and metrics.
        return True
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        return True
    is_right_kind = inspect.isfunction(found) if is_function else inspect.isclass(found)
    return is_right_kind and allowed.fullmatch(found.__module__) is not None
