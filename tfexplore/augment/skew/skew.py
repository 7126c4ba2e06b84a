"""The Skew, which describes how a model's input in serving differs from its input in training."""

from typing import NamedTuple

import pandas as pd
from PIL import Image

from tfexplore.augment.skew.description import described
from tfexplore.augment.skew.response import response_of
from tfexplore.augment.skew.rules import RULES, Pair
from tfexplore.augment.skew.sides import Side, side_of
from tfexplore.bundled import examples
from tfexplore.findings import Finding, findings_table
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import as_rgb_bytes, resized
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sequence import Samples
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import number, shape_text
from tfexplore.utils.text_columns import TEXT

_PATTERN_SIZE = (863, 1297)  # Primes avoid whole scale factors, at which resize methods coincide.
_MAX_SAMPLES = 16


class Seen(NamedTuple):
    """The model's input for one sample, in training and in serving."""

    name: str
    training: Array
    serving: Array


class PixelChange(NamedTuple):
    grey_levels: float  # the mean absolute change, on a scale of 0 to 255

    @property
    def label(self) -> str:
        return f"{number(self.grey_levels)} grey levels"


class Skew(Displayable):
    """The differences between training and serving. `skew` returns one.

    Attributes:
        table: A row per rule: rule, training, serving (both in words), and grey_levels, which is missing if they agree.
        seen: For each sample, its name and the input of the model's first layer in `training` and in `serving`.
        notes: The steps that were skipped, and the assumptions that were made.
    """

    def __init__(self, training: Side, serving: Side, samples: Samples) -> None:
        sides, size = (training, serving), training.size or serving.size
        images = [as_rgb_bytes(sample.loaded().image) for sample in samples]
        self.notes = [*training.notes, *serving.notes]
        if size:
            images = [resized(image, size, Image.Resampling.BICUBIC) for image in images]
            self.notes.append(
                f"{'Training' if training.size else 'Serving'} accepts only {shape_text(size)} images, so both "
                "sides received that size. Any resizing before that point was not compared."
            )
        self.responses = [response_of(side, size or _PATTERN_SIZE) for side in sides]
        trained, served = (side.results(images) for side in sides)
        self.seen = [Seen(samples.name(index), trained[index], served[index]) for index in range(len(samples))]
        frames_at_random = training.frames_at_random or serving.frames_at_random
        if frames_at_random:
            self.notes.append("One side crops at random, so both stretching and cropping count as a match.")
        first, second = self.responses
        true_colours = list(map(first.true_colours, trained)), list(map(second.true_colours, served))
        pair = Pair(first, second, frames_at_random, images, *true_colours)
        in_training, in_serving = described(first), described(second)
        rows = [(name, in_training[name], in_serving[name], rule.measure(pair)) for name, rule in RULES.items()]
        table = pd.DataFrame(rows, columns=["rule", "training", "serving", "grey_levels"])
        self.table = table.astype({"grey_levels": float})

    def __repr__(self) -> str:
        return f"<Skew: {self.tally}>"

    @property
    def tally(self) -> str:
        """The rule names of the findings, as text."""
        return ", ".join(finding.rule for finding in self.found) or "none found"

    @property
    def found(self) -> list[Finding[PixelChange]]:
        """The rows of `findings()`, as objects."""
        differences = self.table.dropna().sort_values("grey_levels", ascending=False)
        return [_finding(*row) for row in differences.to_numpy()]

    def findings(self) -> pd.DataFrame:
        """Return a row per difference, starting with the largest: rule, message, remedy, grey_levels."""
        return findings_table(self.found, {"rule": TEXT, "message": TEXT, "remedy": TEXT, "grey_levels": float})


def _finding(name: str, training: str, serving: str, grey_levels: float) -> Finding[PixelChange]:
    if training == serving:
        difference = f"differs in its details between training and serving (both: {training})"
    else:
        difference = f"differs between training ({training}) and serving ({serving})"
    size = f"This changes the pixels by {number(grey_levels)} grey levels on average (black to white is 255)."
    rule = RULES[name]
    return Finding(name, f"The {rule.subject} {difference}. {size}", rule.remedy, PixelChange(grey_levels))


def skew(training: object, serving: object, samples: object = None) -> Skew:
    """Send the same images through the preprocessing of training and of serving, and compare the results.

    Args:
        training: Anything that `load_preprocessing` takes; a Python function of one image; or a pair of such a
            function and the model that it feeds. Random steps are skipped.
        serving: The preprocessing in serving, in any of the same forms. The model may be a TFLite file.
        samples: Anything that `load_samples` takes. The first 16 images are used. The default is the bundled images.
    """
    images = load_samples(examples.boxes if samples is None else samples)[:_MAX_SAMPLES]
    return Skew(side_of("training", training), side_of("serving", serving), images)
