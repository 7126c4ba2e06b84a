"""What all viewers share: state goes to the browser, actions come back, and errors become messages."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from tfexplore.errors import Argument, TfExploreError
from tfexplore.viewers.previews import render

_STATIC = Path(__file__).with_name("static")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)

Method = TypeVar("Method", bound=Callable[..., None])


def action(method: Method) -> Method:
    """Marks a method that the browser may call."""
    method.is_action = True  # type: ignore[attr-defined]
    return method


def passive_action(method: Method) -> Method:
    """An action that only looks, and so leaves any error message where it is."""
    method.is_passive = True  # type: ignore[attr-defined]
    return action(method)


@cache
def _script(name: str) -> str:
    """A module after those that it imports. anywidget loads one text, in which relative imports cannot resolve."""
    sources: dict[str, str] = {}

    def add(module: str) -> None:
        source = (_STATIC / module).read_text(encoding="utf-8")
        for imported in _IMPORT.findall(source):
            add(imported)
        sources.setdefault(module, _IMPORT.sub("", source))

    add(name)
    return "\n".join(sources.values())


@cache
def _styles() -> str:
    return "".join(sheet.read_text(encoding="utf-8") for sheet in sorted(_STATIC.glob("*.css")))


class Panel(anywidget.AnyWidget):  # type: ignore[misc]
    """The part of a viewer that static/NAME.js draws. Each piece of state is a trait, sent only when it changes."""

    def __init__(self, name: str, pieces: tuple[str, ...]) -> None:
        self._esm, self._css = _script(f"{name}.js"), _styles()
        super().__init__()
        self.add_traits(**{piece: traitlets.Any().tag(sync=True) for piece in (*pieces, "problem")})


class Viewer(ipywidgets.VBox):  # type: ignore[misc]
    script: ClassVar[str]
    pieces: ClassVar[tuple[str, ...]]
    heading: ClassVar[str] = ""  # in a report

    def __init__(self, *others: ipywidgets.Widget) -> None:
        self.panel = Panel(self.script, self.pieces)
        self.on_select: Callable[[list[str], str | None], None] = lambda nodes, function: None
        self._upload = bytearray()
        self._format_argument: Callable[[Argument], str] = str
        self._error: TfExploreError | None = None
        self.panel.on_msg(self._receive)
        super().__init__([self.panel, *others])
        self._id = f"tfx-id-{self.model_id}"
        self._stills: list[Any] = []  # the outputs that keep its last picture
        self._kept = ""
        self.add_class("tfx").add_class(f"tfx-{self.script}").add_class(self._id)

    def __repr__(self) -> str:
        return self.description()

    def close(self) -> None:
        """Its parts too. ipywidgets holds on to every widget that is open, and so to all that it refers to."""
        if self.comm is None:  # closed already, or never opened
            return
        for part in (*self.parts(), self.layout):
            part.close()
            if hasattr(part, "layout"):
                part.layout.close()
        super().close()

    def parts(self) -> list[ipywidgets.Widget]:
        """The widgets that this one has made."""
        return list(self.children)

    def description(self) -> str:
        """Stable text, for consoles and for nbval."""
        raise NotImplementedError

    def preview(self) -> str:
        """HTML without scripts, for where there is no kernel."""
        raise NotImplementedError

    def figures(self) -> dict[str, Callable[[], Any]]:
        """The charts for a report, by title."""
        return {}

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle: dict[str, Any] = super()._repr_mimebundle_(**options)
        return bundle | {"text/plain": self.description(), "text/html": self.preview()}

    def _ipython_display_(self) -> None:
        """The widget, and below it a still picture that shows only where the widget cannot."""
        display(super()._repr_mimebundle_() | {"text/plain": self.description()}, raw=True)
        self._kept = render("still", id=self._id, preview=self.preview())
        self._stills.append(display({"text/html": self._kept}, raw=True, display_id=True))

    @passive_action
    def keep_picture(self) -> None:
        """Bring the still picture up to date. The browser asks for this when the user pauses."""
        if self._stills and (still := render("still", id=self._id, preview=self.preview())) != self._kept:
            self._kept = still
            for output in self._stills:
                output.update({"text/html": still}, raw=True)

    def follow(self, nodes: list[str], function: str | None) -> None:
        """Show what another viewer has selected, as far as this one can."""

    def format_arguments_with(self, format_argument: Callable[[Argument], str]) -> None:
        """Set how error messages mention arguments. A magic uses this to show its flags instead."""
        self._format_argument = format_argument
        if self._error:
            self.publish(problem=self._error)

    def publish(self, **state: object) -> None:
        if "problem" in state:
            self._error = state["problem"] if isinstance(state["problem"], TfExploreError) else None
            if self._error:
                state["problem"] = self._error.format(self._format_argument)
        with self.panel.hold_sync():
            for piece, value in state.items():
                setattr(self.panel, piece, value)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Shows a TfExploreError in the viewer, instead of raising it."""
        try:
            yield
        except TfExploreError as error:
            self.publish(problem=error)

    def offer_download(self, name: str, content: str, media_type: str) -> None:
        self.panel.send({"download": name, "type": media_type}, [content.encode()])

    @action
    def receive_part(self, start: int, content: bytes) -> None:
        """One part of an upload that is too large for a single message."""
        self._upload[start:] = content

    @action
    def finish_parts(self, wanted: str, name: str) -> None:
        content, self._upload = bytes(self._upload), bytearray()
        self._act(wanted, name, content)

    def _act(self, name: str, *arguments: object) -> None:
        method: Any = getattr(self, name, None)
        if getattr(method, "is_action", False):
            if not hasattr(method, "is_passive"):
                self.publish(problem=None)
            method(*arguments)

    def _receive(self, _: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        try:
            with self.panel.hold_sync(), self.reporting():
                self._act(request["action"], *request["arguments"], *map(bytes, buffers))
        except Exception as error:
            self.publish(problem=f"tfexplore failed, which is a bug: {error!r}. The log console has the traceback.")
            raise
        finally:
            self.panel.send({"done": request["action"]})
