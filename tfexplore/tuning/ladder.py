"""Builds faster forms of a model, and holds each against the original."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.tensors import Tensor
from tfexplore.runtime.precision import Precision
from tfexplore.runtime.repairs import Runnable
from tfexplore.runtime.split import Cut
from tfexplore.tuning.agreement import Disagreement, on_sameness, over_runs
from tfexplore.tuning.batch_norm import folded
from tfexplore.tuning.converted import Converter, Split
from tfexplore.tuning.inputs import Example, Feeding, examples_for
from tfexplore.tuning.models import Model
from tfexplore.tuning.tidying import tidied
from tfexplore.tuning.turns import Race, timed_rounds
from tfexplore.tuning.verification import LEAST_QUANTISED_DB, TOLERANCE
from tfexplore.utils.formatting import counted, listed
from tfexplore.utils.progress import progress
from tfexplore.utils.text_columns import TEXT

ORIGINAL = "original"
_EXACT = ("tidied", "folded", Precision.FLOAT32)
_VARIANTS = ("tidied", "folded", *Precision)
_MOST_EXAMPLES, _MOST_JUDGED = 116, 16
_ENOUGH_TO_SPLIT = 8


class Rung(NamedTuple):
    """A row of the ladder's table."""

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
class Ladder:
    """Forms of one model, as `speed_up` gives them. Index it by a variant's name for its Graph, to run or to save.

    Attributes:
        cut: If only a middle part was converted, its `inputs` and `outputs` in `ladder["folded"]`, which runs the rest.
        notes: What was made up, where the graph was cut, and other caveats.
    """

    name: str
    rungs: list[Rung] = field(default_factory=list)
    graphs: dict[str, Graph] = field(default_factory=dict)
    cut: Cut | None = None
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        stopped = "" if self.complete else ", interrupted"
        return f"<Ladder of {self.name!r}: {counted(len(self.rungs[1:]), 'variant')}{stopped}>"

    def chart(self) -> Any:
        """A Plotly figure of latency against error, with sizes."""
        from tfexplore.tuning.charts import ladder_chart  # Plotly is slow to import

        return ladder_chart(self.table)

    def __getitem__(self, variant: str) -> Graph:
        if variant not in self.graphs:
            if problem := next((rung.problem for rung in self.rungs if rung.variant == variant), None):
                raise TfExploreError(f"There is no {variant} variant. {problem}")
            raise unknown_name("variant", variant, self.graphs)
        return self.graphs[variant]

    @property
    def complete(self) -> bool:
        """False if it was interrupted."""
        return len(self.rungs) > len(_VARIANTS)

    @property
    def table(self) -> pd.DataFrame:
        """A row per variant: variant, latency_ms, speedup, low, high, snr_db, size_bytes, problem.

        Where the graph was cut, `cut_snr_db` has the agreement at the end of the converted part.
        """
        table = pd.DataFrame(self.rungs, columns=list(Rung._fields)).astype({"size_bytes": "Int64", "problem": TEXT})
        return table if self.cut else table.drop(columns="cut_snr_db")


