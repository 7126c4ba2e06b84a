"""Builds faster variants of a model, and compares each with the original."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.prediction.output_checks import output_warnings
from tfexplore.prediction.predictor import Predictor
from tfexplore.runtime.benchmark import COMPARISON, SpeedComparison
from tfexplore.runtime.formats.repairs import RepairedGraph
from tfexplore.runtime.inputs.examples import UserFeeds
from tfexplore.runtime.model import Example, Model, time_models
from tfexplore.runtime.precision import Precision
from tfexplore.runtime.split import Cut, SplitModel
from tfexplore.tuning.batch_norm import fold_batch_norm
from tfexplore.tuning.conversion import Converter
from tfexplore.tuning.difference import IDENTICAL_DB, Difference, format_snr
from tfexplore.tuning.examples import comparison_examples, first_examples, open_model
from tfexplore.tuning.tidying import tidy
from tfexplore.tuning.verification import MIN_QUANTISED_DB, TOLERANCE, format_threads
from tfexplore.utils.formatting import format_count, format_list
from tfexplore.utils.progress import progress
from tfexplore.utils.text_columns import TEXT

_EXACT_VARIANTS = ("tidied", "folded", Precision.FLOAT32)
_VARIANTS = ("tidied", "folded", *Precision)
_MAX_CALIBRATION, _MAX_EVALUATION = 100, 16
_MIN_EXAMPLES_TO_SPLIT = 8


class Variant(NamedTuple):
    """A row of the table that `speed_up` returns."""

    variant: str
    latency_ms: float = math.nan
    speedup: float = math.nan
    low: float = math.nan
    high: float = math.nan
    snr_db: float = math.nan
    size_bytes: int | None = None
    problem: str | None = None
    cut_snr_db: float = math.nan


@dataclass(eq=False, repr=False)
class SpeedUpResult:
    """The variants of a model. `speed_up` returns this. Index it by a variant's name to get that variant's Graph.

    Attributes:
        cut: If only the middle of the model was converted, the `inputs` and `outputs` of that part. They are tensors
            of `result["folded"]`, which runs the rest.
        notes: Which inputs and how many threads were used, where the graph was cut, and other caveats.
    """

    name: str
    variants: list[Variant] = field(default_factory=list)
    graphs: dict[str, Graph] = field(default_factory=dict)
    cut: Cut | None = None
    preprocessing: str = ""
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        stopped = "" if self.complete else ", interrupted"
        return f"<SpeedUpResult of {self.name!r}: {format_count(len(self.variants[1:]), 'variant')}{stopped}>"

    def __getitem__(self, variant: str) -> Graph:
        if variant not in self.graphs:
            if problem := next((row.problem for row in self.variants if row.variant == variant), None):
                raise TfExploreError(f"There is no {variant} variant. {problem}")
            raise unknown_name("variant", variant, self.graphs)
        return self.graphs[variant]

    def chart(self) -> Any:
        """Return a Plotly figure of each variant's latency, error and size."""
        from tfexplore.tuning.charts import variant_chart  # Plotly is slow to import.

        return variant_chart(self.table)

    @property
    def complete(self) -> bool:
        """Whether all variants were tried. It is False after an interrupt."""
        return len(self.variants) > len(_VARIANTS)

    @property
    def table(self) -> pd.DataFrame:
        """A row per variant: variant, latency_ms, speedup, low, high, snr_db, size_bytes, problem.

        If the graph was cut, `cut_snr_db` is the signal-to-noise ratio at the end of the converted part.
        """
        table = pd.DataFrame(self.variants, columns=list(Variant._fields))
        table = table.astype({"size_bytes": "Int64", "problem": TEXT})
        return table if self.cut else table.drop(columns="cut_snr_db")


