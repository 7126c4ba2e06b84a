"""Extracts the stages of a tf.data data set from a capture, and the ops that ran in each stage.

An iterator's span is named by its path from the consumer, as in Iterator::Root::Prefetch::Map. An asynchronous stage
(one that "works ahead") only waits in that span, which ends with a "Consume" span. Its work starts in "Produce" spans
on a second thread, which call the stage's function. The function's ops run on a third thread, in executor spans that
have the same id as the call.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.readers.capture.host import graph_and_eager_events
from tfexplore.timing.readers.capture.spans import NODE_AND_TYPE, Span, nested
from tfexplore.timing.readers.events import without_callers

_ITERATOR = "Iterator::"
_FUNCTION = "InstantiatedCapturedFunction::"
_EXECUTOR = ("ExecutorState::Process", "ExecutorDoneCallback")
# Only these three stages use the number to identify an input. Other stages use it to count epochs or files.
_NUMBERED_INPUT = re.compile(r"(?<!Zip)(?<!Concatenate)(?<!DirectedInterleave)\[\d+\]")


@dataclass(eq=False)
class TracedStage:
    path: str
    own_us: float = 0  # the time in the stage's iterator, excluding the iterators of its inputs
    function_us: float = 0  # the time that the executor spent in the stage's function
    works_ahead: bool = False
    calls: list[Span] = field(default_factory=list)
    ops: list[OpEvent] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.path.rpartition("::")[2]

    @property
    def work_us(self) -> float:
        work = self.function_us if self.works_ahead else self.own_us
        return max(work, sum(event.duration_us for event in self.ops))

    def stat(self, name: str) -> str:
        return self.calls[-1].stats.get(name, "") if self.calls else ""


def traced_stages(spans: Sequence[Span]) -> list[TracedStage]:
    """Return the stages, each after its inputs. The list is empty if the capture has no iterator."""
    if not any(span.full_name.startswith(_ITERATOR) for span in spans):
        return []
    tree = list(nested(filter(_is_relevant, spans)))
    stages: dict[str, TracedStage] = {}
    owners = {index: stages.setdefault(path, TracedStage(path)) for index, path in _paths(tree).items()}
    _add_iterators(tree, owners)
    _add_functions(tree, owners)
    if batching := [stage for stage in stages.values() if stage.kind == "ParallelBatch"]:
        for stage in batching:
            stage.function_us += _copying_us(spans) / len(batching)
    return sorted(stages.values(), key=lambda stage: f"{stage.path}~")  # "~" sorts after "::" and "[".


def elements_taken(spans: Sequence[Span], stages: Sequence[TracedStage]) -> int:
    """Return the number of elements that the data set produced.

    The last call of each epoch returns no element. If the capture records element sizes, that call has no size.
    """
    calls = next(stage.calls for stage in reversed(stages) if stage.calls)
    sized = ["element_size" in span.stats for span in spans if span.name == "IteratorGetNextOp::DoCompute"]
    return max(1, len(calls) - (sized.count(False) if any(sized) else 0))


def _copying_us(spans: Sequence[Span]) -> float:
    """Return the time of the tasks in tf.data's thread pool that run no function.

    A parallel batch copies its elements in such tasks. They have no span, only a mark at each end.
    """
    total, starts = 0.0, dict[int, float]()
    for span in sorted((span for span in spans if span.lane.startswith("tf_data_private")), key=lambda s: s.start_us):
        if span.name.endswith("StartRegion"):
            starts[span.thread] = span.start_us
        elif span.name.endswith("StopRegion"):
            total += span.start_us - starts.pop(span.thread, span.start_us)
        elif _is_relevant(span):
            starts.pop(span.thread, None)
    return total


def _is_relevant(span: Span) -> bool:
    name = span.full_name
    is_data = name.startswith((_ITERATOR, _FUNCTION, *_EXECUTOR)) or name.endswith(("Produce", "Consume"))
    return is_data or bool(NODE_AND_TYPE.fullmatch(name))


def _paths(tree: list[tuple[Span, int | None]]) -> dict[int, str]:
    """Return the stage path of each iterator span and each "Produce" span, by position in `tree`.

    A "Produce" span belongs to the stage that reads the iterator nested inside the span.
    """
    paths = {}
    for index, (span, parent) in enumerate(tree):
        if span.full_name.startswith(_ITERATOR):
            path = paths[index] = _NUMBERED_INPUT.sub("[]", span.full_name)
            if parent is not None and tree[parent][0].name.endswith("Produce"):
                paths[parent] = re.sub(r"(\[\d*\])?::\w+$", "", path)
    return paths


def _add_iterators(tree: list[tuple[Span, int | None]], owners: dict[int, TracedStage]) -> None:
    for index, (span, parent) in enumerate(tree):
        reader = None if parent is None else owners.get(parent)
        if span.full_name.startswith(_ITERATOR):
            owners[index].calls.append(span)
            owners[index].own_us += span.duration_us
            if reader:
                reader.own_us -= span.duration_us
        elif reader and span.name.endswith("Consume"):
            reader.works_ahead = True
        elif index in owners:
            owners[index].works_ahead = True


def _add_functions(tree: list[tuple[Span, int | None]], owners: dict[int, TracedStage]) -> None:
    callers = {
        span.stats.get("id"): owners[parent]
        for span, parent in tree
        if span.name.startswith(_FUNCTION) and parent is not None and parent in owners
    }
    working: dict[int | None, TracedStage] = {}
    ops: dict[TracedStage, list[Span]] = defaultdict(list)
    for index, (span, parent) in enumerate(tree):
        if span.name.startswith((_FUNCTION, *_EXECUTOR)) and (stage := callers.get(span.stats.get("id", ""))):
            working[index] = stage
            if span.name.startswith(_EXECUTOR) and not (parent in working and tree[parent or 0][0].name in _EXECUTOR):
                stage.function_us += span.duration_us
        elif parent in working and index not in owners:
            working[index] = working[parent]
            ops[working[parent]].append(span)
    for stage, spans in ops.items():
        stage.ops = without_callers(graph_and_eager_events(spans)[0])
