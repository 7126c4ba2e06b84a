"""Gives each random op values that follow from a seed and the op's name alone."""

import hashlib
import random as python_random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tfexplore.graph import op_types
from tfexplore.graph.op_types import Distribution
from tfexplore.graph.tensors import Array, numpy_dtype
from tfexplore.program.program import Op
from tfexplore.runtime.tensorflow.kernels import Value, constant, kernel

Sampler: TypeAlias = Callable[[np.random.Generator, Sequence[Array]], list[Array]]

CROP_SEARCH = "StatelessSampleDistortedBoundingBox"


class Streams:
    """One run's random numbers."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = np.random.Generator(np.random.PCG64(0))

    def start(self, stream: str, firing: int = 0) -> np.random.Generator:
        """The generator, moved to the start of a stream. Making a new one for each costs ten times as much."""
        digest = hashlib.blake2b(f"{self.seed}/{firing}/{stream}".encode(), digest_size=32).digest()
        state = {"state": int.from_bytes(digest[:16]), "inc": int.from_bytes(digest[16:]) | 1}
        self.random.bit_generator.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        return self.random


def sampler(op: Op) -> Sampler:
    dtype = numpy_dtype(op.dtypes[0] or "float32") or np.dtype("float32")
    distribution = op.distribution
    if op.type in op_types.CROP_SEARCHES:
        search = kernel(op, CROP_SEARCH)  # TensorFlow's own search, in its stateless form
        return lambda random, inputs: [
            value.numpy() for value in search([*map(constant, [*crop_inputs(op, inputs), kernel_seed(random)])])
        ]
    draws_for_each_parameter = distribution in (Distribution.GAMMA, Distribution.POISSON) and not op.type.startswith(
        "Stateless"
    )

    def sample(random: np.random.Generator, inputs: Sequence[Array]) -> list[Array]:
        first = np.array([*inputs[0], *inputs[1].shape], int) if draws_for_each_parameter else inputs[0]
        if op.type == "ParameterizedTruncatedNormal":  # its parameters go with the first axis, not the last
            turned = _sample(distribution, random, first[::-1], inputs[1:], dtype)
            return [np.asarray(turned.T, dtype)]
        return [np.asarray(_sample(distribution, random, first, inputs[1:], dtype), dtype)]

    return sample


def _sample(
    distribution: Distribution | None,
    random: np.random.Generator,
    first: Array,
    rest: Sequence[Array],
    dtype: np.dtype[Any],
) -> Array:
    match distribution:
        case Distribution.UNIFORM:
            spacing = {"float16": 2**-11, "bfloat16": 2**-8}.get(dtype.name, 2**-24)  # or these would round up to 1
            return np.minimum(random.random(tuple(first), np.float32), np.float32(1 - spacing))
        case Distribution.UNIFORM_INT:
            return random.integers(rest[0], rest[1], tuple(first))
        case Distribution.UNIFORM_FULL_INT:
            low = random.integers(0, 2**31, tuple(first))  # on their own, so that a seed keeps its low bits
            high = random.integers(0, 2 ** (8 * dtype.itemsize - 31), tuple(first))
            return np.asarray(high.astype(np.uint64) << np.uint64(31) | low.astype(np.uint64)).astype(dtype)
        case Distribution.NORMAL:
            return random.standard_normal(tuple(first))
        case Distribution.SHUFFLE:
            return random.permutation(first)
        case Distribution.GAMMA:
            return random.gamma(rest[0], size=tuple(first))
        case Distribution.POISSON:
            return random.poisson(rest[0], tuple(first))
        case Distribution.TRUNCATED_NORMAL:
            return np.asarray(tf.random.stateless_truncated_normal(first, kernel_seed(random)))
        case Distribution.PARAMETERIZED_TRUNCATED_NORMAL:
            return np.asarray(tf.random.stateless_parameterized_truncated_normal(first, kernel_seed(random), *rest))
        case Distribution.CATEGORICAL:
            return np.asarray(tf.random.stateless_categorical(first, rest[0], kernel_seed(random)))
    raise ValueError(f"tfexplore cannot seed the distribution {distribution}")


def crop_inputs(op: Op, inputs: Sequence[Value]) -> list[Value]:
    """min_object_covered was an attribute before it became an input."""
    return [*inputs] if inputs[2:] else [*inputs, np.array(op.attr("min_object_covered", 0.1), np.float32)]


def kernel_seed(random: np.random.Generator) -> Array:
    return random.bit_generator.random_raw(2).view(np.int64)


@contextmanager
def seeding_python(random: np.random.Generator) -> Iterator[None]:
    """Seeds Python's and NumPy's global generators for a callback, and then puts the user's own states back."""
    states = python_random.getstate(), np.random.get_state()
    seed = int(random.integers(2**32))
    python_random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        python_random.setstate(states[0])
        np.random.set_state(states[1])