class _VariantBuilder:
    """Builds the variants one at a time, and adds each to `result`."""

    def __init__(self, original: Model, samples: object, feeds: UserFeeds, preprocess: object) -> None:
        self.original, self.result = original, SpeedUpResult(original.graph.name)
        source = comparison_examples(original, {}, samples, feeds, preprocess)
        examples = first_examples(source, {}, _MAX_CALIBRATION + _MAX_EVALUATION)
        self.result.preprocessing = source.preprocessing.name
        self.calibration, self.evaluation, split_note = _split_examples(examples)
        self.expected = [original.run(example) for example in self.evaluation]
        warnings = output_warnings(Predictor(original, source), self.evaluation, self.expected)
        self.result.notes = [*original.notes, *source.notes, split_note, *warnings]

    def build(self, advance: Callable[[], object]) -> None:
        original, name = self.original, self.result.name
        outputs = {original.graph[tensor].name for tensor in original.outputs.values()}
        repaired = original.graph_from_proto(RepairedGraph(original.frozen).proto, name)
        self.result.graphs["original"] = original.graph
        self.result.variants.append(Variant("original", math.nan, 1, 1, 1, IDENTICAL_DB, original.size_bytes))
        with open_model(original.graph_from_proto(tidy(repaired, outputs), f"{name} (tidied)")) as tidied:
            self._add("tidied", tidied)
            advance()
            proto, count = fold_batch_norm(tidied.graph, outputs, tidied.session.run)
        self.result.notes.append(
            f"Batch norm or another scaling was folded into the weights of {format_count(count, 'layer')}."
        )
        with open_model(original.graph_from_proto(proto, f"{name} (folded)")) as folded:
            self._add("folded", folded)
            advance()
            converter = Converter(folded, list(map(folded.select_inputs, self.calibration)), name)
            for precision in Precision:
                self._add_converted(converter, precision)
                advance()

    def _add_converted(self, converter: Converter, precision: Precision) -> None:
        try:
            with converter.convert(precision) as model:
                self._add(str(precision), model)
        except TfExploreError as error:
            self.result.variants.append(Variant(str(precision), problem=str(error)))
        if converter.cut and not self.result.cut:
            self.result.cut = converter.cut
            self.result.notes.append(_describe_cut(converter.cut, converter.reason))

    def _add(self, name: str, model: Model) -> None:
        self.result.graphs[name] = model.deployable_graph
        try:
            self.result.variants.append(self._evaluate(name, model))
        except TfExploreError as error:
            self.result.variants.append(Variant(name, problem=str(error)))

    def _evaluate(self, name: str, model: Model) -> Variant:
        examples = list(map(model.select_inputs, self.evaluation))
        actual = list(map(model.run, examples))
        differences = [
            Difference.over_runs((run[output] for run in self.expected), (run[output] for run in actual))
            for output in self.original.outputs
        ]
        snr_db = float(np.min([each.snr_db for each in differences]))
        speed = self._time(model, examples[0])
        is_close = all(each.is_within(TOLERANCE) for each in differences)
        is_acceptable = is_close if name in _EXACT_VARIANTS else snr_db >= MIN_QUANTISED_DB
        problems = [] if is_acceptable else [_describe_error(differences)]
        if speed.high < 1:
            problems.append("This variant is slower than the original.")
        cut_snr_db = _snr_at_cut(model, examples) if isinstance(model, SplitModel) else math.nan
        timing = speed.after_ms, speed.speedup, speed.low, speed.high
        return Variant(name, *timing, snr_db, model.size_bytes, " ".join(problems) or None, cut_snr_db)

    def _time(self, model: Model, example: Example) -> SpeedComparison:
        speed = SpeedComparison.of(time_models([(self.original, self.evaluation[0]), (model, example)], COMPARISON))
        if math.isnan(self.result.variants[0].latency_ms):
            self.result.variants[0] = self.result.variants[0]._replace(latency_ms=speed.before_ms)
        threads = format_threads(self.original.threads, model.threads)
        if (note := f"The original and the variants were timed on {threads}.") not in self.result.notes:
            self.result.notes.append(note)
        return speed


def _split_examples(examples: list[Example]) -> tuple[list[Example], list[Example], str]:
    """Return the examples for calibration, those for evaluation, and a note that says how many there are."""
    if len(examples) < _MIN_EXAMPLES_TO_SPLIT:
        note = (
            f"Calibration and evaluation used the same {format_count(len(examples), 'input')}. Provide at least "
            f"{_MIN_EXAMPLES_TO_SPLIT}, so that they can use different ones."
        )
        return examples, examples, note
    count = min(_MAX_EVALUATION, len(examples) // 2)
    held_out = range(0, len(examples), len(examples) // count)[:count]  # A data set is often sorted by class.
    calibration = [example for index, example in enumerate(examples) if index not in held_out]
    note = (
        f"int8 was calibrated on {format_count(len(calibration), 'input')}, and errors were measured on {count} others."
    )
    return calibration, [examples[index] for index in held_out], note


def _snr_at_cut(model: SplitModel, examples: list[Example]) -> float:
    expected, actual = (
        [np.asarray(value) for example in examples for value in each.tensors(example, model.cut.outputs)]
        for each in (model.whole, model)
    )
    return Difference.over_runs(expected, actual).snr_db


def _describe_error(differences: list[Difference]) -> str:
    if any(math.isnan(each.max_error) for each in differences):
        return "An output contains NaN."
    if any(math.isinf(each.max_error) for each in differences):
        return "An output has another shape than the original's, or values that cannot be compared."
    worst = format_snr(min(each.snr_db for each in differences))
    return f"The outputs differ from the original's. The lowest signal-to-noise ratio is {worst}."


def _describe_cut(cut: Cut, reason: str) -> str:
    return (
        f"Only the part from {format_list(cut.inputs)} to {format_list(cut.outputs, 2)} was converted. {reason} The "
        "latencies and sizes include the rest, which runs in TensorFlow. A small error can reorder a detector's "
        "outputs, so also see the column cut_snr_db: the signal-to-noise ratio at the end of the converted part."
    )


def speed_up(
    graph: object, samples: object = None, *, feeds: UserFeeds = None, preprocess: object = None
) -> SpeedUpResult:
    """Build tidied, folded and TFLite variants of a model, and verify and time each one.

    If the call is interrupted, the result has the variants that were finished.

    Args:
        graph: A TensorFlow model: anything that `load_graph` takes, and that can run.
        samples: Images for calibrating int8 and measuring errors, in any form that `load_samples` takes. The default
            is the bundled ones.
        feeds: Real values for other inputs, or for the image input instead, as a dict or a list of dicts.
        preprocess: How images become the model's input, as for `predict`. By default it is inferred.
    """
    source = load_graph(graph)
    if not source.packaging.format.uses_tensorflow_ops:
        raise TfExploreError(f"{source.name} is already converted. Pass the model that it was converted from.")
    with open_model(source) as original:
        builder = _VariantBuilder(original, samples, feeds, preprocess)
        with progress("Variants", len(_VARIANTS), "variant") as bar:
            try:
                builder.build(bar.update)
            except KeyboardInterrupt:
                builder.result.notes.insert(0, "The run was interrupted, so some variants are missing.")
                bar.update(len(_VARIANTS) - bar.n)
    return builder.result
