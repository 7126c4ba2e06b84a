"""The variants that `speed_up` built, and the choice of the best one."""

import math
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph
from tfexplore.runtime.split import Cut
from tfexplore.tuning.split_code import split_model_code
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count, format_si, milliseconds, percent
from tfexplore.utils.text_columns import TEXT

GOALS = {"latency": "latency_ms", "size": "size_bytes"}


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
    accuracy: float = math.nan
    drop: float = math.nan
    agreement: float = math.nan
    acceptable: bool = False


@dataclass(eq=False, repr=False)
class SpeedUpResult(Displayable):
    """The variants of a model. `speed_up` returns this. Index it by a variant's name to get that variant's Graph.

    Attributes:
        cut: If only the middle of the model was converted, the `inputs` and `outputs` of that part. They are tensors
            of `result["folded"]`.
        complete: Whether all variants were tried. It is False after an interrupt.
        notes: Any warnings, which inputs and how many threads were used, and where the graph was cut.
    """

    name: str
    goal: str = "latency"
    variants: list[Variant] = field(default_factory=list)
    graphs: dict[str, Graph] = field(default_factory=dict)
    original_ms: list[float] = field(default_factory=list)  # The original's latency beside each variant.
    evidence: dict[str, str] = field(default_factory=dict)  # How each variant's predictions compare.
    cut: Cut | None = None
    rest: Graph | None = None  # The fastest graph that can run the parts outside the cut.
    complete: bool = False
    preprocessing: str = ""
    warnings: list[str] = field(default_factory=list)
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

    @property
    def table(self) -> pd.DataFrame:
        """A row per variant.

        The columns are variant, latency_ms, speedup, low, high, snr_db, size_bytes, problem, accuracy, drop, agreement
        and acceptable. If the graph was cut, `cut_snr_db` is the signal-to-noise ratio after the converted part.
        """
        table = pd.DataFrame(self.variants, columns=list(Variant._fields))
        table = table.astype({"size_bytes": "Int64", "problem": TEXT, "acceptable": bool})
        # The machine's speed drifts, so latencies that were measured at different times could contradict the speed-ups.
        table["latency_ms"] = statistics.median(self.original_ms or [math.nan]) / table["speedup"]
        return table if self.cut else table.drop(columns="cut_snr_db")

    @property
    def best(self) -> str:
        """The name of the fastest acceptable variant or, if the goal is "size", the smallest. It may be "original"."""
        ranked = self.table.query("acceptable").sort_values([GOALS[self.goal], *GOALS.values()], kind="stable")
        return str(next(iter(ranked["variant"]), "original"))

    @property
    def code(self) -> str:
        """If the graph was cut, Python source that runs the whole model from the files that `save` writes."""
        return split_model_code(self.rest, self.cut) if self.cut and self.rest else ""

    def verdict(self) -> str:
        """Return a few sentences that name the best variant, and give the evidence for it."""
        rows, best = self.table.set_index("variant"), self.best
        if best == "original":
            return f"No acceptable variant is {'smaller' if self.goal == 'size' else 'faster'} than the original."
        row: Any = rows.loc[best]
        size = (
            f"{format_si(row['size_bytes'], 'B')}, which is {percent(row['size_bytes'] / rows['size_bytes'].iloc[0])}"
        )
        return (
            f"The best acceptable variant is {best}. It takes {milliseconds(row['latency_ms'])}, and is "
            f"{row['speedup']:.2f} times as fast as the original. Its size is {size} of the original's. "
            f"{self.evidence[best]}"
        )

    def chart(self) -> Any:
        """Return a Plotly figure of each variant's accuracy against its latency."""
        from tfexplore.tuning.charts import variant_chart  # Plotly is slow to import.

        return variant_chart(self.table)

    def save(self, path: PathLike) -> Path:
        """Write the best variant, and return the file's path.

        If only the middle of the model was converted, the rest is written beside it, with "_rest.pb" as its ending.

        Args:
            path: The file to write. If it has no suffix, it gets the right one, which is .tflite or .pb.
        """
        graph, path = self[self.best], Path(path)
        is_converted = not graph.packaging.format.uses_tensorflow_ops
        path = path if path.suffix else path.with_suffix(".tflite" if is_converted else ".pb")
        if is_converted != (path.suffix.lower() == ".tflite"):
            suffix = ".tflite" if is_converted else ".pb"
            raise TfExploreError(f"The best variant is {self.best}, so the name of its file must end in {suffix}.")
        if is_converted and self.cut and self.rest:
            self.rest.save(path.with_name(f"{path.stem}_rest.pb"))
        return graph.save(path)