class _Climb:
    def __init__(self, original: Model, samples: object, feeds: Feeding) -> None:
        self.original, self.ladder = original, Ladder(original.graph.name)
        examples, notes = examples_for(original, {}, samples, feeds, _MOST_EXAMPLES)
        held_out = min(_MOST_JUDGED, len(examples) // 2) if len(examples) >= _ENOUGH_TO_SPLIT else 0
        # Every few, since a data set is often sorted by class.
        judged = range(0, len(examples), len(examples) // held_out)[:held_out] if held_out else range(len(examples))
        self.judged = [examples[index] for index in judged]
        self.calibration = [each for index, each in enumerate(examples) if not held_out or index not in judged]
        used = f"int8 is calibrated on {counted(len(self.calibration), 'input')}, and errors are measured on "
        used += f"{held_out} others." if held_out else f"the same. Give {_ENOUGH_TO_SPLIT} or more to keep them apart."
        self.ladder.notes = [*original.notes, *notes, used]
        self.right = [original.results(example) for example in self.judged]
        self.ladder.notes += on_sameness(self.right)

    def run(self, advance: Callable[[], object]) -> None:
        original, name = self.original, self.ladder.name
        outputs = {original.graph[tensor].name for tensor in original.outputs.values()}
        frozen = original.like(Runnable(original.flat).proto, name)  # repaired, so that TensorFlow imports it
        self.ladder.graphs[ORIGINAL] = original.graph
        self.ladder.rungs.append(
            Rung(ORIGINAL, math.nan, 1, 1, 1, Disagreement().snr_db, original.flat.proto.ByteSize())
        )
        with closing(Model(original.like(tidied(frozen, outputs), f"{name} (tidied)"))) as tidy:
            self.judge("tidied", tidy)
            advance()
            proto, count = folded(tidy.graph, outputs, tidy.session.run)
        self.ladder.notes.append(
            f"Folding took {counted(count, 'batch norm or scale', 'batch norms or scales')} into weights."
        )
        with closing(Model(original.like(proto, f"{name} (folded)"))) as lean:
            self.judge("folded", lean)
            advance()
            converter = Converter(lean, [_taken_by(lean, example) for example in self.calibration], name)
            for precision in Precision:
                self.convert(converter, precision)
                advance()

    def convert(self, converter: Converter, precision: Precision) -> None:
        try:
            with closing(converter.converted(precision)) as model:
                self.judge(str(precision), model)
        except TfExploreError as error:
            self.ladder.rungs.append(Rung(str(precision), problem=str(error)))
        if converter.cut and not self.ladder.cut:
            self.ladder.cut = converter.cut
            self.ladder.notes.append(_on_cut(converter.cut, converter.reason))

    def judge(self, variant: str, model: Model | Split) -> None:
        self.ladder.graphs[variant] = model.graph
        try:
            rung = self.rung_of(variant, model)
        except TfExploreError as error:
            rung = Rung(variant, problem=str(error))
        self.ladder.rungs.append(rung)

    def rung_of(self, variant: str, model: Model | Split) -> Rung:
        examples = [_taken_by(model, example) for example in self.judged]
        results = [model.results(example) for example in examples]
        found = [over_runs((r[name] for r in self.right), (r[name] for r in results)) for name in self.original.outputs]
        snr_db = float(np.min([each.snr_db for each in found]))
        runs = self.original.run_on(self.judged[0]), model.run_on(examples[0])
        timed = Race.of(self.original.backend().apply(timed_rounds, model.backend(), runs))
        first = self.ladder.rungs[0]
        if math.isnan(first.latency_ms):
            self.ladder.rungs[0] = first._replace(latency_ms=timed.before_ms)
        is_exact = (
            all(each.is_within(TOLERANCE) for each in found) if variant in _EXACT else snr_db >= LEAST_QUANTISED_DB
        )
        cut_snr_db = model.disagreement_at_cut(examples).snr_db if isinstance(model, Split) else math.nan
        problems = [] if is_exact else [_on_inexactness(found)]
        problems += ["It is slower than the original."] if timed.high < 1 else []
        return Rung(variant, timed.after_ms, *timed[2:], snr_db, _size(model), " ".join(problems) or None, cut_snr_db)


def _taken_by(model: Model | Split, example: Example) -> Example:
    """Without the inputs that only an assert read."""
    return {name: example[name] for name in model.inputs}


def _size(model: Model | Split) -> int:
    graph = model.graph
    size = len(graph.packaging.file.data) if graph.packaging.file else graph.proto.ByteSize()
    if isinstance(model, Split):
        whole = model.whole
        rest = whole.session.needed_for(
            [whole.graph.tensor(t) for t in (*whole.outputs.values(), *model.cut.inputs)],
            set(map(Tensor.named, model.cut.outputs)),
        )
        size += sum(whole.graph[name].proto.ByteSize() for name in rest)
    return size


def _on_inexactness(found: list[Disagreement]) -> str:
    if any(math.isnan(each.max_error) for each in found):
        return "An output has NaN."
    if any(math.isinf(each.max_error) for each in found):
        return "It is inexact: an output has another shape, or values that cannot be compared."
    return f"It is inexact: its worst output agrees to {min(each.snr_db for each in found):.0f} dB."


def _on_cut(cut: Cut, reason: str) -> str:
    return (
        f"The whole graph does not convert. {reason} So TFLite takes the part from {listed(cut.inputs)} to "
        f"{listed(cut.outputs, 2)}. The rest stays in TensorFlow, and counts in each latency and size. If it "
        "sorts or selects, as a detector's does, a small error reorders the outputs, and cut_snr_db says more."
    )


def speed_up(graph: object, samples: object = None, *, feeds: Feeding = None) -> Ladder:
    """Build tidied, folded and TFLite forms of a model, and verify and time each. An interrupt keeps the finished ones.

    Args:
        graph: A TensorFlow model: anything that `load_graph` takes, and that runs.
        samples: Images to calibrate int8 and to measure errors on, as `load_samples` takes them; by default the
            bundled ones.
        feeds: Real values for other inputs, or for the image instead, by name; or a list of such.
    """
    source = load_graph(graph)
    if source.packaging.file:
        raise TfExploreError(f"{source.name} is converted already. Give the model that it was made from.")
    with closing(Model(source)) as original:
        climb = _Climb(original, samples, feeds)
        with progress("Variants", len(_VARIANTS), "variant") as bar:
            try:
                climb.run(bar.update)
            except KeyboardInterrupt:
                climb.ladder.notes.insert(0, "It was interrupted, so some variants are missing.")
                bar.update(len(_VARIANTS) - bar.n)
    return climb.ladder
