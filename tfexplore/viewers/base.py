"""The base class of the viewers. A viewer sends its state to the browser, runs actions, and shows errors."""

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
from tfexplore.utils.progress import is_in_notebook
from tfexplore.viewers.previews import Section, render

_STATIC = Path(__file__).with_name("static")
_STYLES = "".join(sheet.read_text(encoding="utf-8") for sheet in sorted(_STATIC.glob("*.css")))
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)

Method = TypeVar("Method", bound=Callable[..., None])


def action(method: Method) -> Method:
    """Mark a method as one that the browser may call."""
    method.is_action = True  # type: ignore[attr-defined]
    return method


def passive_action(method: Method) -> Method:
    """Mark a method as an action that changes nothing, so that the current error message stays visible."""
    method.is_passive = True  # type: ignore[attr-defined]
    return action(method)


@cache
def _script(name: str) -> str:
    """Return a JavaScript module bundled with the modules that it imports.

    anywidget loads a single source text, in which relative imports cannot be resolved.
    """
    sources: dict[str, str] = {}

    def add(module: str) -> None:
        source = (_STATIC / module).read_text(encoding="utf-8")
        for imported in _IMPORT.findall(source):
            add(imported)
        sources.setdefault(module, _IMPORT.sub("", source))

    add(name)
    return "\n".join(sources.values())


class Panel(anywidget.AnyWidget):  # type: ignore[misc]
    """The widget that static/NAME.js renders. Each piece of state is a trait, and is sent only when it changes."""

    def __init__(self, name: str, pieces: tuple[str, ...]) -> None:
        self._esm, self._css = _script(f"{name}.js"), _STYLES
        super().__init__()
        self.add_traits(**{piece: traitlets.Any().tag(sync=True) for piece in (*pieces, "problem")})


class Viewer(ipywidgets.VBox):  # type: ignore[misc]
    """A widget with a Panel, optional other widgets, and a static preview for when there is no kernel."""

    script: ClassVar[str]  # the name of the viewer's module in static/
    pieces: ClassVar[tuple[str, ...]]  # the names of the pieces of state
    heading: ClassVar[str] = ""  # the title of the viewer's section in a report

    def __init__(self, *others: ipywidgets.Widget) -> None:
        self.panel = Panel(self.script, self.pieces)
        self.on_select: Callable[[list[str], str | None], None] = lambda nodes, function: None
        self._upload = bytearray()
        self._format_argument: Callable[[Argument], str] = str
        self._error: TfExploreError | None = None
        self.panel.on_msg(self._receive)
        super().__init__([self.panel, *others])
        self._id = f"tfx-id-{self.model_id}"
        self._preview_outputs: list[Any] = []
        self._preview_html = ""
        self.add_class("tfx").add_class(f"tfx-{self.script}").add_class(self._id)

    def __repr__(self) -> str:
        return self.description()

    def close(self) -> None:
        """Close the viewer and its parts. ipywidgets keeps every open widget in memory, with all that it refers to."""
        if self.comm is None:  # The viewer is already closed, or was never opened.
            return
        for part in (*self.parts(), self.layout):
            part.close()
            if hasattr(part, "layout"):
                part.layout.close()
        super().close()

    def parts(self) -> list[ipywidgets.Widget]:
        """Return the widgets that this viewer created, and must close."""
        return list(self.children)

    def description(self) -> str:
        """Return a line of text for consoles. It must be the same on every run, because nbval compares it."""
        raise NotImplementedError

    def preview(self) -> str:
        """Return a static preview, as HTML without scripts."""
        raise NotImplementedError

    def sections(self) -> list[Section]:
        """Return the viewer's part of a report."""
        return [Section(self.heading, self.preview())]

    def _widget_bundle(self) -> dict[str, Any]:
        """Return the output that shows the widget. ipywidgets 7, which Colab has, has no method for this."""
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {"application/vnd.jupyter.widget-view+json": view, "text/plain": self.description()}

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return self._widget_bundle() | {"text/html": self.preview()}

    def _ipython_display_(self) -> None:
        """Display the widget, followed by a static preview that is visible only when the widget is not."""
        display(self._widget_bundle(), raw=True)
        self._preview_html = self._render_preview()
        self._preview_outputs.append(display({"text/html": self._preview_html}, raw=True, display_id=True))

    @contextmanager
    def displayed_temporarily(self) -> Iterator[None]:
        """Show the widget in a notebook while the block runs, before the cell has displayed it for good."""
        empty = {"text/plain": ""}  # nbval ignores updates, so the text must be the same before and after.
        output = display(self._widget_bundle() | empty, raw=True, display_id=True) if is_in_notebook() else None
        try:
            yield
        finally:
            if output:
                output.update(empty, raw=True)

    @passive_action
    def update_preview(self) -> None:
        """Update the static preview. The browser calls this when the user pauses."""
        if self._preview_outputs and (html := self._render_preview()) != self._preview_html:
            self._preview_html = html
            for output in self._preview_outputs:
                output.update({"text/html": html}, raw=True)

    def _render_preview(self) -> str:
        return render("static_preview", id=self._id, preview=self.preview())

    def follow(self, nodes: list[str], function: str | None) -> None:
        """Show the nodes that were selected in another viewer, if this viewer can."""

    def format_arguments_with(self, format_argument: Callable[[Argument], str]) -> None:
        """Set how error messages mention arguments. A magic uses this to show its flags instead."""
        self._format_argument = format_argument
        if self._error:
            self.publish(problem=self._error)

    def publish(self, **state: object) -> None:
        """Send pieces of state to the browser."""
        if "problem" in state:
            self._error = state["problem"] if isinstance(state["problem"], TfExploreError) else None
            if self._error:
                state["problem"] = self._error.format(self._format_argument)
        with self.panel.hold_sync():
            for piece, value in state.items():
                setattr(self.panel, piece, value)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Show any TfExploreError in the viewer, instead of raising it."""
        try:
            yield
        except TfExploreError as error:
            self.publish(problem=error)

    def offer_download(self, name: str, content: str | bytes, media_type: str) -> None:
        self.panel.send(
            {"download": name, "type": media_type}, [content.encode() if isinstance(content, str) else content]
        )

    @action
    def receive_chunk(self, start: int, content: bytes) -> None:
        """Store one chunk of an upload that is too large for a single message."""
        self._upload[start:] = content

    @action
    def finish_upload(self, action_name: str, name: str) -> None:
        """Call an action with the file that the stored chunks make up."""
        content, self._upload = bytes(self._upload), bytearray()
        self._run_action(action_name, name, content)

    def _run_action(self, name: str, *arguments: object) -> None:
        method: Any = getattr(self, name, None)
        if getattr(method, "is_action", False):
            if not hasattr(method, "is_passive"):
                self.publish(problem=None)
            method(*arguments)

    def _receive(self, _: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        try:
            with self.panel.hold_sync(), self.showing_errors():
                self._run_action(request["action"], *request["arguments"], *map(bytes, buffers))
        except Exception as error:
            self.publish(problem=f"Internal error in tfexplore: {error!r}. The log console has the traceback.")
            raise
        finally:
            self.panel.send({"done": request["action"]})
