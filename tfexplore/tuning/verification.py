"""Checks whether two models compute the same outputs, where they diverge if not, and which is faster."""

import math
from typing import Any

import numpy as np
import pandas as pd

from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.graph import load_graph
from tfexplore.prediction.output_checks import output_warnings
from tfexplore.prediction.predictor import Predictor
from tfexplore.runtime.benchmark import COMPARISON, SpeedComparison
from tfexplore.runtime.inputs.examples import UserFeeds
from tfexplore.runtime.model import Example, Model, time_models
from tfexplore.tuning.difference import Difference, format_snr
from tfexplore.tuning.examples import comparison_examples, first_examples, open_model
from tfexplore.tuning.layers import diverging_layer, layer_table, no_layers
from tfexplore.tuning.pairing import paired_inputs, paired_outputs
from tfexplore.utils.formatting import format_count, format_list, number

TOLERANCE = 1e-4  # Reordering float32 arithmetic causes errors well below this.
MIN_QUANTISED_DB = 20  # Rounding to 8 bits alone rarely explains an error above a tenth of the signal.
_MAX_EXAMPLES = 16
_EXAMPLES_FOR_LAYERS = 2
# The memory layout of its buffers can change a very fast model's speed by a tenth, so it is loaded several times.
_FAST_MODEL_MS, _RELOADS = 2, 5


class Verification:
    """The comparison of two models. `verify` returns this.

    Attributes:
        agrees: Whether every output of the first model has a counterpart within the tolerance.
        outputs: A row per output of the first model: name, counterpart, max_error, snr_db, agrees.
        layers: A row per layer of the second model that has a counterpart: name, op, counterpart, max_error, snr_db.
        parts_at: The layer where the models diverge, or None if the signal-to-noise ratio never drops sharply.
        speedup: How many times as fast the second model is. This is the median of the timing rounds, and `speedup_low`
            and `speedup_high` are their 5th and 95th percentiles.
        threads: The number of threads that each of the two models ran on.
        graph: The second model, with a node for each row of `layers`.
        notes: Which inputs were used, and what could not be compared.
    """

    def __init__(
        self, before: Model, after: Model, samples: object, feeds: UserFeeds, tolerance: float, preprocess: object
    ) -> None:
        self.names, self.tolerance = (before.graph.name, after.graph.name), tolerance
        self.threads = before.threads, after.threads
        self._is_quantised = before.is_quantised or after.is_quantised
        inputs = paired_inputs(before, after)
        counterparts = {name: after.input_nodes[other] for name, other in inputs.items()}
        self._source = comparison_examples(before, counterparts, samples, feeds, preprocess)
        self.preprocessing = self._source.preprocessing.name
        firsts = first_examples(self._source, counterparts, _MAX_EXAMPLES)
        examples = [(first, {other: first[name] for name, other in inputs.items()}) for first in firsts]
        self.notes = list(dict.fromkeys([*before.notes, *after.notes, *self._source.notes]))
        self.runs = len(examples)
        self._compare_outputs(before, after, examples)
        self._speed = _compare_speed(before, after, *examples[0])
        self.before_ms, self.after_ms, self.speedup, self.speedup_low, self.speedup_high, _ = self._speed
        self._compare_layers(before, after, examples[:_EXAMPLES_FOR_LAYERS])

    def __repr__(self) -> str:
        return "<Verification of {!r} and {!r}: they {}>".format(*self.names, "agree" if self.agrees else "differ")

    def verdict(self) -> str:
        """Return a few sentences that say whether the models agree, where they diverge, and which is faster."""
        return f"{self._describe_outputs()} {self._describe_speed()}"

    def chart(self) -> Any:
        """Return a Plotly figure of each layer's signal-to-noise ratio."""
        from tfexplore.tuning.charts import layer_chart  # Plotly is slow to import.

        return layer_chart(self.layers, self.parts_at)

    def _describe_outputs(self) -> str:
        inputs = format_count(self.runs, "input")
        if self.agrees:
            return (
                f"The outputs agree on {inputs}: no error exceeds {self.tolerance:g} times an output's largest value."
            )
        worst = self.outputs[~self.outputs["agrees"]].sort_values("snr_db", na_position="first").iloc[0]
        sentences = [f"The outputs differ on {inputs}: {worst['name']!r} {self._describe_error(worst)}."]
        if self.parts_at:
            sentences.append(f"The models diverge at the layer {self.parts_at!r}.")
        elif len(self.layers):
            sentences.append("No single layer causes the difference.")
        if self._is_quantised and worst["snr_db"] >= MIN_QUANTISED_DB:
            sentences.append("An error of this size is normal for quantisation. To accept it, raise the tolerance.")
        return " ".join(sentences)

    def _describe_error(self, output: "pd.Series[Any]") -> str:
        if pd.isna(output["counterpart"]):
            return "has no counterpart in the second model"
        if math.isnan(output["max_error"]):
            return "contains NaN"
        if math.isinf(output["max_error"]):
            return "has another shape, or values that cannot be compared"
        return (
            f"has errors of up to {number(output['max_error'])}, which is more than {self.tolerance:g} times its "
            f"largest value (signal-to-noise ratio: {format_snr(output['snr_db'])})"
        )

    def _describe_speed(self) -> str:
        first, second = self.names if len(set(self.names)) == 2 else ("the first model", "the second model")
        speed = self._speed
        factors = [speed.speedup, speed.low, speed.high]
        if speed.low <= 1 <= speed.high:
            summary = f"Neither model is clearly faster: {second} is {factors[0]:.2f} times as fast as {first}."
        elif speed.speedup > 1:
            summary = f"Timing shows that {second} is {factors[0]:.2f} times faster than {first}."
        else:
            factors = [1 / speed.speedup, 1 / speed.high, 1 / speed.low]
            summary = f"Timing shows that {second} is {factors[0]:.2f} times slower than {first}."
        return (
            f"{summary} This factor ranged from {factors[1]:.2f} to {factors[2]:.2f} (5th to 95th percentile of "
            f"{speed.rounds} timing rounds), on {format_threads(*self.threads)}."
        )

    def _compare_outputs(self, before: Model, after: Model, examples: list[tuple[Example, Example]]) -> None:
        expected = [before.run(first) for first, _ in examples]
        actual = [after.run(second) for _, second in examples]
        self.notes += output_warnings(Predictor(before, self._source), [first for first, _ in examples], expected)
        pairs, rows = paired_outputs(before, after, expected[0], actual[0]), []
        for name in before.outputs:
            found = Difference(math.nan, noise=math.nan)
            if name in pairs:
                found = Difference.over_runs((run[name] for run in expected), (run[pairs[name]] for run in actual))
            rows.append((name, pairs.get(name), found.max_error, found.snr_db, found.is_within(self.tolerance)))
        self.outputs = pd.DataFrame(rows, columns=["name", "counterpart", "max_error", "snr_db", "agrees"])
        self.agrees = bool(self.outputs["agrees"].all())
        if extra := [name for name in after.outputs if name not in pairs.values()]:
            self.notes.append(f"Only the second model has the output {format_list(extra)}.")

    def _compare_layers(self, before: Model, after: Model, examples: list[tuple[Example, Example]]) -> None:
        self.graph, self.layers, self.parts_at = after.graph, no_layers(), None
        try:
            with open_model(before.frozen) as first, open_model(after.frozen) as second:
                own = [(first.select_inputs(a), second.select_inputs(b)) for a, b in examples]
                self.graph, self.layers = second.graph, layer_table(first, second, own)
        except TfExploreError as error:
            self.notes.append(f"The layers could not be compared. {error}")
            return
        if self.layers.empty:
            self.notes.append(
                "The layers of the two models could not be matched, by name or by the size of their weights."
            )
        elif not self.agrees:
            self.parts_at = diverging_layer(self.layers, self.graph, self._is_quantised)


