"""The image menu, which shows a large data set one page at a time and also lists uploaded images."""

from functools import cache
from typing import TypedDict

from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples

_IMAGES_PER_PAGE = 200


class SampleMenu(TypedDict):
    choices: list[tuple[int, str]]
    chosen: int | None


class SampleChoices:
    """The samples of a data set, followed by any samples that the user has added."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self._added: list[Sample] = []
        self._title = cache(samples.title)  # A title may have to be read from the file.

    def __getitem__(self, index: int) -> Sample:
        return self.samples[index] if index < len(self.samples) else self._added[index - len(self.samples)]

    def add(self, sample: Sample) -> int:
        if sample not in self._added:
            self._added.append(sample)
        return len(self.samples) + self._added.index(sample)

    def menu(self, chosen: int | None) -> SampleMenu:
        """Return the page that contains the chosen sample, with entries that lead to the previous and next pages."""
        count = len(self.samples)
        start = chosen - chosen % _IMAGES_PER_PAGE if chosen and chosen < count else 0
        end = min(count, start + _IMAGES_PER_PAGE)
        choices = [(index, self._title(index)) for index in range(start, end)]
        if start:
            choices.insert(0, (start - 1, f"‹ {start:,} earlier images"))
        if end < count:
            choices.append((end, f"{count - end:,} more images ›"))
        choices += [(index, sample.name or f"image {index + 1}") for index, sample in enumerate(self._added, count)]
        return SampleMenu(choices=choices, chosen=chosen)
