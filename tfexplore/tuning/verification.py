"""Whether two models compute the same, where they part if not, and which is faster."""

import math
from contextlib import closing
from typing import Any

import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import load_graph
from tfexplore.tuning.agreement import Disagreement, on_sameness, over_runs
from tfexplore.tuning.inputs import Example, Feeding, examples_for
from tfexplore.tuning.layers import layer_table, no_layers, parting_layer
from tfexplore.tuning.models import Model, Run
from tfexplore.tuning.pairing import paired_inputs, paired_outputs
from tfexplore.tuning.turns import Race, timed_rounds
from tfexplore.utils.formatting import counted, listed, number

TOLERANCE = 1e-4
LEAST_QUANTISED_DB = 20  # below this, quantising alone does not explain an error
_MOST_EXAMPLES = 16
_EXAMPLES_FOR_LAYERS = 2
_QUICK_MS, _FRESH_STARTS = 2, 5


class Verification:
    """Two models held against each other, as `verify` gives them.

    Attributes:
        agrees: Whether every output of the first model has a counterpart within the tolerance.
        outputs: A row per output of the first: name, counterpart, max_error, snr_db, agrees.
        layers: A row per layer of the second that has a counterpart: name, op, counterpart, max_error, snr_db.
        parts_at: The layer at which the agreement falls most; None if it never falls sharply.
        speedup: How many times as fast the second is. Nine rounds in ten lay from `speedup_low` to `speedup_high`.
        graph: The second model, with a node for each of `layers`.
        notes: What was made up, and what could not be compared.
    """

    def __init__(self, before: Model, after: Model, samples: object, feeds: Feeding, tolerance: float) -> None:
        self.names, self.tolerance = (before.graph.name, after.graph.name), tolerance
        self._is_quantised = before.is_quantised or after.is_quantised
        inputs = paired_inputs(before, after)
        twins = {name: after.graph[after.inputs[other]] for name, other in inputs.items()}
        firsts, notes = examples_for(before, twins, samples, feeds, _MOST_EXAMPLES)
        examples = [(first, {other: first[name] for name, other in inputs.items()}) for first in firsts]
        self.notes = list(dict.fromkeys([*before.notes, *after.notes, *notes]))
        self.runs = len(examples)
        self._compare_outputs(before, after, examples)
        runs = before.run_on(examples[0][0]), after.run_on(examples[0][1])
        timed = _race(before, after, runs)
        self.before_ms, self.after_ms, self.speedup, self.speedup_low, self.speedup_high = timed
        self._compare_layers(before, after, examples[:_EXAMPLES_FOR_LAYERS])

    def __repr__(self) -> str:
        return "<Verification of {!r} and {!r}: they {}>".format(*self.names, "agree" if self.agrees else "differ")

    def verdict(self) -> str:
        """Whether they agree, where they part, and which is faster, in words."""
        return f"{self._on_agreement()} {_on_speed(self.speedup, self.speedup_low, self.speedup_high)}"

    def chart(self) -> Any:
        """A Plotly figure of the agreement, layer by layer."""
        from tfexplore.tuning.charts import layer_chart  # Plotly is slow to import

        return layer_chart(self.layers, self.parts_at)

    def _on_agreement(self) -> str:
        inputs = counted(self.runs, "input")
        if self.agrees:
            return f"The outputs agree on {inputs}, to within {self.tolerance:g} of their largest value."
        worst = self.outputs[~self.outputs["agrees"]].sort_values("snr_db", na_position="first").iloc[0]
        if pd.isna(worst["counterpart"]):
            how = "has no counterpart"
        elif math.isfinite(worst["max_error"]):
            how = f"is off by up to {number(worst['max_error'])} ({worst['snr_db']:.1f} dB)"
            how += f", beyond the tolerance of {self.tolerance:g} times its largest value"
        else:
            how = (
                "has NaN" if math.isnan(worst["max_error"]) else "has another shape, or values that cannot be compared"
            )
        where = f" They part at {self.parts_at!r}." if self.parts_at else ""
        if len(self.layers) and not self.parts_at:
            where = " No one layer stands out."
        verdict = f"The outputs differ on {inputs}: {worst['name']!r} {how}.{where}"
        if self._is_quantised and worst["snr_db"] >= LEAST_QUANTISED_DB:
            verdict += " Quantising commonly costs that much; to accept it, raise the tolerance."
        return verdict

    def _compare_outputs(self, before: Model, after: Model, examples: list[tuple[Example, Example]]) -> None:
        right, other = (
            [before.results(first) for first, _ in examples],
            [after.results(second) for _, second in examples],
        )
        self.notes += on_sameness(right)
        pairs, rows = paired_outputs(before, after, right[0], other[0]), []
        for name in before.outputs:
            found = Disagreement(math.nan, noise=math.nan)
            if name in pairs:
                found = over_runs((each[name] for each in right), (each[pairs[name]] for each in other))
            rows.append((name, pairs.get(name), found.max_error, found.snr_db, found.is_within(self.tolerance)))
        self.outputs = pd.DataFrame(rows, columns=["name", "counterpart", "max_error", "snr_db", "agrees"])
        self.agrees = bool(self.outputs["agrees"].all())
        if extra := [name for name in after.outputs if name not in pairs.values()]:
            self.notes.append(f"Only the second model has the output {listed(extra)}.")

    def _compare_layers(self, before: Model, after: Model, examples: list[tuple[Example, Example]]) -> None:
        self.graph, self.layers, self.parts_at = after.graph, no_layers(), None
        try:
            with closing(Model(before.flat)) as first, closing(Model(after.flat)) as second:
                own = [({n: a[n] for n in first.inputs}, {n: b[n] for n in second.inputs}) for a, b in examples]
                self.graph, self.layers = second.graph, layer_table(first, second, own)
        except TfExploreError as error:
            self.notes.append(f"The layers could not be compared. {error}")
            return
        if self.layers.empty:
            self.notes.append("No layers could be paired, by name or by their weights' sizes.")
        elif not self.agrees:
            self.parts_at = parting_layer(self.layers, self.graph, self._is_quantised)