def format_threads(before: int, after: int) -> str:
    return format_count(after, "thread") if before == after else f"{before} and {after} threads respectively"


def verify(
    before: object,
    after: object,
    samples: object = None,
    *,
    feeds: UserFeeds = None,
    tolerance: float = TOLERANCE,
    preprocess: object = None,
) -> Verification:
    """Run two models on the same inputs, compare their outputs and layers, and time them.

    Args:
        before: The reference model: anything that `load_graph` takes, and that can run.
        after: The model to check.
        samples: Images, in any form that `load_samples` takes. The first 16 are used. The default is the bundled ones.
        feeds: Real values for other inputs, or for the image input instead, by either model's names. It may also be a
            list of such dicts.
        tolerance: The largest acceptable error, as a fraction of an output's largest value.
        preprocess: How images become the models' input, as for `predict`. By default it is inferred.
    """
    if not isinstance(tolerance, int | float) or not tolerance >= 0:
        raise TfExploreError(Argument("tolerance", tolerance), " is not valid. Use a fraction such as 0.01.")
    with open_model(load_graph(before)) as first, open_model(load_graph(after)) as second:
        return Verification(first, second, samples, feeds, tolerance, preprocess)


def _compare_speed(before: Model, after: Model, first_input: Example, second_input: Example) -> SpeedComparison:
    durations = [time_models([(before, first_input), (after, second_input)], COMPARISON)]
    if np.median(durations[0], axis=(0, 2)).max() < _FAST_MODEL_MS:
        for _ in range(_RELOADS):
            with open_model(after.graph) as second, open_model(before.graph) as first:
                durations.append(time_models([(first, first_input), (second, second_input)], COMPARISON))
    return SpeedComparison.of(np.concatenate(durations))
