"""Renders static HTML from the files in templates/. Jinja escapes every value."""

import base64
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

import jinja2
from markupsafe import Markup
from PIL import Image

_MIN_JPEG_SIZE = 96  # Smaller images are shown enlarged, where JPEG artefacts would be visible.

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tfexplore.viewers"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def _breakable(text: str) -> Markup:
    """Let a line break inside a long word, such as a node's name. Numbers and short words are never broken."""
    if re.search(r"\S{30}", text):
        return Markup('<span style="overflow-wrap: anywhere">{}</span>').format(text)
    return Markup.escape(text)


_TEMPLATES.filters["breakable"] = _breakable


class Section(NamedTuple):
    """A part of a report. Its HTML must come from our templates, which escape the user's text."""

    title: str
    html: str
    charts: Sequence[tuple[str, str]] = ()  # title and Plotly JSON
    details: str = ""  # the HTML below the charts


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def encoded(image: Image.Image) -> str:
    """Return an image as a data URI."""
    image_format = "png" if max(image.size) < _MIN_JPEG_SIZE else "jpeg"
    file = io.BytesIO()
    image.save(file, image_format, quality=85)
    return data_uri(file.getvalue(), f"image/{image_format}")
