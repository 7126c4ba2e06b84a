"""Evaluates the arithmetic between a random op and a branch with NumPy, for many random values at once.

This computes probabilities and ranges without starting TensorFlow. It is never applied to images.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Distribution
from tfexplore.graph.tensors import Array, Tensor, numpy_dtype
from tfexplore.program.program import Op, Program

_MAX_DEPTH = 80
_MAX_CONSTANT_SIZE = 4096
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": np.add, "AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "RealDiv": np.divide,
    "Div": lambda a, b: a // b if a.dtype.kind in "iu" else a / b, "FloorDiv": np.floor_divide,
    "FloorMod": np.mod, "Mod": np.fmod, "Neg": np.negative, "Abs": np.abs, "Sign": np.sign, "Pow": np.power,
    "Exp": np.exp, "Log": np.log, "Sqrt": np.sqrt, "Square": np.square, "Floor": np.floor, "Ceil": np.ceil,
    "Round": np.rint, "Rint": np.rint, "Maximum": np.maximum, "Minimum": np.minimum, "Equal": np.equal,
    "NotEqual": np.not_equal, "Less": np.less, "LessEqual": np.less_equal, "Greater": np.greater,
    "GreaterEqual": np.greater_equal, "LogicalAnd": np.logical_and, "LogicalOr": np.logical_or,
    "LogicalNot": np.logical_not, "Select": np.where, "SelectV2": np.where, "ToBool": lambda a: a != 0,
}  # fmt: skip
# These ops only repeat or rearrange a value, so they do not change the range of a random value.
RESHAPING = op_types.RESHAPES | op_types.REPEATS


class Variate(NamedTuple):
    """One random number: its stream, and its index if the graph selects an element from a random vector."""

    stream: str
    element: int | None = None


class UnknownValueError(Exception):
    """Raised when a value depends on the input data, or on an op that is not simple arithmetic."""


class Arithmetic:
    """Evaluates tensors from constants, from the `known` tensors, and from the value of `draw` for each variate."""

    def __init__(
        self,
        program: Program,
        known: Mapping[Tensor, Array] | None = None,
        ranks: Mapping[str, int] | None = None,
        draw: Callable[[Variate], Array] | None = None,
    ) -> None:
        self.program, self.known, self.ranks, self.draw = program, known or {}, ranks or {}, draw
        self._cache: dict[tuple[Tensor, int | None], Array | None] = {}

    def given(self, draw: Callable[[Variate], Array]) -> "Arithmetic":
        """Return an evaluator that takes its random values from `draw`."""
        return Arithmetic(self.program, self.known, self.ranks, draw)

    def value(self, tensor: Tensor, element: int | None = None) -> Array | None:
        """Return the value of a tensor, or of one element of it, or None if it cannot be computed."""
        try:
            with np.errstate(all="ignore"):
                return self._value(tensor, element, 0)
        except UnknownValueError:
            return None

    def numbers(self, tensor: Tensor) -> list[Any] | None:
        value = self.value(tensor)
        return None if value is None else list(value.ravel().tolist())

    def number(self, tensor: Tensor) -> Any:
        numbers = self.numbers(tensor)
        return numbers[0] if numbers and len(numbers) == 1 else None

    def entries(self, tensor: Tensor) -> list[Any] | None:
        """Return the entries of a short vector such as a shape, with None for each entry that depends on data."""
        op = self.program[self.program.origin(tensor)]
        return [self.number(entry) for entry in op.inputs] if op.type == "Pack" else self.numbers(tensor)

    def variates(self, tensor: Tensor, element: int | None = None) -> list[Variate]:
        """Return the variates that a tensor is computed from, or an empty list if it also depends on data."""
        found: list[Variate] = []

        def record(variate: Variate) -> Array:
            found.append(variate)
            return np.ones(1, self.program.dtype(Tensor(variate.stream)))

        return list(dict.fromkeys(found)) if self.given(record).value(tensor, element) is not None else []

    def _value(self, tensor: Tensor, element: int | None, depth: int) -> Array:
        key = (self.program.origin(tensor), element)
        if key not in self._cache:
            self._cache[key] = None  # A cycle finds this None, so its value is unknown.
            try:
                if depth < _MAX_DEPTH:
                    self._cache[key] = np.asarray(self._compute(key[0], element, depth + 1))
            except (ValueError, TypeError, IndexError, TfExploreError):
                raise UnknownValueError from None
        if (value := self._cache[key]) is None:
            raise UnknownValueError
        return value

    def _compute(self, tensor: Tensor, element: int | None, depth: int) -> Any:
        op = self.program[tensor]
        if tensor in self.known or op.type == "Const":
            value = np.asarray(self.known[tensor] if tensor in self.known else op.attr("value"))
            if value.size > _MAX_CONSTANT_SIZE or value.dtype.kind not in "biuf":
                raise UnknownValueError
            return value if element is None else value.flat[element if value.size > 1 else 0]
        if op.stream and self.draw and len(op.dtypes) == 1:
            return self.draw(Variate(op.stream, element))
        if op.type in _FUNCTIONS:
            return _FUNCTIONS[op.type](*(self._value(source, element, depth) for source in op.inputs))
        if op.type == "Cast":
            return self._value(op.inputs[0], element, depth).astype(numpy_dtype(op.attr("DstT", "")))
        if op.type in RESHAPING or op.type == "PlaceholderWithDefault" or self._only_adds_axes(op):
            return self._value(op.inputs[0], element, depth)
        # These ops and Fill broadcast a random choice over the pixels.
        if op.type in ("OnesLike", "ZerosLike") and self.draw:
            return np.asarray(op.type == "OnesLike", numpy_dtype(op.attr("T", "float32")))
        if op.type == "Fill" and self.draw:
            return self._value(op.inputs[1], None, depth)
        if op.type == "Rank" and op.inputs[0].node in self.ranks:
            return np.int32(self.ranks[op.inputs[0].node])
        return self._compute_element(op, tensor.port, element, depth)

    def _only_adds_axes(self, op: Op) -> bool:
        """Return whether an op is a slice that only adds axes, as in x[:, None, None, None]."""
        if op.type != "StridedSlice" or op.attr("shrink_axis_mask") or not op.attr("new_axis_mask"):
            return False
        unsliced = op.attr("begin_mask", 0) & op.attr("end_mask", 0) | op.attr("ellipsis_mask", 0)
        return bool(unsliced | op.attr("new_axis_mask") == 2 ** len(self.numbers(op.inputs[1]) or ()) - 1)

    def _compute_element(self, op: Op, port: int, element: int | None, depth: int) -> Any:
        if op.type == "Pack" and element is not None:
            return self._value(op.inputs[element], None, depth)
        if op.type == "Pack":
            return np.stack([self._value(source, None, depth) for source in op.inputs])
        if op.type == "Unpack":
            return self._value(op.inputs[0], port, depth)
        if op.type == "StridedSlice" and op.attr("shrink_axis_mask"):
            *leading, last = self._value(op.inputs[1], None, depth).tolist()
            if not any(leading) and op.attr("shrink_axis_mask") == 2 ** (len(leading) + 1) - 1:
                return self._value(op.inputs[0], last, depth)
        raise UnknownValueError


def is_per_pixel(draw: Op, arithmetic: Arithmetic) -> bool:
    """Return whether a random op produces a value per pixel, as noise and dropout do, rather than a few values."""
    if len(draw.dtypes) > 1 or not draw.inputs or draw.distribution in (Distribution.CATEGORICAL, Distribution.SHUFFLE):
        return False
    shape = arithmetic.entries(draw.inputs[0])
    if shape is None:
        return arithmetic.program[arithmetic.program.origin(draw.inputs[0])].type == "Shape"
    return sum(size is None or size > 4 for size in shape) >= 2
