"""The TFLite schema, and functions that read the fields of its flatbuffer tables."""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from tfexplore import limits


def _load_schema() -> Any:
    """Load `ai_edge_litert.schema_py_generated`, which is pure Python, without importing its package.

    The package's `__init__` loads the native LiteRT library with global symbols. That belongs in the worker only.
    """
    package: Any = find_spec("ai_edge_litert")
    spec: Any = PathFinder.find_spec("schema_py_generated", package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


schema = _load_schema()


def items(table: Any, field: str) -> list[Any]:
    """Return the elements of a vector field. Raise ValueError for a length that only a damaged file would have."""
    count = getattr(table, f"{field}Length")()
    if count > limits.INLINED_OPS:
        raise ValueError(count)
    return [getattr(table, field)(index) for index in range(count)]


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


@cache
def enum_name(enum: type, number: int) -> str:
    return next((name for name, value in vars(enum).items() if value == number and name[0] != "_"), str(number))


def type_name(tensor: Any) -> str:
    return enum_name(schema.TensorType, tensor.Type()).lower()