def _on_speed(speedup: float, low: float, high: float) -> str:
    interval = f"{speedup:.2f} times as fast ({low:.2f} to {high:.2f})"
    if low <= 1 <= high:
        return f"Neither is clearly faster: the second is {interval}."
    return f"The second is {'faster' if speedup > 1 else 'slower'}: {interval}."


def verify(
    before: object, after: object, samples: object = None, *, feeds: Feeding = None, tolerance: float = TOLERANCE
) -> Verification:
    """Run two models on the same inputs: compare their outputs and layers, and time them in turns.

    Args:
        before: The model that counts as right: anything that `load_graph` takes, and that runs.
        after: The model to judge.
        samples: Images, as `load_samples` takes them, of which the first 16 are used; by default the bundled ones.
        feeds: Real values for other inputs, or for the image instead, by either model's names; or a list of such.
        tolerance: The largest error that agrees, as a share of an output's largest value.
    """
    if not isinstance(tolerance, int | float) or not tolerance >= 0:
        raise TfExploreError(f"tolerance={tolerance!r} is no share. Give a number such as 0.01.")
    with closing(Model(load_graph(before))) as first, closing(Model(load_graph(after))) as second:
        return Verification(first, second, samples, feeds, tolerance)


def _race(before: Model, after: Model, runs: tuple[Run, Run]) -> Race:
    """Where its buffers happen to lie can change a quick model's speed by a tenth, so those are loaded afresh too."""
    rounds = before.backend().apply(timed_rounds, after.backend(), runs)
    for _ in range(_FRESH_STARTS if max(Race.of(rounds)[:2]) < _QUICK_MS else 0):
        with closing(Model(after.graph)) as second, closing(Model(before.graph)) as first:
            rounds += first.backend().apply(timed_rounds, second.backend(), runs)
    return Race.of(rounds)
