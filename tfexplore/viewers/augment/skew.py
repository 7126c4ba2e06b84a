"""The skew viewer, which shows one image after training's and serving's preprocessing, and the difference."""

from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image

from tfexplore.augment.skew.response import Response, planes_of
from tfexplore.augment.skew.rules import RULES, resized_like
from tfexplore.augment.skew.skew import Skew
from tfexplore.augment.trace import ImageFacts
from tfexplore.graph.tensors import Array
from tfexplore.utils.formatting import number
from tfexplore.viewers.augment.pictures import describe_image
from tfexplore.viewers.base import Viewer, action
from tfexplore.viewers.findings import finding_views
from tfexplore.viewers.image_state import PictureView
from tfexplore.viewers.previews import encoded, render
from tfexplore.viewers.sample_menu import SampleMenu

_MAX_SIDE = 420
_RANGE_TOLERANCE = 0.25  # of the range in training; with a smaller difference, the image is still easy to see


class SkewViewer(Viewer):
    script, heading = "skew", "Training compared with serving"
    pieces = ("findings", "samples", "pictures", "properties", "notes")

    def __init__(self, skew: Skew) -> None:
        super().__init__()
        self.skew = skew
        properties = [
            (RULES[rule].subject.capitalize(), training, serving, pd.notna(levels))
            for rule, training, serving, levels in skew.table.to_numpy()
        ]
        self.publish(findings=finding_views(skew.found), properties=properties, notes=skew.notes)
        self.choose_sample(0)

    def description(self) -> str:
        return f"Skew viewer: {self.skew!r}"

    def preview(self) -> str:
        frames = [(image["src"], image["about"], title) for title, image in self.panel.pictures]
        return render(
            "pictures",
            title=f"Differences between training and serving: {self.skew.tally}",
            frames=frames,
            notes=self.skew.notes,
            findings=self.panel.findings,
        )

    @action
    def choose_sample(self, index: int) -> None:
        """Show a sample. Both results are decoded as in training, so that serving looks as it does to the model."""
        _, trained, served = self.skew.seen[index]
        training, serving = self.skew.responses
        first, second = (_decoded_as_in_training(result, training) for result in (trained, served))
        difference = np.abs(first - resized_like(second, first))
        gain = next(gain for gain in (16, 8, 4, 2, 1) if gain * np.quantile(difference, 0.99) <= 255 or gain == 1)
        about = f"Mean difference: {number(difference.mean())} grey levels"
        if gain > 1:
            about += f" · amplified {gain} times"
        remark = ""
        if _has_another_range(serving, training):  # It would be plain black or white, which hides other differences.
            second = _decoded_as_in_training(served, replace(training, black=serving.black, white=serving.white))
            remark = " · shown in its own range of values, which is not the range in training"
        pictures = [
            ("Model input in training", _view(first, describe_image(ImageFacts.of(trained)))),
            ("Model input in serving", _view(second, describe_image(ImageFacts.of(served)) + remark)),
            ("Difference", _view(gain * difference, about)),
        ]
        self.publish(
            samples=SampleMenu(choices=list(enumerate(each.name for each in self.skew.seen)), chosen=index),
            pictures=pictures,
        )


def _has_another_range(serving: Response, training: Response) -> bool:
    if serving.black.shape != training.black.shape:
        return False
    tolerance = _RANGE_TOLERANCE * np.abs(training.white - training.black).max()
    return not np.allclose([serving.black, serving.white], [training.black, training.white], rtol=0, atol=tolerance)


def _decoded_as_in_training(result: Array, training: Response) -> Array:
    planes = planes_of(result)
    count = len(training.sources)
    planes = planes if planes.shape[2] == count else np.repeat(planes.mean(axis=2, keepdims=True), count, axis=2)
    return training.true_colours(planes)


def _view(levels: Array, about: str) -> PictureView:
    image = Image.fromarray(np.nan_to_num(levels).clip(0, 255).round().astype(np.uint8))
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    return PictureView(src=encoded(image), size=image.size, boxes=[], about=about)
