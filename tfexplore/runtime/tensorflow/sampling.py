"""Samples the values of each random op. They depend only on the seed and the op's name."""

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

CROP_SAMPLER = "StatelessSampleDistortedBoundingBox"


class Streams:
    """The random number streams of one run."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = np.random.Generator(np.random.PCG64(0))

    def start(self, stream: str, repetition: int = 0) -> np.random.Generator:
        """Return the generator, set to the start of a stream. This is ten times as fast as creating a generator."""
        digest = hashlib.blake2b(f"{self.seed}/{repetition}/{stream}".encode(), digest_size=32).digest()
        state = {"state": int.from_bytes(digest[:16]), "inc": int.from_bytes(digest[16:]) | 1}
        self.random.bit_generator.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        return self.random


def sampler(op: Op) -> Sampler:
    dtype = numpy_dtype(op.dtypes[0] or "float32") or np.dtype("float32")
    distribution = op.distribution
    if op.type in op_types.CROP_SAMPLERS:
        search = kernel(op, CROP_SAMPLER)  # This is TensorFlow's own search, in its stateless form.
        return lambda random, inputs: [
            value.numpy() for value in search([*map(constant, [*crop_inputs(op, inputs), kernel_seed(random)])])
        ]
    is_stateful = not op.type.startswith("Stateless")
    appends_parameter_shape = is_stateful and distribution in (Distribution.GAMMA, Distribution.POISSON)

    def sample(random: np.random.Generator, inputs: Sequence[Array]) -> list[Array]:
        first = np.array([*inputs[0], *inputs[1].shape], int) if appends_parameter_shape else inputs[0]
        if op.type == "ParameterizedTruncatedNormal":  # Its parameters apply along the first axis, not the last.
            transposed = _sample(distribution, random, first[::-1], inputs[1:], dtype)
            return [np.asarray(transposed.T, dtype)]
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
            spacing = {"float16": 2**-11, "bfloat16": 2**-8}.get(dtype.name, 2**-24)  # Larger values would round to 1.
            return np.minimum(random.random(tuple(first), np.float32), np.float32(1 - spacing))
        case Distribution.UNIFORM_INT:
            return random.integers(rest[0], rest[1], tuple(first))
        case Distribution.UNIFORM_FULL_INT:
            low = random.integers(0, 2**31, tuple(first))  # Sampled separately, so that existing seeds keep these bits.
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
    """Return the inputs of a crop search. In the op's first version, min_object_covered was an attribute."""
    return [*inputs] if inputs[2:] else [*inputs, np.array(op.attr("min_object_covered", 0.1), np.float32)]


def kernel_seed(random: np.random.Generator) -> Array:
    return random.bit_generator.random_raw(2).view(np.int64)


@contextmanager
def seeding_python(random: np.random.Generator) -> Iterator[None]:
    """Seed the global generators of Python and NumPy for a callback, and restore their states afterwards."""
    states = python_random.getstate(), np.random.get_state()
    seed = int(random.integers(2**32))
    python_random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        python_random.setstate(states[0])
        np.random.set_state(states[1])
