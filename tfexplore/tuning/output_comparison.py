"""Compares the output tensors of two models on a few examples."""

import math
from collections.abc import Sequence

import pandas as pd

from tfexplore.graph.tensors import Array
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.model import Example, Model
from tfexplore.tuning.conversion_faults import shared_scale_advice
from tfexplore.tuning.difference import Difference, format_snr
from tfexplore.tuning.examples import as_real_values, random_examples
from tfexplore.tuning.pairing import paired_outputs
from tfexplore.utils.formatting import number, percent

_MAX_EXAMPLES = 16


class OutputComparison:
    """`inputs` maps the first model's input names to the second's.

    Attributes:
        examples: The values that each of the two models was fed.
        pairs: The second model's name for each output of the first that has a counterpart.
        differences: The difference in each output of the first model.
    """

    def __init__(
        self, before: Model, after: Model, inputs: dict[str, str], source: Examples, has_same_names: bool = False
    ) -> None:
        self._before, self._after, self._inputs = before, after, inputs
        self.examples = list(map(self._for_both, random_examples(source, _MAX_EXAMPLES)))
        expected = [before.run(first) for first, _ in self.examples]
        actual = [after.run(second) for _, second in self.examples]
        same_names = {name: name for name in before.outputs}
        self.pairs = same_names if has_same_names else paired_outputs(before, after, expected[0], actual[0])
        self.differences = dict.fromkeys(before.outputs, Difference(math.nan, noise=math.nan))
        for name, other in self.pairs.items():
            self.differences[name] = Difference.over_runs((run[name] for run in expected), (r[other] for r in actual))
        # The number of detections may differ, but the other axes must not, or one decoder cannot serve both models.
        self.has_same_layout = all(
            name in self.pairs and _layout(value) == _layout(actual[0][self.pairs[name]])
            for name, value in expected[0].items()
        )

    def _for_both(self, example: Example) -> tuple[Example, Example]:
        first = as_real_values(example, self._before.input_nodes)
        second = as_real_values({other: first[name] for name, other in self._inputs.items()}, self._after.input_nodes)
        return first, second

    def run_before(self, examples: Sequence[Example]) -> list[dict[str, Array]]:
        return self._before.run_batch([self._for_both(each)[0] for each in examples])

    def run_after(self, examples: Sequence[Example]) -> list[dict[str, Array]]:
        """Run the second model as if it had the first one's input and output names."""
        results = self._after.run_batch([self._for_both(each)[1] for each in examples])
        return [{name: outputs[other] for name, other in self.pairs.items()} for outputs in results]

    def are_within(self, tolerance: float) -> bool:
        return all(each.is_within(tolerance) for each in self.differences.values())

    def table(self, tolerance: float) -> pd.DataFrame:
        rows = [
            (name, self.pairs.get(name), found.max_error, found.snr_db, found.is_within(tolerance))
            for name, found in self.differences.items()
        ]
        return pd.DataFrame(rows, columns=["name", "counterpart", "max_error", "snr_db", "agrees"])

    def describe_worst(self, tolerance: float) -> str:
        """Return a sentence about the output that differs most, of those beyond the tolerance."""
        name = self.table(tolerance).query("not agrees").sort_values("snr_db", na_position="first")["name"].iloc[0]
        found = self.differences[name]
        if name not in self.pairs:
            return f"{name!r} has no counterpart in the second model."
        if math.isnan(found.max_error):
            return f"{name!r} contains NaN."
        if math.isinf(found.max_error):
            return f"{name!r} has another shape, or values that cannot be compared."
        if found.max_error <= tolerance * found.peak:
            error = percent(found.small_range_error)
            problem = f"{name!r} has parts of very different ranges, and the smaller ones are off by up to {error}."
        else:
            problem = (
                f"{name!r} has errors of up to {number(found.max_error)}, which is more than {tolerance:g} times its "
                f"largest value (signal-to-noise ratio: {format_snr(found.snr_db)})."
            )
        advice = shared_scale_advice(self._after, self.pairs[name]) if found.small_range_error > tolerance else None
        return f"{problem} {advice}" if advice else problem


def _layout(value: Array) -> tuple[int, ...]:
    return value.ndim, *value.shape[2:]
