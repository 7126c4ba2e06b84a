"""The Backend of a graph whose middle runs in LiteRT, and whose two ends stay in TensorFlow."""

import timeit
from typing import Any, NamedTuple

from tfexplore.graph.tensors import Array
from tfexplore.runtime.backend import Backend, Feeds, NoProfilerError, TimedRuns


class Cut(NamedTuple):
    """The tensors at which a part leaves and joins its graph."""

    inputs: list[str]
    outputs: list[str]
    bypassing: list[str]  # made before the part, and read after it


class SplitBackend:
    """Lives in the worker. `ends` has the part's tensors under their names in the `middle`."""

    def __init__(self, whole: Backend, middle: Backend, cut: Cut, ends: Cut) -> None:
        self.whole, self.middle, self.cut, self.ends = whole, middle, cut, ends

    def run(self, fetches: list[str], feeds: Feeds) -> list[Array | None]:
        wanted = list(dict.fromkeys(name for name in (*self.cut.inputs, *self.cut.bypassing) if name not in feeds))
        known: dict[str, Any] = feeds | dict(zip(wanted, self.whole.run(wanted, feeds) if wanted else [], strict=True))
        entering = {own: known[name] for own, name in zip(self.ends.inputs, self.cut.inputs, strict=True)}
        known |= zip(self.cut.outputs, self.middle.run(self.ends.outputs, entering), strict=True)
        return self.whole.run(fetches, known)

    def time(self, fetches: list[str], feeds: Feeds, runs: int, traced: bool) -> TimedRuns:
        if traced:
            raise NoProfilerError("the model runs in two runtimes")
        seconds = timeit.repeat(lambda: self.run(fetches, feeds), number=1, repeat=runs)
        return TimedRuns([1000 * each for each in seconds], [], {})

    def close(self) -> None:
        """Its two backends have owners of their own."""
