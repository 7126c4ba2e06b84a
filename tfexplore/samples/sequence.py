"""A sequence of Samples that are read when they are asked for, wherever that is."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, overload

from tfexplore.errors import TfExploreError
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import counted

_FIRST_FEW = 20
_PARTNERS = 3  # enough for a mosaic


class LazySample(NamedTuple):
    name: str | None
    load: Callable[[], Sample]  # small and picklable, so that a worker can read its own share
    is_named_inside: bool = False  # as a record is, whose `name` only says where it lies


class Samples(Sequence[Sample]):
    """A sample whose annotation is faulty raises a TfExploreError when it is indexed."""

    def __init__(self, entries: list[LazySample], remarks: Sequence[str] = ()) -> None:
        self.entries, self.remarks = entries, list(dict.fromkeys(remarks))

    @cached_property
    def notes(self) -> list[str]:
        """What was skipped or ignored, and the caveats on the first few samples."""
        notes = list(self.remarks)
        for index in range(min(len(self), _FIRST_FEW)):
            with suppress(TfExploreError):
                notes += self[index].notes
        return list(dict.fromkeys(notes))

    def __repr__(self) -> str:
        return f"<Samples: {counted(len(self), 'sample')}>"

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
            raise TfExploreError(f"{self.name(index)}: {error}") from None

    def partners_of(self, index: int) -> "Samples":
        """The next few, which a pipeline that mixes images takes with this one."""
        count = min(_PARTNERS, len(self) - 1)
        return Samples([self.entries[(index + 1 + offset) % len(self)] for offset in range(count)])

    def name(self, index: int) -> str:
        return self.entries[index].name or f"sample {index}"

    def title(self, index: int) -> str:
        """The sample's own name, even if it must be read for that."""
        with suppress(TfExploreError):
            if self.entries[index].is_named_inside and (name := self[index].name):
                return name
        return self.name(index)

    def check_that_some_load(self) -> None:
        """One bad sample should not keep a data set from loading; a fault in all of them should."""
        errors = []
        for index in range(min(len(self), _FIRST_FEW)):
            try:
                self[index]
                return
            except TfExploreError as error:
                errors.append(error)
        raise errors[0]


def loaded_partners(partners: Samples, load: Callable[[Sample], Sample] = Sample.loaded) -> list[Sample]:
    """One that cannot be read is left out: it fails in its own turn."""
    loaded = []
    for index in range(len(partners)):
        with suppress(TfExploreError):
            loaded.append(load(partners[index]))
    return loaded
