"""Renders static HTML from the files in templates/. Jinja escapes every value."""

import base64
import io

import jinja2
from PIL import Image

from tfexplore.utils import formatting

_MIN_JPEG_SIZE = 96  # Smaller images are shown enlarged, where JPEG artefacts would be visible.

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tfexplore.viewers"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {"ms": formatting.milliseconds, "percent": formatting.percent}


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
