"""Static HTML, from the templates beside this file. Jinja escapes every value."""

import base64
import io
from functools import cache

import jinja2
from PIL import Image

from tfexplore.utils import formatting as wording

_PIXELATED_BELOW = 96


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("tfexplore.viewers")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"ms": wording.milliseconds, "percent": wording.percent}
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html").render(values)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def encoded(picture: Image.Image) -> str:
    image_format = "png" if max(picture.size) < _PIXELATED_BELOW else "jpeg"
    file = io.BytesIO()
    picture.save(file, image_format, quality=85)
    return data_uri(file.getvalue(), f"image/{image_format}")
