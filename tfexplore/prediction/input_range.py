"""Checks that a data set's values are in the range that its model was trained on."""

from collections.abc import Iterator
from contextlib import closing, suppress

import numpy as np

from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.bundled import PHOTOGRAPHS
from tfexplore.errors import TfExploreError
from tfexplore.findings import Finding
from tfexplore.graph.graph import Graph
from tfexplore.graph.readers import is_live_dataset
from tfexplore.prediction.preprocessing.inference import Inference
from tfexplore.program.data_source import GENERATORS
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.preprocessing import Unchanged, preset_with_range, range_fits, value_range
from tfexplore.runtime.model import Model
from tfexplore.samples.readers import dataset as dataset_reader
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.utils.formatting import number
from tfexplore.worker import Remote

_copy_of_dataset = Remote("tfexplore.runtime.tensorflow.datasets:copy_of")
_IMAGES = 16
_OUTLIERS = 0.001  # Noise and brightness steps push a few values beyond the range.


def input_range(images: list[Sample], model: Graph) -> Iterator[Finding[RunEvidence]]:
    """Yield a finding if the values clearly do not fit. Nothing is reported if the model's range is unknown."""
    if not images:
        return
    with suppress(TfExploreError), Model.open(model) as opened:
        low, high = np.quantile(np.concatenate([each.image.ravel() for each in images]), [_OUTLIERS, 1 - _OUTLIERS])
        examples = Examples(opened, _as_pixels(images, low, high))
        if not examples.image_input:
            return
        with closing(inference := Inference(examples)):
            expected, reason, is_certain, is_usable = inference.conclude().conclusion
            if not (is_certain or (is_usable and examples.image_input.calibrated_range)):
                return
            if range_fits((low, high), value_range(expected)):
                return
            # The model's own statistics outweigh a conclusion that was drawn from other images.
            batch_norm = inference.batch_norm
            if batch_norm and batch_norm.fit([examples.of_sample(each, Unchanged()) for each in images]).is_good:
                return
        wanted = "{}..{}".format(*map(number, value_range(expected)))
        message = (
            f"The data set's values lie in {number(low)}..{number(high)}, but {model.name} expects {wanted}. Its "
            f"preprocessing is {expected.name}, because {reason}."
        )
        remedy = "Scale the images as the model expects. tx.infer_preprocessing(model).code shows how."
        yield Finding("input-range", message, remedy, RunEvidence(is_certain=True), (examples.image_input.node.name,))


def first_images(data: Graph) -> list[Sample]:
    """Read from a copy, so that the user's Dataset keeps its state. A generator cannot be copied, so it is not read."""
    source = data.packaging.live_source
    if not is_live_dataset(source) or any(part.of_any(GENERATORS) for part in data.parts):
        return []
    try:
        samples = dataset_reader.read(_copy_of_dataset(data.proto.SerializeToString(), source), _IMAGES)
    except TfExploreError:
        return []
    return [each for each in samples if each.is_model_input and each.image.ndim >= 2 and each.image.dtype.kind in "fiu"]


def _as_pixels(images: list[Sample], low: float, high: float) -> Samples:
    """Undo the data set's scaling, because its own images are the best evidence. If that is unknown, use others."""
    preset = preset_with_range(low, high)
    if preset is None or preset.is_bgr or any(each.image.shape[2:] != (3,) for each in images):
        return load_samples(PHOTOGRAPHS)
    return Samples.of(Sample((each.image * preset.std + preset.mean).clip(0, 255).astype(np.uint8)) for each in images)
