"""The graph viewer's Inputs form, which takes shapes for shape inference and values for the probe."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.runtime.inputs.images import image_input
from tfexplore.utils.formatting import shape_text
from tfexplore.viewers.graph.state import InputForm, InputRow

_MAX_INPUTS = 200


def input_form(graph: Graph) -> InputForm:
    image, can_infer = image_input(graph), graph.packaging.format.uses_tensorflow_ops
    nodes = [graph[name] for name in graph.inputs[:_MAX_INPUTS] if graph[name].op in op_types.PLACEHOLDERS]
    rows = [
        InputRow(
            name=node.name,
            about=f"{node.dtype}, {shape_text(node.shape)}",
            takesSize=can_infer and (node.shape is None or None in node.shape),
            takesValue=image is not None and node.name != image.name,
        )
        for node in nodes
    ]
    return InputForm(inputs=rows, canInfer=can_infer)


def parse_shapes(texts: Mapping[str, str]) -> dict[str, list[int]]:
    """Parse the shapes that the user typed, such as "1, 224, 224, 3" or "1×224×224×3". Empty fields are skipped."""
    for name, text in texts.items():
        if not re.fullmatch(r"[\d\s,;xX×*()\[\]]*", text):
            raise TfExploreError(f"The shape {text!r} for {name} is not valid. Enter integers, such as 1, 224, 224, 3.")
    return {name: list(map(int, re.findall(r"\d+", text))) for name, text in texts.items() if text.strip()}


def parse_values(texts: Mapping[str, str]) -> dict[str, Any]:
    return {name: _value(name, text.strip()) for name, text in texts.items() if text.strip()}


def _value(name: str, text: str) -> Any:
    try:
        return np.array(ast.literal_eval(text.capitalize()))
    except (ValueError, SyntaxError):
        raise TfExploreError(f"The value {text!r} for {name} is not valid. Try 0.7, True or [0.6, 0.7].") from None
