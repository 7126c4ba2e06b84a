"""Decides how to scale and size a pipeline's images for a model.

The image of each step is first converted back to its true colours, so that all steps can be fed in the same way.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np

from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.prediction.predictor import Predictor
from tfexplore.prediction.preprocessing.inference import Inference
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.images import ImageInput
from tfexplore.runtime.inputs.preprocessing import Preprocessing, Scaling, range_fits, value_range
from tfexplore.runtime.model import Model
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.utils.formatting import number


class Standardising(Preprocessing):
    """Scales each image as tf.image.per_image_standardization does."""

    name = "mean 0 and deviation 1"

    def apply(self, sample: Sample, target: ImageInput) -> Array:
        pixels = target.pixels_of(sample).astype(np.float32)
        return target.arrange((pixels - pixels.mean()) / max(float(pixels.std()), pixels.size**-0.5))


def prepared_for(pipeline: Pipeline, model: Model, samples: Samples) -> tuple[Examples, Predictor, str]:
    """Return examples that feed the model as it would be fed after the pipeline, and a note that says how."""
    examples = Examples(model, samples)
    if examples.image_input is None:
        raise TfExploreError(f"{model.graph.name} has no image input. Pass the model that the pipeline feeds.")
    steps = pipeline.run((next(samples.readable(), None) or samples[0]).image, seed=0).steps
    set_default_size(examples, steps[-1].size)
    predictor = Predictor(model, examples)
    examples.preprocessing, note = _preprocessing(examples, predictor, steps)
    return examples, predictor, note


def set_default_size(examples: Examples, size: tuple[int, ...]) -> None:
    """Give all images one size if the model takes any, so that a step's result is comparable with its input."""
    if target := examples.image_input:
        examples.image_input = replace(target, height=target.height or size[0], width=target.width or size[1])


def _preprocessing(examples: Examples, predictor: Predictor, steps: list[Step]) -> tuple[Preprocessing, str]:
    """Keep the pipeline's own scaling, unless the model clearly expects another."""
    if any(step.kind is StepKind.STANDARDISE for step in steps):
        return Standardising(), f"The model received the images with the pipeline's scaling, to {Standardising.name}."
    own = _scaling_of(steps[-1].encoding)
    with closing(Inference(examples, predictor)) as inference:
        expected, reason, _, is_usable = inference.conclude().conclusion
    if not is_usable or (own.is_bgr == expected.is_bgr and range_fits(value_range(own), value_range(expected))):
        return own, f"The model received the images with the pipeline's scaling, {own.name}."
    return expected, (
        f"The pipeline ends in {own.name}, but the images were scaled to {expected.name} for the model, because "
        f"{reason}."
    )


def _scaling_of(encoding: PixelEncoding) -> Scaling:
    std = 255 / (encoding.white - encoding.black)
    name = f"{number(float(encoding.black.min()))}..{number(float(encoding.white.max()))}"
    mean, std = np.broadcast_arrays(-encoding.black * std, std)
    return Scaling(name, tuple(mean.tolist()), tuple(std.tolist()), encoding.reversed_channels).named_as_preset()
