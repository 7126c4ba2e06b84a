"""The inputs of one run, and the tensors from which its annotations can be read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfexplore.augment.model import Plan, Port
from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.samples.sample import Sample

RESULT = ""  # Used in place of a step id, for the output of the pipeline.


class Source(NamedTuple):
    """The tensors that may hold an annotation after one step. The first one that has a value is read."""

    candidates: tuple[Tensor, ...]
    format: Any = None  # how the values are written, for types that have several formats
    is_trusted: bool = True  # False if the values may be misread


class Tracking(NamedTuple):
    """How to follow one annotation through a run, according to the experiments with the test patch."""

    # The keys are step ids and RESULT. A step that is not listed leaves the annotation unchanged.
    sources: Mapping[str, Source] = MappingProxyType({})
    format: Any = None  # the format in which the graph takes the annotation
    notes: tuple[str, ...] = ()


Trackings: TypeAlias = dict[str, Tracking]  # by the name of the annotation


@dataclass
class Feed:
    """A loaded sample, converted to the values of a pipeline's inputs."""

    plan: Plan
    sample: Sample
    image: Array  # height × width × channels, as the graph receives it
    white: float
    notes: list[str]
    trackings: Trackings
    batch: int
    tensors: dict[Tensor, Array] = field(default_factory=dict)
    fitted: dict[str, Array] = field(default_factory=dict)  # annotations that were adapted to the input, by name
    row_counts: dict[str, int] = field(default_factory=dict)  # the rows that were fed for one image, by name
    object_count: int = 0
    padded_count: int = 0  # the number of objects after padding
    feeds_labels: bool = False
    batch_partners: list[dict[str, Array | None]] = field(default_factory=list)  # other samples' inputs to each batch()
    encodings: dict[tuple[str, PixelEncoding], PixelEncoding] = field(default_factory=dict)  # a cache for the readout

    @cached_property
    def encoding(self) -> PixelEncoding:
        return PixelEncoding(white=np.full(1, self.white))

    def tracking(self, name: str) -> Tracking:
        return self.trackings.get(name, Tracking())

    def add_rows(self, port: Port, rows: Array) -> int:
        """Feed one row per object (padded, batched or ragged, as the graph expects), and return the padded count."""
        shape, rank = port.shape or (), rows.ndim
        if len(shape) >= rank and (count := shape[-rank]) is not None:
            if count < len(rows):
                raise TfExploreError(
                    f"The graph takes at most {count} boxes, but the sample has {len(rows)}. Pass fewer boxes."
                )
            # Python libraries reject a box that has no area, so for them the last row is repeated.
            padding = rows[-1] if self.plan.runs_python and len(rows) else np.zeros(rows.shape[1:])
            rows = np.concatenate([rows, np.broadcast_to(padding, (count - len(rows), *rows.shape[1:]))])
        dense = rows.astype(port.dtype) if port.dtype != "string" else np.full(rows.shape, b"", object)
        if len(shape) > rank:
            dense = np.stack([dense] * (shape[0] or self.batch))
        elif not shape and "N" in self.plan.image.layout and port.is_ragged:
            dense = np.stack([dense] * self.batch)
        for axis in range(min(port.ragged_rank, dense.ndim - 1)):
            row_splits = np.arange(math.prod(dense.shape[: axis + 1]) + 1) * dense.shape[axis + 1]
            self.tensors[Tensor(port.entry.node, axis)] = row_splits
        self.tensors[port.entry] = (
            dense.reshape(-1, *dense.shape[port.ragged_rank + 1 :]) if port.ragged_rank else dense
        )
        return len(rows)
