"""Converts the traced stages of a tf.data data set to a Profile."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Protocol

import pandas as pd

from tfexplore.graph import op_types
from tfexplore.program.tf_data import MAPS
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.measurements import UNEXPLAINED, DatasetUse, Stage, Unit
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.capture.iterators import TracedStage
from tfexplore.timing.tables import as_scope, ops_table
from tfexplore.utils.formatting import format_list

# A shorter gap between the latency and the stages' work is the normal cost of fetching an element in Python.
_MIN_UNEXPLAINED_SHARE, _MIN_UNEXPLAINED_US = 0.25, 1000
_INTERNAL_STAGES = re.compile(r"Root|Model|Options|MaxIntraOpParallelism|PrivateThreadPool|\w+Impl")
_IMPLEMENTATION_WORDS = re.compile(r"Parallel|Legacy|Forever|Finite|Memory|File(?=Cache)|V\d$")
_PASS_THROUGH = re.compile(r"\w*(Repeat|Take|Skip)|Assert\w+")


class Titles(Protocol):
    order: list[str]  # The titles, in the order in which the steps process an image.

    def __call__(self, stage: TracedStage, op: OpEvent) -> str | None:
        """Return the title of the step that an op belongs to."""


def profile_of_dataset(
    name: str, traced: list[TracedStage], elements: int, titles: Titles | None = None, *, is_alone: bool = False
) -> Profile:
    """Return the times per output element. A row's scope is its stage, followed by its step if that is known.

    If the data set ran alone, without a model, any time that its stages do not account for gets its own row.
    """
    taken = next(stage.calls for stage in reversed(traced) if stage.calls)
    shown = [stage for stage in traced if not _INTERNAL_STAGES.fullmatch(stage.kind)] or traced
    named = dict(zip(_names(shown), shown, strict=True))
    wait_us = sum(span.duration_us for span in taken)
    gap_us = wait_us - sum(stage.work_us for stage in shown)
    if is_alone and gap_us > max(_MIN_UNEXPLAINED_SHARE * wait_us, _MIN_UNEXPLAINED_US * elements):
        named[UNEXPLAINED] = TracedStage("Unexplained", own_us=gap_us)
    rows = pd.concat([_rows(label, stage, titles) for label, stage in named.items()], ignore_index=True)
    time_ms, calls = rows["time_us"] / elements / 1000, rows["calls"] / elements
    total = float(time_ms.sum())
    names, types, scopes = (rows[column].tolist() for column in ("name", "op", "scope"))
    ops = ops_table(names, types, total, scopes, time_ms=time_ms, calls=calls, call_ms=time_ms / calls)
    profile = Profile(name, ops, total, complete=True, node_count=len(ops), iterations=elements, unit=Unit.ELEMENT)
    profile.latency_ms = (max(span.end_us for span in taken) - min(span.start_us for span in taken)) / elements / 1000
    profile.dataset = DatasetUse(
        stages=[_stage(label, stage, elements) for label, stage in named.items()],
        wait_ms=wait_us / elements / 1000,
        is_prefetched=_is_prefetched(shown),
    )
    profile.notes += _notes(named)
    return profile


def _names(stages: list[TracedStage]) -> list[str]:
    """Return a readable name for each stage, such as "map and batch". Repeated names are numbered."""
    kinds = [_IMPLEMENTATION_WORDS.sub("", stage.kind) for stage in stages]
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind).lower() for kind in kinds]
    return [
        f"{word} {words[: index + 1].count(word)}" if words.count(word) > 1 else word
        for index, word in enumerate(words)
    ]


def _rows(label: str, stage: TracedStage, titles: Titles | None) -> pd.DataFrame:
    """Return a row for each op of a stage, and one row for the rest of the stage's work."""
    events: dict[str, list[OpEvent]] = defaultdict(list)
    for event in stage.ops:
        events[event.name].append(event)
    rest_us = stage.work_us - sum(event.duration_us for event in stage.ops)
    rows = [(label, f"Iterator::{stage.kind}", label, rest_us, max(1, len(stage.calls)))]
    # A step's random values may be generated before the image is decoded, so start times do not give the order.
    order = [None, "Decode", *(titles.order if titles else ())]
    titled = {
        name: (titles and titles(stage, own[0])) or ("Decode" if own[0].op in op_types.IMAGE_DECODERS else None)
        for name, own in events.items()
    }
    for name in sorted(events, key=lambda name: order.index(titled[name])):
        own, title = events[name], titled[name]
        scope = f"{label}/{as_scope(title)}" if title else label
        rows.append((f"{label}/{name}", own[0].op, scope, sum(event.duration_us for event in own), len(own)))
    return pd.DataFrame(rows, columns=["name", "op", "scope", "time_us", "calls"])


def _stage(name: str, stage: TracedStage, elements: int) -> Stage:
    has_threads = stage.stat("autotune") == "true" or stage.stat("parallelism") != "1"
    return Stage(
        name=name,
        time_ms=stage.work_us / elements / 1000,
        calls=len(stage.calls) / elements,
        is_map=_IMPLEMENTATION_WORDS.sub("", stage.kind) in MAPS,
        is_parallel=stage.works_ahead and stage.kind != "Prefetch" and has_threads,
        works_ahead=stage.works_ahead,
    )


def _is_prefetched(stages: list[TracedStage]) -> bool:
    """Return whether the last stage that does any work is a prefetch that the user added, rather than TensorFlow."""
    written = [stage for stage in stages if not stage.stat("name").startswith("inject")]
    working = [stage.kind for stage in written if not _PASS_THROUGH.fullmatch(stage.kind)]
    return working[-1:] == ["Prefetch"]


def _notes(named: dict[str, TracedStage]) -> Iterator[str]:
    rewritten = [name for name, s in named.items() if "Parallel" in s.kind and s.stat("name").startswith("MapDataset")]
    if rewritten:
        yield f"TensorFlow ran {format_list(rewritten)} in parallel, as it does for all maps without random ops."
    for name, stage in named.items():
        is_read = any(other.path.startswith(stage.path) and other is not stage for other in named.values())
        if "Cache" in stage.kind and is_read:
            yield f"The stage {name!r} was still filling, so these are the times of a first epoch."
        elif "Cache" in stage.kind:
            yield f"The stage {name!r} was full, so the stages before it did not run."
        elif "Shuffle" in stage.kind and not is_read:
            yield f"The stage {name!r} had buffered the rest of the epoch, so the stages before it did not run."
