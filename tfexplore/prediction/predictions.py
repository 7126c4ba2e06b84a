"""Runs a model on images, and holds its predictions."""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from tfexplore.bundled import PHOTOGRAPHS
from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import load_graph
from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.decoders.custom import DecodeFunction
from tfexplore.prediction.framing import measure_frame
from tfexplore.prediction.output_checks import OutputMonitor
from tfexplore.prediction.predictor import Predictor
from tfexplore.prediction.preprocessing.choice import apply_preprocessing
from tfexplore.prediction.preprocessing.code import numpy_code
from tfexplore.prediction.running import Input, read_input, run_all
from tfexplore.prediction.tasks.task import Pairs
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.preprocessing import Scaling
from tfexplore.runtime.model import Model
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count, format_list, shape_text
from tfexplore.utils.progress import progress
from tfexplore.utils.text_columns import TEXT

_CORNERS = ["ymin", "xmin", "ymax", "xmax"]
_CLEARLY_WORKING = 0.9  # A model that scores this well is fed correctly, even if it is very confident.


class Predictions(Displayable):
    """A model's predictions for some samples. `predict` returns this. Index it to get one prediction as a Sample.

    Attributes:
        task: "classification", "detection" or "segmentation", or None if the outputs are not understood.
        outputs: If `task` is None, the raw outputs for each sample, as a dict by name. Otherwise it is empty.
        preprocessing: The name of the preprocessing that was used.
        preprocessing_code: The source of a NumPy function that applies it, or None if it is your own function or data.
        complete: Whether every sample was tried. It is False after an interrupt.
        notes: Which preprocessing was used and why, how classes were matched, and any warnings.
    """

    def __init__(self, examples: Examples, predictor: Predictor, notes: list[str]) -> None:
        assert examples.samples
        self.graph, self.samples, self.notes = examples.model.graph, examples.samples, notes
        self.chosen_preprocessing, self.preprocessing = examples.preprocessing, examples.preprocessing.name
        scaling, target = examples.preprocessing, examples.image_input
        self.preprocessing_code = numpy_code(scaling, target) if isinstance(scaling, Scaling) and target else None
        self.answers: list[Answer | None] = []
        self.outputs: list[dict[str, Array]] = []
        self._truths: list[Answer | None] = []
        self._errors: dict[int, TfExploreError] = {}
        self._monitor = OutputMonitor()
        self._run(examples, predictor)
        self.decoder = predictor.decoder
        self.task = self.decoder.task.name if self.decoder else None
        self.complete = len(self) == len(self.samples)
        matched = predictor.match(self.answers, self._truths[: len(self)])
        self.truths, self.class_numbers = matched.truths, matched.numbers
        self.class_names = matched.names | predictor.names
        self.warnings = self._warnings()
        self.notes = [*self.warnings, *self.notes, *matched.notes, *self.samples.remarks]

    def _run(self, examples: Examples, predictor: Predictor) -> None:
        frame_of = cache(partial(measure_frame, examples))
        with progress("Predicting", len(examples), "image") as bar:
            try:
                for given, outputs in run_all(
                    partial(read_input, examples), examples.model.run_batch, range(len(examples))
                ):
                    answer = self._add(given, outputs, predictor)
                    if answer and (answer.mask or answer.boxes is not None) and (frame := frame_of(given.size)):
                        answer = frame.to_original(answer)
                    self.answers.append(answer)
                    bar.update()
            except KeyboardInterrupt:
                bar.update(bar.total - bar.n)
        if len(self._errors) == len(self.samples):
            raise self._errors[0]

    def _add(self, given: Input, outputs: dict[str, Array], predictor: Predictor) -> Answer | None:
        answer = None if given.error else predictor.decode(given.example, outputs)
        if given.error:
            self._errors[len(self)] = given.error
        else:
            self._monitor.add(given.example, outputs)
        if not predictor.decoder:
            self.outputs.append(predictor.by_key(outputs))
        else:
            self.outputs.clear()  # It may hold the empty outputs of unreadable samples.
        self._truths.append(predictor.truth(given.sample))
        return answer

    def _warnings(self) -> list[str]:
        warnings = []
        if not self.complete:
            warnings.append(f"The run was interrupted after {len(self):,} of {len(self.samples):,} samples.")
        if self._errors:
            index, error = next(iter(self._errors.items()))
            count = format_count(len(self._errors), "sample")
            warnings.append(
                f"Skipped {count} that could not be read, starting with {self.samples.name(index)}: {error}"
            )
        task = self.decoder.task if self.decoder else None
        if not (task and self.pairs and np.mean([task.score(*pair) for pair in self.pairs]) >= _CLEARLY_WORKING):
            warnings += self._monitor.warnings(task, list(filter(None, self.answers)))
        if not task and (outputs := next(filter(None, self.outputs), None)):
            shapes = format_list([f"{name} ({shape_text(value.shape)})" for name, value in outputs.items()], 6)
            warnings.append(
                f"The outputs are not of a known kind: {shapes}. They are in `outputs`. "
                "To decode them, pass a function as decode=."
            )
        return warnings

    def __repr__(self) -> str:
        return (
            f"<Predictions of {self.graph.name!r}: {self.task or 'raw outputs'}, {format_count(len(self), 'sample')}>"
        )

    def __len__(self) -> int:
        return len(self.answers)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, self.readable_indices)

    @property
    def readable_indices(self) -> list[int]:
        """The indices of the samples that could be read."""
        return [index for index in range(len(self)) if index not in self._errors]

    def __getitem__(self, index: int) -> Any:
        """Return a Sample with the predicted labels, boxes or masks. If `task` is None, return the raw outputs."""
        index = range(len(self))[index]
        if index in self._errors:
            raise self._errors[index]
        if (answer := self.reported(index)) is None:
            return self.outputs[index]
        source = self.samples[index]
        masks = answer.class_map(source.loaded().image.shape[:2]) if answer.mask else None
        labels = None if answer.mask else answer.labels[0] if answer.boxes is None else answer.labels
        predicted: Sample = source.altered(labels=labels, boxes=answer.boxes, masks=masks, class_names=self.class_names)
        return predicted

    def reported(self, index: int) -> Answer | None:
        """Return the part of a sample's prediction that the table lists."""
        answer, decoder = self.answers[index], self.decoder
        return decoder.task.reported(answer.above(decoder.min_reported_score)) if answer and decoder else None

    @cached_property
    def pairs(self) -> Pairs:
        """Each prediction that can be scored, with its truth."""
        return [(answer, truth) for answer, truth in zip(self.answers, self.truths, strict=True) if answer and truth]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per predicted class, object or region: sample (an index), label, name, score, and image (a name).

        A classifier has a row for each sample's top class. A detector also has the columns ymin, xmin, ymax and xmax,
        in 0..1. The score of a region is its share of the pixels.
        """
        corners = _CORNERS if self.task == "detection" else []
        rows = []
        for index in range(len(self)):
            answer, image = self.reported(index), self.samples.name(index)
            for row, label in enumerate(answer.labels.tolist() if answer else ()):
                assert answer
                box = [] if answer.boxes is None else answer.boxes[row].tolist()
                rows.append([index, label, self.class_names.get(label), answer.scores[row], *box, image])
        dtypes = {
            "sample": int,
            "label": int,
            "name": TEXT,
            "score": float,
            **dict.fromkeys(corners, float),
            "image": TEXT,
        }
        return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row per metric: metric, value, and the low and high ends of its 95% interval. Labels are needed."""
        measures = self.decoder.task.measures(self.pairs) if self.decoder and self.pairs else {}
        rows = [(name, *measure.estimate()) for name, measure in measures.items()]
        dtypes = {"metric": TEXT, "value": float, "low": float, "high": float}
        return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def predict(
    model: object,
    samples: object = None,
    *,
    preprocess: object = None,
    classes: object = None,
    decode: DecodeFunction | None = None,
) -> Predictions:
    """Run a model on images, decode its outputs, and score them if the images have labels.

    If the call is interrupted, the result has the samples that were finished.

    Args:
        model: A Graph, or anything that `load_graph` takes.
        samples: Images, in any form that `load_samples` takes. The default is the bundled photographs.
        preprocess: "0..255", "0..1", "-1..1", "torch" or "caffe"; a function from an RGB uint8 array to the model's
            input; or a Dataset or Pipeline, whose fixed steps are used. By default it is inferred.
        classes: The names of the model's classes, as a list, a dict or a file. By default they come from the model's
            metadata or from the samples.
        decode: A function for outputs of an unknown kind. It takes a dict of one image's outputs. It returns a score
            for each class, or a dict with "boxes", "scores" and "labels", or with "masks".
    """
    images = load_samples(PHOTOGRAPHS if samples is None else samples)
    with Model.open(load_graph(model)) as opened:
        examples = Examples(opened, images)
        if examples.samples is None:
            raise TfExploreError(
                f"{opened.graph.name} has no image input. Pass its inputs as a Dataset, or use tx.Session."
            )
        predictor = Predictor(opened, examples, classes, decode)
        notes = [*opened.notes, *apply_preprocessing(examples, preprocess, predictor), *examples.notes]
        return Predictions(examples, predictor, notes)
