"""Checks whether two models make the same predictions, where they diverge if not, and which is faster."""

from functools import cached_property
from typing import Any

import pandas as pd

from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.analysis.dropout import dropout_notes
from tfexplore.graph.graph import load_graph
from tfexplore.graph.op_types import op_category
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.output_checks import is_saturated
from tfexplore.prediction.tasks.detection import CONFIDENT_SCORE
from tfexplore.runtime.inputs.examples import Examples, UserFeeds
from tfexplore.runtime.model import Model
from tfexplore.tuning.baseline import Baseline
from tfexplore.tuning.conversion import Converter
from tfexplore.tuning.conversion_faults import calibration_warnings, output_order_warnings
from tfexplore.tuning.examples import comparison_examples, open_model
from tfexplore.tuning.layers import diverging_layer, layer_table, no_layers, pair_by_position
from tfexplore.tuning.output_comparison import OutputComparison
from tfexplore.tuning.pairing import paired_inputs
from tfexplore.tuning.prediction_change import check_max_drop, metrics_table
from tfexplore.tuning.sensitivity import layer_sensitivity, summarize_sensitivity
from tfexplore.tuning.speed import compare_speed, describe_speed
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count, format_list

TOLERANCE = 1e-4  # Reordering float32 arithmetic causes errors well below this.
_EXAMPLES_FOR_LAYERS = 2
_UNCERTAIN_INPUT = (
    "The preprocessing is uncertain, so this verdict may not hold for real input. A range that comes from a quantised "
    "model cannot reveal a wrong calibration. Provide labelled samples, or pass preprocess=."
)


