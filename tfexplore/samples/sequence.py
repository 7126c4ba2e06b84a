"""A lazy sequence of Samples, which can be sent to other processes and read there."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, overload

from tfexplore.errors import TfExploreError
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import format_count

_INSPECTED_SAMPLES = 20
_MAX_PARTNERS = 3  # A mosaic combines four images.


class LazySample(NamedTuple):
    name: str | None
    load: Callable[[], Sample]  # This must be small and picklable, so that each worker can read its own samples.
    has_stored_name: bool = False  # True for a TFRecord, where `name` is only the position in the file.


class Samples(Sequence[Sample]):
    """A lazy sequence of Samples. Indexing a sample that has an invalid annotation raises a TfExploreError."""

    def __init__(self, entries: list[LazySample], remarks: Sequence[str] = ()) -> None:
        self.entries, self.remarks = entries, list(dict.fromkeys(remarks))

    @classmethod
    def of(cls, samples: Iterable[Sample], remarks: Sequence[str] = ()) -> "Samples":
        """Return a sequence of samples that are already in memory."""
        return cls([LazySample(sample.name, partial(_identity, sample)) for sample in samples], remarks)

    @cached_property
    def notes(self) -> list[str]:
        """Notes about skipped or ignored files, and about the first few samples."""
        notes = [note for sample in self._first_readable() for note in sample.notes]
        return list(dict.fromkeys([*self.remarks, *notes]))

    @property
    def are_model_inputs(self) -> bool:
        """Whether the samples are already preprocessed, as those of a Dataset are."""
        return any(sample.is_model_input for sample in islice(self._first_readable(), 1))

    @cached_property
    def class_names(self) -> dict[Any, str]:
        """The name of each label that the data set defines, as far as its first samples record them."""
        return {label: name for sample in self._first_readable() for label, name in sample.class_names.items()}

    @property
    def has_annotations(self) -> bool:
        """Whether any of the first samples has a label, a box or a mask."""
        parts = (part for sample in self._first_readable() for part in (sample.labels, sample.boxes, sample.masks))
        return any(part is not None for part in parts)

    def __repr__(self) -> str:
        return f"<Samples: {format_count(len(self), 'sample')}>"

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> "Samples": ...
    def __getitem__(self, index: int | slice) -> "Sample | Samples":
        if isinstance(index, slice):
            return Samples(self.entries[index], self.remarks)
        try:
            return self.entries[index].load()
        except TfExploreError as error:
            raise TfExploreError(f"{self.name(index)}: ", *error.args) from None

    def shuffled(self) -> "Samples":
        """Return the samples in a fixed random order, so that the first few represent all the classes."""
        return Samples(random.Random(0).sample(self.entries, len(self)), self.remarks)

    def partners_of(self, index: int) -> "Samples":
        """Return the next few samples, which a pipeline that mixes images combines with the sample at `index`."""
        count = min(_MAX_PARTNERS, len(self) - 1)
        return Samples([self.entries[(index + 1 + offset) % len(self)] for offset in range(count)])

    def name(self, index: int) -> str:
        """Return a name for a sample without reading the sample."""
        return self.entries[index].name or f"sample {index}"

    def title(self, index: int) -> str:
        """Return the name to show for a sample. This reads the sample if its name is stored inside it."""
        with suppress(TfExploreError):
            if self.entries[index].has_stored_name and (name := self[index].name):
                return name
        return self.name(index)

    def check_that_some_load(self) -> None:
        """Raise an error if none of the first samples can be read. A few bad samples are allowed."""
        if not any(self._first_readable()):
            self[0]  # This raises the first sample's error.

    def _first_readable(self) -> Iterator[Sample]:
        """Yield those of the first few samples that can be read."""
        for entry in self.entries[:_INSPECTED_SAMPLES]:
            with suppress(TfExploreError):
                yield entry.load()

    def readable(self) -> Iterator[Sample]:
        """Yield each sample with its image loaded, and skip those that cannot be read."""
        for entry in self.entries:
            with suppress(TfExploreError):
                yield entry.load().loaded()


def _identity(sample: Sample) -> Sample:
    """Return the sample. Unlike a lambda, this function can be pickled."""
    return sample


def load_partners(partners: Samples) -> list[Sample]:
    """Load the partner samples. An unreadable one is skipped, since its error is reported when it is run itself."""
    loaded = []
    for index in range(len(partners)):
        with suppress(TfExploreError):
            loaded.append(partners[index].loaded())
    return loaded
