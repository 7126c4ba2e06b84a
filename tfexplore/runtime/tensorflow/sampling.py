"""Gives each random op values that follow from a seed and the op's name alone. Belongs in the worker."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from tfexplore.graph.ops import searches_crop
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


def distribution(kind: str) -> str:
    """An op's name without the parts that only say how it is seeded."""
    name = kind.removeprefix("Stateless").removeprefix("Random").removeprefix("Standard")
    return name[:-2] if name[-2:-1] == "V" else name


def sampler(op: Op) -> Sampler:
    dtype = numpy_dtype(op.dtypes[0] or "float32")
    name = distribution(op.kind)
    if searches_crop(op.kind):
        search = kernel(op, CROP_SEARCH)  # TensorFlow's own search, in its stateless form
        return lambda random, inputs: [
            value.numpy() for value in search([*map(constant, [*crop_inputs(op, inputs), kernel_seed(random)])])
        ]
    draws_for_each_parameter = name in ("Gamma", "Poisson") and not op.kind.startswith("Stateless")

    def sample(random: np.random.Generator, inputs: Sequence[Array]) -> list[Array]:
        first = np.array([*inputs[0], *inputs[1].shape], int) if draws_for_each_parameter else inputs[0]
        return [np.asarray(_sample(name, random, first, inputs[1:]), dtype)]

    return sample


def _sample(name: str, random: np.random.Generator, first: Array, rest: Sequence[Array]) -> Array:
    match name:
        case "Uniform":
            return random.random(tuple(first), np.float32)
        case "UniformInt":
            return random.integers(rest[0], rest[1], tuple(first))
        case "UniformFullInt":
            return random.integers(0, 2**31, tuple(first))
        case "Normal":
            return random.standard_normal(tuple(first))
        case "Shuffle":
            return random.permutation(first)
        case "Gamma":
            return random.gamma(rest[0], size=tuple(first))
        case "Poisson":
            return random.poisson(rest[0], tuple(first))
        case "TruncatedNormal":
            return np.asarray(tf.random.stateless_truncated_normal(first, kernel_seed(random)))
        case "Multinomial":
            return np.asarray(tf.random.stateless_categorical(first, rest[0], kernel_seed(random)))
    raise ValueError(f"tfexplore cannot seed the distribution {name}")


def crop_inputs(op: Op, inputs: Sequence[Value]) -> list[Value]:
    """min_object_covered was an attribute before it became an input."""
    return [*inputs] if inputs[2:] else [*inputs, np.array(op.attr("min_object_covered", 0.1), np.float32)]


def kernel_seed(random: np.random.Generator) -> Array:
    return random.bit_generator.random_raw(2).view(np.int64)
