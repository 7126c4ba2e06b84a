"""The start page, which opens files without any code."""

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
from tfexplore.viewers.previews import Section

_EXAMPLES = {
    "A trained classifier on labelled images": ("shape_classifier", "shapes"),
    "A detector with its timings": ("detector", "detector_log"),
    "A detector's augmentation": ("detector_input", "astronaut"),
    "An ImageNet tf.data pipeline": ("imagenet_input", "cat"),
    "Before and after folding batch norm": ("detector_log", "detector_folded_log"),
    "A small training graph": ("regression",),
}
_ENTRIES_PER_PAGE = 500
_HIDDEN_NAMES = re.compile(r"^\.|\.(ipynb|py)$|^__pycache__$")


class Listing(TypedDict):
    folder: str
    entries: list[tuple[bool, str]]  # whether it is a file, and its name
    page: int
    size: int
    count: int


class StartPage(Viewer):
    """A file chooser with uploads and examples. `viewer` is the viewer that was opened last."""

    script = "start"
    pieces = ("listing", "chosen", "examples")

    def __init__(self, view: Callable[..., Viewer]) -> None:
        self._container = ipywidgets.VBox()
        super().__init__(self._container)
        self._view = view
        self._chosen: dict[str, Path | Source] = {}
        self.viewer: Viewer | None = None
        self.folder = Path.cwd()
        self.publish(examples=list(_EXAMPLES), chosen=[])
        self.browse(".")

    def parts(self) -> list[ipywidgets.Widget]:
        return [*super().parts(), *self._container.children]

    def description(self) -> str:
        return "Start page: choose files, upload files or try an example"

    def preview(self) -> str:
        if self.viewer:
            return self.viewer.preview()
        return "<p>The start page: choose files, upload your own, or try an example.</p>"

    def sections(self) -> list[Section]:
        return self.viewer.sections() if self.viewer else []

    @action
    def browse(self, name: str, page: int = 0) -> None:
        folder = (self.folder / name).resolve()
        try:
            visible = [path for path in folder.iterdir() if not _HIDDEN_NAMES.search(path.name)]
            entries = sorted((path.is_file(), path.name) for path in visible)
        except OSError as error:
            raise TfExploreError(f"Cannot list {folder}: {error.strerror}. Choose another folder.") from None
        self.folder = folder
        size = _ENTRIES_PER_PAGE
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
    def remove(self, name: str) -> None:
        self._chosen.pop(name, None)
        self.publish(chosen=list(self._chosen))

    @action
    def open_chosen(self) -> None:
        self._show(*self._chosen.values())

    @action
    def open_example(self, title: str) -> None:
        self._show(*(examples[name] for name in _EXAMPLES[title]))

    def _add(self, name: str, file: Path | Source) -> None:
        """Add a file to the chosen files. If another file has the same name, a number is appended to the name."""
        names = chain([name], (f"{name} ({number})" for number in count(2)))
        name = next(each for each in names if self._chosen.get(each, file) == file)
        self._chosen[name] = replace(file, name=name) if isinstance(file, Source) else file
        self.publish(chosen=list(self._chosen))

    def _show(self, *files: Any) -> None:
        previous, self.viewer = self.viewer, self._view(*files)
        self._container.children = [self.viewer]
        if previous:
            previous.close()
