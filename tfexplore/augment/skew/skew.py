"""The Skew: how what a model is served differs from what it was trained on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from tfexplore.augment.skew.description import described
from tfexplore.augment.skew.response import response_of
from tfexplore.augment.skew.rules import RULES, Pair
from tfexplore.augment.skew.sides import Side, side_of
from tfexplore.bundled import examples
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import as_rgb_bytes
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sequence import Samples
from tfexplore.utils.formatting import number, shape_text

_PATTERN_SIZE = (863, 1297)  # primes, so that no resize is by a whole factor, where methods coincide
_MOST_SAMPLES = 16


class Seen(NamedTuple):
    """What the model gets of one sample."""

    name: str
    training: Array
    serving: Array


class Skew:
    """How serving differs from training, as `skew` gives it.

    Attributes:
        table: A row per rule: rule, training, serving (both in words), and grey_levels, missing where they agree.
        seen: For each sample its name, and what the model's first layer gets in `training` and in `serving`.
        notes: What was left out or assumed.
    """

    def __init__(self, training: Side, serving: Side, samples: Samples) -> None:
        sides, size = (training, serving), training.size or serving.size
        pictures = [as_rgb_bytes(sample.loaded().image) for sample in samples]
        self.notes = [*training.notes, *serving.notes]
        if size:
            pictures = [np.asarray(Image.fromarray(picture).resize(size[::-1])) for picture in pictures]
            self.notes.append(
                f"{'Training' if training.size else 'Serving'} takes only {shape_text(size)} pictures, so both sides "
                "got that size. How pictures come to have it is not compared."
            )
        self.responses = [response_of(side, size or _PATTERN_SIZE) for side in sides]
        trained, served = (side.results(pictures) for side in sides)
        self.seen = [Seen(samples.name(index), trained[index], served[index]) for index in range(len(samples))]
        frames_at_random = training.frames_at_random or serving.frames_at_random
        if frames_at_random:
            self.notes.append("There are random crops, so a stretch and a crop are both taken to be like them.")
        true = [
            list(map(response.true_colours, own))
            for response, own in zip(self.responses, (trained, served), strict=True)
        ]
        pair = Pair(self.responses[0], self.responses[1], frames_at_random, pictures, true[0], true[1])
        words = [described(response) for response in self.responses]
        rows = [(rule, words[0][rule], words[1][rule], measure(pair)) for rule, (measure, *_) in RULES.items()]
        self.table = pd.DataFrame(rows, columns=["rule", "training", "serving", "grey_levels"]).astype(
            {"grey_levels": float}
        )

    def __repr__(self) -> str:
        return f"<Skew: {self.tally}>"

    @property
    def tally(self) -> str:
        """The rules of the findings, in words."""
        return ", ".join(self.findings()["rule"]) or "none found"

    def findings(self) -> pd.DataFrame:
        """A row per difference, the largest first: rule, message, remedy, grey_levels."""
        rows = []
        for rule, training, serving, levels in self.table.dropna().to_numpy():
            _, subject, remedy = RULES[rule]
            how = (
                f"training has {training}, and serving {serving}"
                if training != serving
                else f"both are {training}, but not alike"
            )
            rows.append(
                (rule, f"{subject}: {how}. Pixels change by {number(levels)} grey levels on average.", remedy, levels)
            )
        table = pd.DataFrame(rows, columns=["rule", "message", "remedy", "grey_levels"]).astype({"grey_levels": float})
        return table.sort_values("grey_levels", ascending=False, ignore_index=True)


def skew(training: object, serving: object, samples: object = None) -> Skew:
    """Send the same pictures through training's and serving's preprocessing, and say how the results differ.

    Args:
        training: Anything that `load_preprocessing` takes; a Python function of one image; or a pair of such a
            function and the model that it feeds. Random steps are left out.
        serving: The same.
        samples: Images, as `load_samples` takes them, of which the first 16 are used; by default the bundled ones.
    """
    images = load_samples(examples.boxes if samples is None else samples)[:_MOST_SAMPLES]
    return Skew(side_of("training", training), side_of("serving", serving), images)