class Verification(Displayable):
    """The comparison of two models. `verify` returns this.

    Attributes:
        agrees: With `max_drop`, whether the loss of accuracy is within it. Otherwise, whether every output is within
            the tolerance. It is False if the evidence is too weak to tell.
        metrics: A row per metric: metric, before, after, delta, and the low and high ends of delta's 95% interval.
            "agreement" needs no labels. The table is empty if the outputs are not understood.
        outputs: A row per output of the first model: name, counterpart, max_error, snr_db, agrees.
        layers: A row per layer of the second model that has a counterpart: name, op, counterpart, max_error, snr_db.
        diverges_at: The layer where the signal-to-noise ratio drops most, or None if it never drops sharply. Other
            layers may do as much harm; see `sensitivity`. `parts_at` is an alias.
        speedup: How many times as fast the second model is. This is the median of the timing rounds, and `speedup_low`
            and `speedup_high` are their 5th and 95th percentiles.
        threads: The number of threads that each of the two models ran on.
        graph: The second model, with a node for each row of `layers`.
        notes: Any warnings, which inputs were used, and what could not be compared.
    """

    def __init__(
        self,
        before: Model,
        after: Model,
        source: Examples,
        tolerance: float,
        max_drop: float | None,
        threads: int | None,
    ) -> None:
        self.names, self.threads = (before.graph.name, after.graph.name), (before.threads, after.threads)
        self.tolerance, self.max_drop, self.preprocessing = tolerance, max_drop, source.preprocessing.name
        self._original = before.graph
        self._comparison = comparison = OutputComparison(before, after, paired_inputs(before, after), source)
        self.outputs, self.runs = comparison.table(tolerance), len(comparison.examples)
        self.baseline = baseline = Baseline(source, comparison.run_before, max_drop)
        self.change = baseline.compare(comparison.run_after) if comparison.has_same_layout else None
        self.metrics = self.change.metrics if self.change else metrics_table([])
        self.warnings = [
            *baseline.warnings,
            *([] if source.is_preprocessing_certain or baseline.is_confirmed else [_UNCERTAIN_INPUT]),
            *calibration_warnings(after, [second for _, second in comparison.examples]),
            *output_order_warnings(before, after, comparison.pairs),
            *dict.fromkeys([*dropout_notes(before.graph), *dropout_notes(after.graph)]),
        ]
        self.notes = list(dict.fromkeys([*before.notes, *after.notes, *self.warnings, *source.notes, *baseline.notes]))
        if extra := [name for name in after.outputs if name not in comparison.pairs.values()]:
            self.notes.append(f"Only the second model has the output {format_list(extra)}.")
        self._speed = compare_speed(before, after, comparison.examples[0], threads)
        self.before_ms, self.after_ms, self.speedup, self.speedup_low, self.speedup_high, _ = self._speed
        self._compare_layers(before, after)
        self.agrees, self._reason = self._judge()

    def __repr__(self) -> str:
        return "<Verification of {!r} and {!r}: they {}>".format(*self.names, "agree" if self.agrees else "differ")

    @cached_property
    def changed(self) -> pd.DataFrame:
        """A row per sample whose prediction changed: sample (an index), image, and the classes before and after."""
        change, samples, rows = self.change, self.baseline.examples.samples, []
        for index in change.changed if change else ():
            assert change
            image = samples.name(index % len(samples)) if samples else None
            rows.append((index, image, *(self._class_names(each[index]) for each in (change.before, change.after))))
        return pd.DataFrame(rows, columns=["sample", "image", "before", "after"])

    def verdict(self) -> str:
        """Return a few sentences that say whether the models agree, how the predictions differ, and which is faster."""
        predictions = [self.change.describe(self.max_drop)] if self.change else []
        speed = describe_speed(self._speed, self.names, self.threads)
        return " ".join([self._reason, *predictions, *self.warnings, speed])

    def chart(self) -> Any:
        """Return a Plotly figure of each layer's signal-to-noise ratio."""
        from tfexplore.tuning.charts import layer_chart  # Plotly is slow to import.

        return layer_chart(self.layers, self.diverges_at)

    def sensitivity(self) -> pd.DataFrame:
        """Quantise one layer of the first model at a time, and return a row per layer, the most harmful first.

        The columns are name, op, harm, share, snr_db and cause. `harm` is the relative error of the outputs when that
        layer's weights and input are int8, and `share` is its part of the total. `attrs["summary"]` says what to do.
        """
        return self._sensitivity.copy()

    @cached_property
    def _sensitivity(self) -> pd.DataFrame:
        examples = [first for first, _ in self._comparison.examples]
        with open_model(self._original) as original:
            if not original.graph.packaging.format.uses_tensorflow_ops:
                return self._with_names_in_graph(original, layer_sensitivity(original, examples))
            with open_model(original.frozen) as frozen:
                converter = Converter(frozen, list(map(frozen.select_inputs, examples)), self.names[0])
                with converter.float_part() as part:
                    return self._with_names_in_graph(part, layer_sensitivity(part, converter.part_examples()))

    def _with_names_in_graph(self, ranked: Model, table: pd.DataFrame) -> pd.DataFrame:
        with open_model(self.graph) as shown:
            names = {other: name for name, [other] in pair_by_position(ranked, shown).items()}
        table["name"] = [name if name in self.graph else names.get(name, name) for name in table["name"]]
        table.attrs["summary"] = summarize_sensitivity(table)
        return table

    def _class_names(self, answer: Answer) -> str:
        assert self.change
        labels = self.change.task.reported(answer.above(CONFIDENT_SCORE)).labels.tolist()
        return ", ".join(self.baseline.class_names.get(label, str(label)) for label in labels)

    def _judge(self) -> tuple[bool, str]:
        if self.max_drop is None:
            return self._judge_outputs(self.tolerance)
        if self.change is None:
            agrees, reason = self._judge_outputs(max(self.tolerance, self.max_drop))
            return agrees, f"The predictions cannot be compared, so the limit applies to the outputs' error. {reason}"
        if self._comparison.are_within(TOLERANCE):
            return self._judge_outputs(TOLERANCE)
        if objection := self.change.objection(self.max_drop):
            return False, f"The second model is not accepted. {objection}{self._describe_divergence()}"
        if self.baseline.warnings:
            return False, "The second model is not accepted, because the first model's predictions prove too little."
        return True, "The second model is within the limit."

    def _judge_outputs(self, tolerance: float) -> tuple[bool, str]:
        inputs = format_count(self.runs, "input")
        if not self._comparison.are_within(tolerance):
            worst = self._comparison.describe_worst(tolerance)
            advice = " To judge by the predictions instead, set max_drop." if self.change else ""
            return False, f"The outputs differ on {inputs}: {worst}{self._describe_divergence()}{advice}"
        if self._outputs_hide_errors() and not self._last_layer_agrees(tolerance):
            return False, (
                f"The outputs are close on {inputs}, but that is no evidence: they are saturated or constant, and the "
                "last layer with weights differs or could not be compared."
            )
        return True, f"The outputs agree on {inputs}: no error exceeds {tolerance:g} times an output's largest value."

    def _outputs_hide_errors(self) -> bool:
        baseline = self.baseline
        is_flat = baseline.monitor.is_constant or is_saturated(baseline.task, list(baseline.answers.values()))
        return is_flat and not baseline.is_confirmed

    def _last_layer_agrees(self, tolerance: float) -> bool:
        layers = sorted(self.layers[["op", "snr_db"]].to_numpy(), key=lambda row: op_category(row[0]).applies_weights)
        return bool(layers and 10 ** (-layers[-1][1] / 20) <= max(tolerance, TOLERANCE))

    def _describe_divergence(self) -> str:
        if self.diverges_at:
            return f" The error grows most at the layer {self.diverges_at!r}."
        return " No single layer causes the difference." if len(self.layers) else ""

    def _compare_layers(self, before: Model, after: Model) -> None:
        self.graph, self.layers, examples = after.graph, no_layers(), self._comparison.examples[:_EXAMPLES_FOR_LAYERS]
        try:
            graphs = before.frozen, after.frozen
            # Each Session holds several copies of the weights, and TensorFlow's optimiser makes many more.
            before.close()
            after.close()
            with Model.open(graphs[0], optimize=False) as first, Model.open(graphs[1], optimize=False) as second:
                own = [(first.select_inputs(a), second.select_inputs(b)) for a, b in examples]
                self.graph, self.layers = second.graph, layer_table(first, second, own)
        except TfExploreError as error:
            self.notes.append(f"The layers could not be compared. {error}")
        else:
            if self.layers.empty:
                self.notes.append("The layers could not be matched, by name or by the size of their weights.")
        is_quantised = before.is_quantised or after.is_quantised
        differs = len(self.layers) and not self.outputs["agrees"].all()
        self.diverges_at = self.parts_at = diverging_layer(self.layers, self.graph, is_quantised) if differs else None


