"""The start page: open files without writing code."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any, TypedDict

import ipywidgets

from tfexplore.bundled import examples
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.viewers.base import Viewer, action

_EXAMPLES = {
    "A detector with its timings": ("detector", "detector_log"),
    "A detector's augmentation": ("detector_input", "astronaut"),
    "An ImageNet tf.data pipeline": ("imagenet_input", "cat"),
    "Before and after folding batch norm": ("detector_log", "detector_folded_log"),
    "A small training graph": ("regression",),
}
_ENTRIES_A_PAGE = 500
_NEVER_OPENED = re.compile(r"^\.|\.(ipynb|py)$|^__pycache__$")


class Listing(TypedDict):
    folder: str
    entries: list[tuple[bool, str]]  # whether it is a file, and its name
    page: int
    size: int
    count: int


class StartPage(Viewer):
    """`viewer` is what was last opened."""

    script = "start"
    pieces = ("listing", "chosen", "examples")

    def __init__(self, open_together: Callable[..., Viewer]) -> None:
        self._holder = ipywidgets.VBox()
        super().__init__(self._holder)
        self._open_together = open_together
        self._chosen: dict[str, Path | Source] = {}
        self.viewer: Viewer | None = None
        self.folder = Path.cwd()
        self.publish(examples=list(_EXAMPLES), chosen=[])
        self.browse(".")

    def parts(self) -> list[ipywidgets.Widget]:
        return [*super().parts(), *self._holder.children]

    def description(self) -> str:
        return "Start page: choose, upload or try an example"

    def preview(self) -> str:
        if self.viewer:
            return self.viewer.preview()
        return "<p>The start page: choose files, upload your own, or try an example.</p>"

    @action
    def browse(self, name: str, page: int = 0) -> None:
        folder = (self.folder / name).resolve()
        try:
            entries = sorted(
                (path.is_file(), path.name) for path in folder.iterdir() if not _NEVER_OPENED.search(path.name)
            )
        except OSError as error:
            raise TfExploreError(f"Cannot list {folder}: {error.strerror}. Choose another folder.") from None
        self.folder = folder
        size = _ENTRIES_A_PAGE
        shown = entries[page * size : (page + 1) * size]
        self.publish(
            listing=Listing(folder=folder.name or str(folder), entries=shown, page=page, size=size, count=len(entries))
        )

    @action
    def choose(self, name: str) -> None:
        path = (self.folder / name).resolve()
        self._add(path.name, path)

    @action
    def upload(self, name: str, content: bytes) -> None:
        self._add(name, Source(name, content))

    @action
    def forget(self, name: str) -> None:
        self._chosen.pop(name, None)
        self.publish(chosen=list(self._chosen))

    @action
    def open_chosen(self) -> None:
        self._show(*self._chosen.values())

    @action
    def open_example(self, title: str) -> None:
        self._show(*(examples[name] for name in _EXAMPLES[title]))

    def _add(self, name: str, file: Path | Source) -> None:
        names = chain([name], (f"{name} ({number})" for number in count(2)))
        name = next(each for each in names if self._chosen.get(each, file) == file)
        self._chosen[name] = replace(file, name=name) if isinstance(file, Source) else file
        self.publish(chosen=list(self._chosen))

    def _show(self, *files: Any) -> None:
        before, self.viewer = self.viewer, self._open_together(*files)
        self._holder.children = [self.viewer]
        if before:
            before.close()
