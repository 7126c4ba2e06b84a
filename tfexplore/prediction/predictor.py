"""Turns a model's outputs into predictions, and compares them with the truth."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import UNKNOWN_CLASS, Answer
from tfexplore.prediction.class_matching import class_matches
from tfexplore.prediction.class_names import ClassNames, aligned, read_class_names
from tfexplore.prediction.decoders import find_decoder
from tfexplore.prediction.decoders.custom import CustomDecoder, DecodeFunction
from tfexplore.prediction.decoders.decoder import Decoder, ModelOutputs, Output
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.model import Example, Model
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import format_count

_Value = TypeVar("_Value")


class Labelled(NamedTuple):
    """The truths of some samples in the model's class numbers. A sample that cannot be scored has None."""

    truths: list[Answer | None]
    names: dict[int, str]  # The names that the samples give to the model's classes.
    notes: list[str]
    numbers: dict[Any, int]  # The model's class for each label of the samples.


class Predictor:
    """Decodes a model's outputs. Its decoder is chosen from the first outputs that it sees.

    Attributes:
        decoder: The decoder, or None if the outputs are not understood.
        names: The name of each class, from the user or from the model's metadata.
    """

    def __init__(
        self, model: Model, examples: Examples, classes: object = None, decode: DecodeFunction | None = None
    ) -> None:
        if decode is not None and not callable(decode):
            raise TfExploreError(Argument("decode"), " must be a function that takes a dict of the model's outputs.")
        self.model, self._examples, self._decode = model, examples, decode
        self._metadata = model.graph.packaging.metadata
        self._user_names = None if classes is None else read_class_names(classes)
        self.decoder: Decoder | None = None
        self.names: dict[int, str] = {}
        self._is_prepared = False

    def use(self, decoder: Decoder) -> None:
        """Use the decoder that was chosen for another copy of the model."""
        self.decoder, self._is_prepared = decoder, True

    def decode(self, example: Example, outputs: Mapping[str, Array]) -> Answer | None:
        outputs = self.by_key(outputs)
        if not self._is_prepared:
            self._prepare(example, outputs)
        answer = self.decoder.decode(outputs) if self.decoder else None
        if answer and (calibration := self._metadata.calibration) and not answer.mask and not self._decode:
            return Answer.ranked(answer.labels, calibration.apply(answer.labels, answer.scores), answer.boxes)
        return answer

    def by_key(self, outputs: Mapping[str, _Value]) -> dict[str, _Value]:
        """Rename the outputs of a live function that returns a dict, which its graph calls Identity, Identity_1, ..."""
        return {self.model.graph.packaging.output_keys.get(name, name): value for name, value in outputs.items()}

    def truth(self, sample: Sample | None) -> Answer | None:
        """Return a sample's annotation for the model's task, with the sample's own labels."""
        return self.decoder.task.truth(sample) if self.decoder and sample else None

    def _prepare(self, example: Example, outputs: Mapping[str, Array]) -> None:
        names = self._user_names or ClassNames.listed(self._metadata.class_names)
        if self._decode:
            self.decoder = CustomDecoder(self._decode, outputs)
        else:
            self.decoder = find_decoder(self._describe(example, outputs, names))
        if self.decoder:
            found = aligned(names, self.decoder.class_count, self.decoder.first_class)
            if found is None and self._user_names:
                counts = f"{format_count(len(names), 'name')}, but the model has {self.decoder.class_count:,} classes"
                raise TfExploreError(Argument("classes"), f" has {counts}. Provide one name for each class, in order.")
            self.names = found or {}
        self._is_prepared = True

    def _describe(self, example: Example, outputs: Mapping[str, Array], names: ClassNames) -> ModelOutputs:
        graph, target, samples = self.model.graph, self._examples.image_input, self._examples.samples
        tensors = {name: graph.tensor(tensor) for name, tensor in self.by_key(self.model.outputs).items()}
        described = [Output(name, graph[node], port, outputs[name]) for name, (node, port) in tensors.items()]
        size = target.size_in(example[target.name]) if target else ()
        class_count = len(names) or (len(samples.class_names) if samples else 0)
        return ModelOutputs(described, size, self._metadata, class_count or None)

    def match(self, predictions: Sequence[Answer | None], truths: Sequence[Answer | None]) -> Labelled:
        """Convert the truths to the model's class numbers. If there are several ways, the most accurate is used."""
        samples, decoder = self._examples.samples, self.decoder
        labels = {label for truth in truths if truth for label in truth.labels.tolist()}
        if not (decoder and samples and any(truths)):
            return Labelled([None] * len(truths), {}, [], {})
        options = []
        for numbers, note in class_matches(labels, samples.class_names, self.names, decoder.class_count):
            names: dict[int, Any] = {number: label for label, number in numbers.items() if isinstance(label, str)}
            names |= {numbers[label]: name for label, name in samples.class_names.items() if label in numbers}
            matched = [relabelled(truth, numbers) for truth in truths]
            options.append(Labelled(matched, names, [note] if note else [], numbers))

        def total_score(option: Labelled) -> float:
            pairs = zip(predictions, option.truths, strict=True)
            return sum(decoder.task.score(prediction, truth) for prediction, truth in pairs if prediction and truth)

        if options := [option for option in options if any(option.truths)]:
            return max(options, key=total_score) if len(options) > 1 else options[0]
        model_classes = f"{decoder.class_count:,} classes" if decoder.class_count else "classes"
        sample_classes = format_count(len({*labels, *samples.class_names}), "class", "classes")
        note = (
            f"There are no metrics, because the samples' {sample_classes} could not be matched to the model's "
            f"{model_classes}. Pass the model's class names, in order, with classes=."
        )
        return Labelled([None] * len(truths), {}, [note], {})


def relabelled(truth: Answer | None, numbers: Mapping[Any, int]) -> Answer | None:
    """Return the truth in the model's class numbers, or None if the model has none of its classes."""
    found = truth and truth.relabelled(numbers)
    return None if found is None or (len(found.labels) and np.all(found.labels == UNKNOWN_CLASS)) else found
