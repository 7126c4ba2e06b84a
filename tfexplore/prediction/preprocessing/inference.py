"""Weighs all the evidence about a model's preprocessing."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfexplore.bundled import PHOTOGRAPHS
from tfexplore.errors import TfExploreError
from tfexplore.prediction.predictor import Predictor
from tfexplore.prediction.preprocessing.accuracy import AccuracyTest
from tfexplore.prediction.preprocessing.batch_norm import BatchNorm, clear_winner
from tfexplore.prediction.preprocessing.code import numpy_code
from tfexplore.prediction.preprocessing.graph_scaling import fitting_candidates
from tfexplore.prediction.preprocessing.race import best_channel_order, race
from tfexplore.prediction.preprocessing.stability import stability
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.first_layer import ImagePath
from tfexplore.runtime.inputs.images import ImageInput
from tfexplore.runtime.inputs.preprocessing import (
    PRESETS,
    PRESETS_BY_NAME,
    RAW_PIXELS,
    Scaling,
    range_overlap,
    scaling_from_metadata,
    scaling_from_quantization,
    value_range,
)
from tfexplore.runtime.tensor_reader import TensorReader
from tfexplore.samples.sample import Sample
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_list, number, percent

_COLUMNS = ["preset", "graph", "metadata", "batch_norm", "quantization", "accuracy", "samples", "stability"]
_OWN_IMAGES = 8  # This many of the user's images give batch norm a second opinion. Fewer may all be unusual.
_MIN_METADATA_OVERLAP = 0.6  # Metadata that fits a quantised input less well than this describes some other model.


class Conclusion(NamedTuple):
    scaling: Scaling
    reason: str  # This completes the sentence "The preprocessing is X, because ...".
    is_certain: bool
    is_usable: bool = True  # Whether it is a better choice than the default, 0..255.


@dataclass(repr=False, eq=False)
class InferredPreprocessing(Displayable):
    """The preprocessing that a model seems to expect. `infer_preprocessing` returns this, and `preprocess=` takes it.

    It prints as a short report, with the verdict, the evidence and the code.

    Attributes:
        evidence: A row per candidate. `graph`, `metadata` and `quantization` say whether it fits the graph's own
            scaling, the file's metadata and the quantised input. `batch_norm` is its divergence from the stored
            statistics, where lower is better. `accuracy` was measured on `samples` labelled samples. `stability` is
            weak evidence, where higher is better. Evidence that the model does not offer is missing.
    """

    name: str
    conclusion: Conclusion
    evidence: pd.DataFrame
    target: ImageInput

    def __repr__(self) -> str:
        evidence = self.evidence.dropna(axis=1, how="all").to_string(index=False, na_rep="", float_format=number)
        return "\n\n".join([f"{self.name}: {self.verdict()}", evidence.replace("<NA>", "    "), self.code.rstrip()])

    @property
    def preset(self) -> str | None:
        """The most likely preset, as `preprocess=` takes it. It is None if the scaling is not one of the presets."""
        return name if (name := self.conclusion.scaling.name) in PRESETS_BY_NAME else None

    @property
    def is_certain(self) -> bool:
        """Whether the evidence for the scaling is strong. Only labelled samples can confirm the channel order."""
        return self.conclusion.is_certain

    @property
    def code(self) -> str:
        """Python source that defines `preprocess(image)`, from an RGB uint8 array to the tensor to feed."""
        return numpy_code(self.conclusion.scaling, self.target)

    def verdict(self) -> str:
        """Return a few sentences that give the result and the reason for it."""
        scaling, reason, is_certain, is_usable = self.conclusion
        if is_certain:
            return f"The preprocessing is {scaling.name}, because {reason}."
        wanted = "more labelled samples" if self.evidence["samples"].notna().any() else "labelled samples"
        advice = f"To find out, provide {wanted}. If you know it, pass preprocess=."
        if is_usable:
            return f"The preprocessing is probably {scaling.name}, because {reason}. This is uncertain. {advice}"
        guess = "" if scaling == RAW_PIXELS else f" The best guess is {scaling.name}."
        return f"The preprocessing is unknown, because {reason}.{guess} {advice}"


class Inference:
    """Gathers the evidence for one model. `examples` must have an image input, and may have labelled samples."""

    def __init__(self, examples: Examples, predictor: Predictor | None = None) -> None:
        assert examples.image_input
        self._examples, self._target = examples, examples.image_input
        self._predictor = predictor or Predictor(examples.model, examples)
        self._reader = TensorReader(examples.model)
        self._path = ImagePath.of(examples.model.graph, self._target.node)
        self._cells: dict[str, dict[str, object]] = defaultdict(dict)  # The evidence, by candidate and column.
        self._declared = next(filter(None, map(scaling_from_metadata, self._target.nodes)), None)
        self._calibrated = scaling_from_quantization(self._target)
        possible = [RAW_PIXELS] if self._target.dtype.kind in "iu" else list(PRESETS)
        stated = filter(None, [self._declared, self._calibrated] if len(possible) > 1 else [])
        self._candidates = list({each.name: each for each in (*possible, *stated)}.values())

    def close(self) -> None:
        self._reader.close()

    def conclude(self, is_thorough: bool = False) -> InferredPreprocessing:
        """Return the result. A thorough run also gathers the evidence that cannot change which scaling is used."""
        opinions: list[Conclusion] = []
        for source in (self._from_type, self._from_metadata, self._from_graph, self._from_batch_norm):
            if is_thorough or not any(each.is_certain for each in opinions):
                with suppress(TfExploreError):  # The graph may not run, or not as far as that evidence needs.
                    opinions += filter(None, [source()])
        opinions += filter(None, [self._from_quantization()])
        unknown = Conclusion(
            RAW_PIXELS, "the model records no scaling, metadata or batch norm statistics", False, False
        )
        found = max([*opinions, unknown], key=lambda each: (each.is_certain, each.is_usable))
        if AccuracyTest.is_possible(self._examples):
            found = self._from_accuracy(found)
        if is_thorough and found is unknown:
            with suppress(TfExploreError):
                found = self._from_stability(unknown)
        names = dict.fromkeys([*(each.name for each in self._candidates), *self._cells])
        rows = [{"preset": name} | self._cells[name] for name in names]
        evidence = pd.DataFrame(rows, columns=_COLUMNS).astype(
            dict.fromkeys(["graph", "metadata", "quantization"], "boolean")
            | dict.fromkeys(["batch_norm", "accuracy", "stability"], "float")
            | {"samples": "Int64"}
        )
        return InferredPreprocessing(self._examples.model.graph.name, found, evidence, self._target)

    @cached_property
    def batch_norm(self) -> BatchNorm | None:
        return BatchNorm.find(self._reader, self._path, self._examples.of_sample(self._photographs[0], RAW_PIXELS))

    @cached_property
    def _photographs(self) -> list[Sample]:
        return [Sample(path).loaded() for path in PHOTOGRAPHS]

    def _record(self, column: str, values: Sequence[object]) -> None:
        for candidate, value in zip(self._candidates, values, strict=True):
            self._cells[candidate.name][column] = value

    def _candidate_like(self, scaling: Scaling) -> Scaling:
        return next((each for each in self._candidates if each.name == scaling.name), RAW_PIXELS)

    def _from_type(self) -> Conclusion | None:
        if self._target.dtype.kind not in "iu":
            return None
        return Conclusion(RAW_PIXELS, f"the input takes {self._target.dtype} pixels", True)

    def _from_metadata(self) -> Conclusion | None:
        if (declared := self._declared) is None:
            return None
        self._record("metadata", [each.name == declared.name for each in self._candidates])
        calibrated = self._target.calibrated_range
        if calibrated and range_overlap(calibrated, value_range(declared)) < _MIN_METADATA_OVERLAP:
            return None
        return Conclusion(self._candidate_like(declared), "the model's metadata says so", True)

    def _from_graph(self) -> Conclusion | None:
        if self._target.calibrated_range or len(self._candidates) == 1:  # Such an input would clip the test values.
            return None
        if not (fitting := fitting_candidates(self._reader, self._examples, self._path, self._candidates)):
            return None
        self._record("graph", [each in fitting for each in self._candidates])
        if len(fitting) > 1:
            names = format_list([each.name for each in fitting], 5)
            return Conclusion(fitting[0], f"the scaling inside the graph would suit any of {names}", False, False)
        return Conclusion(fitting[0], "the graph scales such values to a usual range itself", True)

    def _from_batch_norm(self) -> Conclusion | None:
        if (batch_norm := self.batch_norm) is None or len(self._candidates) == 1:
            return None
        samples = self._examples.samples
        own = list(samples.shuffled()[: 2 * _OWN_IMAGES].readable()) if samples else []
        image_sets = [own, self._photographs] if len(own) >= _OWN_IMAGES else [self._photographs]
        fits = [
            [batch_norm.fit([self._examples.of_sample(image, each) for image in images]) for each in self._candidates]
            for images in image_sets
        ]
        winners = {clear_winner(self._candidates, each) for each in fits} - {None}
        shown = next((each for each in fits if clear_winner(self._candidates, each) is not None), fits[0])
        self._record("batch_norm", [fit.divergence for fit in shown])
        best, second = np.argsort([fit.divergence for fit in shown])[:2]
        if len(winners) != 1:
            is_usable = shown[best].rules_out(shown[0])
            reason = "no preset clearly fits the statistics in batch norm"
            reason = "the statistics in batch norm rule out 0..255, and fit it best" if is_usable else reason
            return Conclusion(self._candidates[best], reason, False, is_usable)
        figures = f"a divergence of {number(shown[best].divergence)}, against {number(shown[second].divergence)}"
        reason = f"it fits the statistics in the first batch norm, with {figures} for {self._candidates[second].name}"
        return Conclusion(self._candidates[best], reason, True)

    def _from_quantization(self) -> Conclusion | None:
        if (calibrated := self._calibrated) is None or not self._target.calibrated_range:
            return None
        self._record("quantization", [each.name == calibrated.name for each in self._candidates])
        low, high = map(number, self._target.calibrated_range)
        return Conclusion(
            calibrated, f"the input was quantised for {low}..{high}, unless its calibration was wrong", False
        )

    def _from_accuracy(self, prior: Conclusion) -> Conclusion:
        """Confirm or overrule the other evidence on labelled samples, and choose between RGB and BGR."""
        test = AccuracyTest(self._examples, self._predictor)
        best, rivals = race(test, self._candidates, prior.scaling if prior.is_certain else None)
        ordered, other_order = best_channel_order(test, best) if self._target.channels == 3 else (best, [])
        for candidate in (*self._candidates, best.with_other_order()):
            if count := len(test.pairs(candidate)):
                self._cells[candidate.name] |= {"accuracy": test.accuracy(candidate), "samples": count}
        if prior.is_certain and ordered == prior.scaling:
            doubt = f"{prior.reason}, although the other channel order was slightly more accurate"
            return prior._replace(reason=doubt, is_certain=False) if other_order else prior
        if not test.beats_chance(ordered):
            return prior
        cell = self._cells[ordered.name]
        reason = f"it gives the best accuracy, {percent(test.accuracy(ordered))} on {cell['samples']} labelled samples"
        if prior.is_usable and prior.scaling in rivals:
            return prior
        if rivals := [*rivals, *other_order]:
            reason += f", although {format_list([each.name for each in rivals], 4)} cannot be ruled out"
        return Conclusion(ordered, reason, not rivals, RAW_PIXELS not in rivals)

    def _from_stability(self, unknown: Conclusion) -> Conclusion:
        values = [stability(self._examples, self._photographs, each) for each in self._candidates]
        self._record("stability", values)
        return unknown if np.isnan(values).all() else unknown._replace(scaling=self._candidates[np.nanargmax(values)])
