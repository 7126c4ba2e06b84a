"""Wraps training or serving as a function from images to the inputs of the model's first layer."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tfexplore.augment.loading import load_preprocessing
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.skew.converted import ConvertedModel
from tfexplore.augment.step_kinds import Change, StepKind
from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.readers import is_live
from tfexplore.graph.tensors import Array
from tfexplore.utils.formatting import format_list, shape_text

_REFRAMING = (Change.CROP, Change.PAD)
_TEST_IMAGE = np.full((300, 400, 3), 128, np.uint8)


@dataclass
class Side:
    name: str
    results: Callable[[list[Array]], list[Array]]
    size: tuple[int, int] | None = None  # set if it accepts only one image size
    frames_at_random: bool = False
    notes: list[str] = field(default_factory=list)


def side_of(name: str, source: Any) -> Side:
    if _is_function(source):
        return Side(name, _Function(name, source))
    is_pair = isinstance(source, tuple | list) and len(source) == 2
    first, model = (_Function(name, source[0]), source[1]) if is_pair and _is_function(source[0]) else (None, source)
    model = model if isinstance(model, Pipeline | tuple | list) else load_graph(model)
    if isinstance(model, Graph) and not model.packaging.format.uses_tensorflow_ops:
        converted = ConvertedModel(model, (lambda image: first([image])[0]) if first else None)
        return Side(name, converted, converted.size, notes=converted.notes)
    pipeline = load_preprocessing(model)
    if first is None:
        return _of_pipeline(name, pipeline)
    skipped = _skippable(pipeline)
    return Side(name, lambda images: pipeline.run_plainly(first(images), skipped, are_fitted=True))


def _is_function(source: object) -> bool:
    return callable(source) and not is_live(source)


def _of_pipeline(name: str, pipeline: Pipeline) -> Side:
    plan, skipped = pipeline.plan, _skippable(pipeline)
    reframing = [step.id for step in plan.steps if step.id in skipped and step.kind.change in _REFRAMING]
    if reframing and not _keeps_its_size(pipeline, skipped):
        skipped = [step for step in skipped if step not in reframing]
    frames_at_random = any(step.kind.change is Change.CROP for step in plan.steps if step.is_random)
    side = Side(name, partial(pipeline.run_plainly, skipped=skipped), frames_at_random=frames_at_random)
    if (height := plan.image.length("H")) and (width := plan.image.length("W")):
        side.size = height, width
    if titles := [step.title for step in plan.steps if step.id in skipped]:
        side.notes.append(f"These random steps of {name} were skipped: {format_list(list(dict.fromkeys(titles)), 6)}.")
    if plan.image.dtype.startswith("float"):
        side.notes.append(f"The {name} pipeline received the pixels as floats in 0..{plan.white:g}.")
    return side


def _skippable(pipeline: Pipeline) -> list[str]:
    """Return the ids of the random steps to skip. Resizes stay, as do callbacks, which may do all preprocessing."""
    # A step that crops an encoded JPEG also decodes it, so that step cannot be skipped.
    encoded = [port.entry for port in pipeline.plan.ports if port.dtype == "string"]
    staying = (StepKind.RESIZE, StepKind.PYTHON, StepKind.CROP_AND_RESIZE)
    random_steps = [step for step in pipeline.plan.steps if step.is_random]
    return [step.id for step in random_steps if step.kind not in staying and step.source not in encoded]


def _keeps_its_size(pipeline: Pipeline, skipped: list[str]) -> bool:
    """Return whether skipping these steps keeps the output size, as it does if a resize follows or sizes vary."""
    try:
        [without] = pipeline.run_plainly([_TEST_IMAGE], skipped)
    except TfExploreError:
        return False
    usual = {pipeline.run(_TEST_IMAGE, seed=seed).image.shape for seed in range(4)}
    return usual == {without.shape} or len(usual) > 1


class _Function:
    """The user's function. It is called with an RGB array or, if that fails, with a PIL image or a file path."""

    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        self._name, self._function = name, function
        self._forms = [self._on_array, self._on_pillow, self._on_file]

    def __call__(self, images: list[Array]) -> list[Array]:
        failures = []
        for form in self._forms:
            try:
                results = [_as_result(form(image)) for image in images]
            except Exception as error:  # The user's code may raise anything.
                failures.append(f"{type(error).__name__}: {error}")
            else:
                self._forms = [form]
                return results
        raise TfExploreError(
            f"The {self._name} function failed with {failures[0][:300]}. The function must take one image (an RGB "
            "array, a PIL image or a path) and return the model's input."
        )

    def _on_array(self, image: Array) -> Any:
        return self._function(image.copy())

    def _on_pillow(self, image: Array) -> Any:
        return self._function(Image.fromarray(image))

    def _on_file(self, image: Array) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            Image.fromarray(image).save(path := Path(folder, "image.png"), compress_level=1)
            return np.asarray(self._function(str(path)))


def _as_result(value: Any) -> Array:
    result = np.asarray(value)
    result = result[0] if result.ndim == 4 and len(result) == 1 else result
    if result.ndim not in (2, 3) or result.dtype.kind not in "fiu":
        raise TypeError(f"its result ({result.dtype}, shape {shape_text(result.shape)}) is not an image")
    return result
