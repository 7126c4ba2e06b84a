"""Interprets the `preprocess=` argument, and infers the preprocessing if it is None."""

import os
from contextlib import closing
from typing import Any

from PIL import Image

from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.skew.sides import side_of
from tfexplore.bundled import PHOTOGRAPHS
from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.readers import is_live
from tfexplore.graph.tensors import Array
from tfexplore.prediction.predictor import Predictor
from tfexplore.prediction.preprocessing.inference import Inference, InferredPreprocessing
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.preprocessing import (
    PRESETS,
    RAW_PIXELS,
    Custom,
    Preprocessing,
    Unchanged,
    preset_named,
)
from tfexplore.runtime.model import Model
from tfexplore.samples.images import resized
from tfexplore.samples.readers import load_samples


def infer_preprocessing(model: object, samples: object = None) -> InferredPreprocessing:
    """Find out how a model expects its images to be scaled, from the model itself and from any labelled samples.

    Args:
        model: A Graph, or anything that `load_graph` takes.
        samples: Images, in any form that `load_samples` takes. If they have labels, the accuracy of each candidate is
            measured, which also decides between RGB and BGR. The default is the bundled photographs.
    """
    with Model.open(load_graph(model)) as opened:
        images = load_samples(PHOTOGRAPHS if samples is None else samples)
        examples = Examples(opened, images)
        if examples.image_input is None:
            raise TfExploreError(f"{opened.graph.name} has no image input, so it has no image preprocessing.")
        with closing(Inference(examples)) as inference:
            return inference.conclude(is_thorough=True)


def apply_preprocessing(examples: Examples, preprocess: object, predictor: Predictor | None = None) -> list[str]:
    """Set the preprocessing of the examples, and return a note that says which one it is and why."""
    given = None if preprocess is None else as_preprocessing(preprocess)
    if examples.image_input is None or examples.samples is None:
        if given:
            problem = f"{examples.model.graph.name} is not fed any images."
            raise TfExploreError(f"{problem} Remove ", Argument("preprocess"), ".")
        examples.preprocessing = Unchanged()
        return []
    if given:
        examples.preprocessing = given
        return [f"The preprocessing is {given.name}, as requested."]
    if examples.samples.are_model_inputs:
        examples.preprocessing = Unchanged()
        return ["The Dataset's inputs were used as they are, without preprocessing."]
    with closing(Inference(examples, predictor)) as inference:
        found = inference.conclude()
    examples.is_preprocessing_certain = found.is_certain
    if found.conclusion.is_usable:
        examples.preprocessing = found.conclusion.scaling
        return [found.verdict()]
    examples.preprocessing = RAW_PIXELS
    return [f"Pixels were fed as 0..255, which may be wrong. {found.verdict()}"]


def as_preprocessing(preprocess: Any) -> Preprocessing:
    if isinstance(preprocess, Preprocessing):
        return preprocess
    if isinstance(preprocess, InferredPreprocessing):
        return preprocess.conclusion.scaling
    if isinstance(preprocess, str) and (preset := preset_named(preprocess)):
        return preset
    is_file = isinstance(preprocess, str | os.PathLike) and os.path.exists(preprocess)
    if not (callable(preprocess) or is_live(preprocess) or is_file or isinstance(preprocess, Pipeline | Graph)):
        raise _not_valid(preprocess)
    side = side_of("preprocessing", preprocess)

    def run(image: Array) -> Array:
        return side.results([resized(image, side.size, Image.Resampling.BILINEAR) if side.size else image])[0]

    is_function = callable(preprocess) and not is_live(preprocess)
    return Custom("your function" if is_function else "the fixed steps of your pipeline", run)


def _not_valid(preprocess: object) -> TfExploreError:
    names = ", ".join(preset.name for preset in PRESETS)
    given = repr(preprocess) if isinstance(preprocess, str) else f"a {type(preprocess).__name__}"
    return TfExploreError(Argument("preprocess"), f" cannot be {given}. Use one of {names}, a function or a pipeline.")
