"""Gives each random op values that follow from a seed and the op's name alone. Belongs in the worker."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from tfexplore.graph.tensors import Array, numpy_dtype
from tfexplore.runtime.kernels import Value, constant, kernel
from tfexplore.runtime.program import Op

Sampler: TypeAlias = Callable[[np.random.Generator, Sequence[Value]], list[Array]]


def generator(seed: int, stream: str, firing: int) -> np.random.Generator:
    digest = hashlib.blake2b(f"{seed}/{firing}/{stream}".encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))


def distribution(kind: str) -> str:
    """An op's name without the parts that only say how it is seeded."""
    name = kind.removeprefix("Stateless").removeprefix("Random").removeprefix("Standard")
    return name[:-2] if name[-2:-1] == "V" else name


def sampler(op: Op) -> Sampler:
    dtype = numpy_dtype(op.dtypes[0] or "float32")
    name = distribution(op.kind)
    if name == "SampleDistortedBoundingBox":
        return _crop_sampler(op)

    def sample(random: np.random.Generator, inputs: Sequence[Value]) -> list[Array]:
        first, *rest = (value.numpy() for value in inputs)
        return [np.asarray(_sample(name, random, first, rest), dtype)]

    return sample


def _sample(name: str, random: np.random.Generator, first: Array, rest: list[Array]) -> Array:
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
            return random.gamma(rest[0], size=(*first, *rest[0].shape))
        case "Poisson":
            return random.poisson(rest[0], size=(*first, *rest[0].shape))
        case "TruncatedNormal":
            return np.asarray(tf.random.stateless_truncated_normal(first, _seed(random)))
        case "Multinomial":
            return np.asarray(tf.random.stateless_categorical(first, rest[0], _seed(random)))
    raise ValueError(f"tfexplore cannot seed the distribution {name}")


def _crop_sampler(op: Op) -> Sampler:
    """TensorFlow's own search for a crop, in its stateless form."""
    search = kernel(op, "StatelessSampleDistortedBoundingBox")
    covered = tf.constant(op.attr("min_object_covered", 0.1), "float32")  # an input from V2 on

    def sample(random: np.random.Generator, inputs: Sequence[Value]) -> list[Array]:
        return [value.numpy() for value in search([*[*inputs, covered][:3], _seed(random)])]

    return sample


def _seed(random: np.random.Generator) -> Value:
    return constant(random.integers(0, 2**63, 2))
