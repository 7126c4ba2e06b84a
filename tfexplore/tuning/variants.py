"""Builds faster and smaller variants of a model."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.analysis.dropout import dropout_notes
from tfexplore.graph.graph import load_graph
from tfexplore.protos.messages import GraphDef
from tfexplore.runtime.formats.repairs import RepairedGraph
from tfexplore.runtime.inputs.examples import Examples, UserFeeds
from tfexplore.runtime.model import Model
from tfexplore.runtime.precision import Precision
from tfexplore.runtime.split import Cut
from tfexplore.timing.measuring import measure
from tfexplore.tuning.batch_norm import fold_batch_norm
from tfexplore.tuning.combined_nms import combine_nms
from tfexplore.tuning.conversion import Converter
from tfexplore.tuning.difference import IDENTICAL_DB
from tfexplore.tuning.examples import comparison_examples, open_model, random_examples
from tfexplore.tuning.late_cast import resize_before_cast
from tfexplore.tuning.mixed import build_mixed
from tfexplore.tuning.prediction_change import check_max_drop
from tfexplore.tuning.speed import format_threads
from tfexplore.tuning.speed_up_result import GOALS, SpeedUpResult, Variant
from tfexplore.tuning.tidying import tidy
from tfexplore.tuning.variant_judge import Judgement, VariantJudge, with_metrics
from tfexplore.utils.formatting import format_count, format_list
from tfexplore.utils.progress import progress

_INT8_WEIGHTS, _MIXED = "int8 weights", "mixed"
_CONVERTED = (Precision.FLOAT32, Precision.FLOAT16, _INT8_WEIGHTS, Precision.DYNAMIC_RANGE, _MIXED, Precision.INT8)
# These apply only to some graphs. Each builds on the one before it.
_REWRITES = {"resize first": resize_before_cast, "combined NMS": combine_nms}
VARIANTS = tuple(map(str, ("tidied", "folded", *_REWRITES, *_CONVERTED)))
_MAX_CALIBRATION = 100


class _VariantBuilder:
    """Builds the wanted variants one at a time, and adds each to `result`."""

    def __init__(self, source: Examples, result: SpeedUpResult, max_drop: float, threads: int | None) -> None:
        self.original, self.result, self.threads = source.model, result, threads
        self._outputs = self.original.final_nodes
        self.calibration = random_examples(source, _MAX_CALIBRATION)
        self.judge = judge = VariantJudge(self.original, source, max_drop)
        result.preprocessing = source.preprocessing.name
        result.warnings = [*judge.baseline.warnings, *dropout_notes(self.original.graph)]
        result.warnings += filter(None, [judge.reason_to_accept_only_exact()])
        result.notes = [*self.original.notes, *result.warnings, *source.notes, *judge.baseline.notes]
        if count := len(judge.baseline.answers):
            result.notes.append(f"Predictions were compared on {format_count(count, 'input')}.")
        result.graphs["original"] = self.original.graph
        row = Variant("original", 0, 1, 1, 1, IDENTICAL_DB, self.original.size_bytes, acceptable=True)
        result.variants.append(with_metrics(row, judge.baseline.unchanged()))

    def build(self, wanted: list[str], bar: Any) -> None:
        def attempt(name: str, add: Callable[[], None]) -> None:
            if name in wanted:
                bar.set_postfix_str(name)
                try:
                    add()
                except TfExploreError as error:
                    self.result.variants.append(Variant(name, problem=str(error)))
                bar.update()

        repaired = self.original.graph_from_proto(RepairedGraph(self.original.frozen).proto, self.result.name)
        with self._open("tidied", tidy(repaired, self._outputs)) as tidied:
            attempt("tidied", partial(self._add, "tidied", tidied))
            proto, count = fold_batch_norm(tidied.graph, self._outputs, tidied.session.run)
        self._note(f"Batch norm or another scaling was folded into the weights of {format_count(count, 'layer')}.")
        with self._open("folded", proto) as folded, ExitStack() as opened:
            self.result.graphs["folded"] = folded.graph
            attempt("folded", partial(self._add, "folded", folded))
            rest = folded
            for name, rewrite in _REWRITES.items():
                if rewritten := rewrite(rest.graph, self._outputs):
                    model = opened.enter_context(self._open(name, rewritten))
                    attempt(name, partial(self._add, name, model))
                    rest = model if self._is_improvement(name, rest, model) else rest
                elif name in wanted:
                    bar.update()
            self.result.rest = rest.graph
            calibration = list(map(folded.select_inputs, self.calibration))
            converter = Converter(folded, calibration, self.result.name, self.threads, rest)
            for variant in map(str, _CONVERTED):
                attempt(variant, partial(self._add_converted, converter, variant))
        self._explain_slow_int8()

    def _open(self, variant: str, proto: GraphDef) -> Model:
        return open_model(self.original.graph_from_proto(proto, f"{self.result.name} ({variant})"), self.threads)

    def _is_improvement(self, name: str, before: Model, after: Model) -> bool:
        """Return whether later variants should build on a rewrite, and note what it gains."""
        try:
            speed = self.judge.speed_if_identical(before, after)
        except TfExploreError:
            speed = None
        if speed is None:
            self._note(f"The rewrite {name!r} is not used further, because its results could not be confirmed.")
            return False
        is_faster = speed.speedup > 1
        use = "so the variants after it include it" if is_faster else "so it is not used further"
        self._note(f"With the rewrite {name!r}, the graph is {speed.speedup:.2f} times as fast as without, {use}.")
        return is_faster

    def _add_converted(self, converter: Converter, name: str) -> None:
        judgement = None
        if name == _MIXED:
            model, judgement, kept = build_mixed(converter, self.judge, name)
            self._note(f"The mixed variant keeps {format_count(len(kept), 'layer')} in float.")
        elif name == _INT8_WEIGHTS:
            model = converter.quantize(name, has_float_arithmetic=True)
        else:
            model = converter.convert(Precision(name))
        if name == Precision.INT8:
            self._note(f"int8 was calibrated on {format_count(len(self.calibration), 'input')}, chosen at random.")
        if cut := converter.cut:
            self.result.cut = cut
            self._note(_describe_cut(cut, converter.reason))
        with model:
            self._add(name, model, judgement)

    def _add(self, name: str, model: Model, judgement: Judgement | None = None) -> None:
        self.result.graphs[name] = model.deployable_graph
        judgement = judgement or self.judge.judge(model)
        row, speed = self.judge.row(name, model, judgement)
        self.result.variants.append(row)
        self.result.original_ms.append(speed.before_ms)
        self.result.evidence[name] = judgement.evidence
        self._note(
            f"The original and the variants were timed on {format_threads(self.original.threads, model.threads)}."
        )

    def _note(self, note: str) -> None:
        if note not in self.result.notes:
            self.result.notes.append(note)

    def _explain_slow_int8(self) -> None:
        speedups = {row.variant: row.speedup for row in self.result.variants}
        if not speedups.get(Precision.INT8, float("nan")) < speedups.get(Precision.FLOAT32, float("nan")):
            return
        graph, reason = (
            self.result[Precision.INT8],
            "This CPU may lack fast int8 instructions, or the model may be too small.",
        )
        with suppress(TfExploreError):
            if (delegation := measure(graph, runs=1).delegation) and delegation.fallback:
                ops = format_list(sorted({graph[name].op for name in delegation.fallback}))
                reason = f"XNNPACK does not run its {ops} ops, so they use LiteRT's slower built-in kernels."
        self._note(f"int8 is not faster than float32 here. {reason}")


def _describe_cut(cut: Cut, reason: str) -> str:
    return (
        f"Only the part from {format_list(cut.inputs)} to {format_list(cut.outputs, 2)} was converted. {reason} The "
        "latencies and sizes include the rest, which runs in TensorFlow. The result's `code` runs the whole model."
    )


def _chosen_variants(variants: str | Iterable[str] | None) -> list[str]:
    names = list(VARIANTS if variants is None else [variants] if isinstance(variants, str) else variants)
    if unknown := [name for name in names if name not in ("original", *VARIANTS)]:
        raise unknown_name("variant", unknown[0], VARIANTS)
    return [name for name in VARIANTS if name in names]


def speed_up(
    graph: object,
    samples: object = None,
    *,
    feeds: UserFeeds = None,
    preprocess: object = None,
    max_drop: float = 0.01,
    goal: str = "latency",
    variants: Iterable[str] | None = None,
    threads: int | None = None,
) -> SpeedUpResult:
    """Build tidied, folded and TFLite variants of a model, and find the best one that keeps its accuracy.

    If the call is interrupted, the result has the variants that were finished.

    Args:
        graph: A TensorFlow model: anything that `load_graph` takes, and that can run.
        samples: Images for calibrating int8 and comparing predictions, in any form that `load_samples` takes. With
            labels, accuracy is measured. The default is the bundled photographs.
        feeds: Real values for other inputs, or for the image input instead, as a dict or a list of dicts.
        preprocess: How images become the model's input, as for `predict`. By default it is inferred.
        max_drop: The largest acceptable loss of accuracy, where 0.01 is one point. Without labels, it limits the share
            of predictions that change.
        goal: "latency" to choose the fastest acceptable variant, or "size" to choose the smallest.
        variants: The names of the variants to build. The default is all of them.
        threads: The number of threads for every model. By default each runs as it would be deployed.
    """
    check_max_drop(max_drop)
    if goal not in GOALS:
        raise unknown_name("goal", goal, GOALS)
    wanted, source = _chosen_variants(variants), load_graph(graph)
    if not source.packaging.format.uses_tensorflow_ops:
        raise TfExploreError(f"{source.name} is already converted. Pass the model that it was converted from.")
    result = SpeedUpResult(source.name, goal)
    with open_model(source, threads) as original:
        examples = comparison_examples(original, {}, samples, feeds, preprocess)
        builder = _VariantBuilder(examples, result, max_drop, threads)
        with progress("Variants", len(wanted), "variant") as bar:
            try:
                builder.build(wanted, bar)
                result.complete = True
            except KeyboardInterrupt:
                result.notes.insert(0, "The run was interrupted, so some variants are missing.")
                bar.update(len(wanted) - bar.n)
    return result
