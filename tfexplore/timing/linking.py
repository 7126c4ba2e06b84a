"""Puts a profile's rows on a graph's nodes."""

import math
import re
from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from tfexplore.columns import TEXT
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.op_types import op_category
from tfexplore.timing.lite_linking import lite_rows
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import load_profile
from tfexplore.wording import percent

_SAME_MODEL = 0.75  # of the op time joins
# How the runtime and its optimizers name what they add or rewrite.
_DECORATIONS = [
    re.compile(pattern)
    for pattern in (
        r"_(?:arg|retval|recv|send)_(.+?)(?:_\d+){1,2}",
        r"(.+?)(?:/_\d+(?:__cf__\d+)?)+",
        r"(.+) \[(?:Kernel|MemCpy)\]",
        r"(?:ConstantFolding(?:Ctrl)?|Func)/(.+?)(?:-folded-\d+|_\d+)?",
        r"(.+?)-\d+(?:-\d+)?-\w+-LayoutOptimizer",
        r"(.+):\w+",
    )
]


class Link:
    """A profile's rows on a graph's nodes, as `link` gives them.

    Attributes:
        ops: The profile's rows, each with its `node` in the graph, missing where it has none, and `gflop_per_s`.
        joined: The share of the op time whose rows have a node, or belong to a delegate's partitions of the model.
        delegation: The partitions of a TFLite model, and the fallback nodes between them, where a delegate ran.
        is_same_model: Whether that share is large enough to believe that the profile is of this graph.
    """

    def __init__(self, graph: Graph, profile: Profile) -> None:
        self.graph, self.profile = graph, profile
        if lite := graph.packaging.lite:
            nodes, in_partition, self.delegation = lite_rows(graph, lite, profile)
        else:
            nodes = [self._node_for(name, op) for name, op in profile.ops[["name", "op"]].to_numpy()]
            in_partition, self.delegation = [False] * len(nodes), None
        ops = profile.ops.assign(node=pd.Series(nodes, profile.ops.index, TEXT))
        shares = ops["time_ms"] / (ops["time_ms"].sum() or math.inf)
        self._unplaced = float(shares[ops["node"].isna() & pd.Series(in_partition, ops.index, bool)].sum())
        self.joined = min(1.0, round(float(shares[ops["node"].notna()].sum()) + self._unplaced, 12))
        self.is_same_model = self.joined >= _SAME_MODEL
        applies_weights = ops["op"].map(lambda op: op_category(op).applies_weights).astype(bool)
        is_heavy = applies_weights & self.is_same_model & (ops["call_ms"] > 0)
        rows = ops.loc[is_heavy & ops["node"].notna(), ["name", "node"]]
        flops = pd.Series([_flops_of(graph, *row) for row in rows.to_numpy()], rows.index, float) * self._batch()
        self.ops = ops.assign(gflop_per_s=(flops / ops["call_ms"] / 1e6).where(is_heavy))

    def __repr__(self) -> str:
        return f"<Link: {percent(self.joined)} of the op time joins>"

    @property
    def note(self) -> str:
        """How well the two join, in words."""
        if self.profile.ops.empty:
            return f"{self.profile.name} has no per-op rows to put on the graph."
        joins = f"of the listed op time in {self.profile.name} joins nodes of {self.graph.name}."
        if self.is_same_model:
            unplaced = f" {percent(self._unplaced)} is in delegate kernels of no one node, and is not painted."
            return f"{percent(self.joined)} {joins}" + (unplaced if self._unplaced >= 0.02 else "")
        amount = f"Only {percent(self.joined)}" if self.joined else "None"
        return f"{amount} {joins} They look like different models, so the graph is not coloured by time."

    def by_node(self, column: str = "time_ms") -> dict[str, float]:
        """The sum of a `column` of `ops` for each node."""
        totals = self.ops.groupby("node")[column].sum(min_count=1).dropna()
        return dict(zip(totals.index, totals.tolist(), strict=True))

    @cached_property
    def critical_path(self) -> pd.DataFrame:
        """The costliest chain of dependent nodes, which no number of cores can shorten: node, time_ms."""
        times, producers = self.by_node() if self.is_same_model else {}, self.graph.wiring.producers
        finish: dict[str, tuple[float, str | None]] = {}
        for name in self.graph.wiring.ordered:
            latest = max(
                (source for source in producers[name] if source in finish), key=lambda s: finish[s][0], default=None
            )
            finish[name] = (times.get(name, 0) + (finish[latest][0] if latest else 0), latest)
        chain, last = [], max(times, key=lambda name: finish[name][0], default=None)
        while last:
            chain.append(last)
            last = finish[last][1]
        return pd.DataFrame(
            [(name, times[name]) for name in reversed(chain) if name in times], columns=["node", "time_ms"]
        )

    def _batch(self) -> int:
        """FLOPs are counted for one example where the graph leaves the batch open; the run says how many it had."""
        shape = self.graph[self.graph.inputs[0]].shape if self.graph.inputs else None
        given = re.match(r"(\d+),", str(self.profile.settings.get("input_shapes", "")))
        return int(given[1]) if given and shape and shape[0] is None else 1

    def _node_for(self, name: str, op: str) -> str | None:
        for candidate in _candidates(name):
            if candidate in self.graph and (candidate != name or _could_be(self.graph[candidate].op, op)):
                return candidate
        callers = (name[: slash.start()] for slash in re.finditer("/", name))
        return next((caller for caller in callers if caller in self.graph and self.graph[caller].calls), None)


def _flops_of(graph: Graph, name: str, node: str) -> float:
    """A row that lies within a call has the FLOPs of its own op, whose name it ends with."""
    if name == node or not graph[node].calls:
        return graph.flops.get(node, math.nan)
    called = [graph.functions[each] for each in sorted(graph.with_callees(graph[node].calls))]
    endings = [name[slash.end() :] for slash in re.finditer("/", name)]
    return next((part.flops[end] for end in endings for part in called if end in part.flops), math.nan)


def _could_be(graph_op: str, timed_op: str) -> bool:
    """The same name on another sort of op is a coincidence, unless a fused or folded op took the name."""
    return op_category(graph_op) == op_category(timed_op) or timed_op.startswith("_") or timed_op in ("Const", "<>")


def _candidates(name: str) -> Iterator[str]:
    yield name
    if tensors := re.fullmatch(r"\[(.*)\](?::\w+)?", name):  # TFLite's log of a converted graph keeps its names
        yield from (tensor.strip().replace(":", "_") for tensor in re.split(r"[;,\t]", tensors[1]))
    yield from (match[1] for pattern in _DECORATIONS if (match := pattern.fullmatch(name)))


def link(graph: object, profile: object) -> Link:
    """Join a profile to the graph that it measured, by name.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        profile: A Profile, or anything that `load_profile` takes.
    """
    return Link(load_graph(graph), load_profile(profile))