def verify(
    before: object,
    after: object,
    samples: object = None,
    *,
    feeds: UserFeeds = None,
    tolerance: float = TOLERANCE,
    preprocess: object = None,
    max_drop: float | None = None,
    threads: int | None = None,
) -> Verification:
    """Run two models on the same inputs, compare their predictions, outputs and layers, and time them.

    Args:
        before: The reference model: anything that `load_graph` takes, and that can run.
        after: The model to check.
        samples: Images, in any form that `load_samples` takes. With labels, accuracy is measured. The default is the
            bundled photographs.
        feeds: Real values for other inputs, or for the image input instead, by either model's names. It may also be a
            list of such dicts.
        tolerance: The largest acceptable error, as a fraction of an output's largest value.
        preprocess: How images become the models' input, as for `predict`. By default it is inferred.
        max_drop: The largest acceptable loss of accuracy, where 0.01 is one point. Without labels, it limits the share
            of predictions that change. If it is given, it decides `agrees` instead of the tolerance.
        threads: The number of threads for both models. By default each runs as it would be deployed.
    """
    if not isinstance(tolerance, int | float) or not tolerance >= 0:
        raise TfExploreError(Argument("tolerance", tolerance), " is not valid. Use a fraction such as 0.01.")
    if max_drop is not None:
        check_max_drop(max_drop)
    with open_model(load_graph(before), threads) as first, open_model(load_graph(after), threads) as second:
        counterparts = {name: second.input_nodes[other] for name, other in paired_inputs(first, second).items()}
        source = comparison_examples(first, counterparts, samples, feeds, preprocess)
        return Verification(first, second, source, tolerance, max_drop, threads)
