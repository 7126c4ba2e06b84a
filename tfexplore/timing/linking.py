"""Puts a profile's rows on a graph's nodes."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.op_types import op_category
from tfexplore.graph.structure import Node
from tfexplore.graph.wiring import in_dependency_order
from tfexplore.graph.wrappers import main_part, wrapping_calls
from tfexplore.timing.lite_linking import lite_rows
from tfexplore.timing.placing import chain_to_row
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import load_profile
from tfexplore.utils.formatting import percent
from tfexplore.utils.text_columns import TEXT

_SAME_MODEL = 0.75  # of the op time joins


class Link:
    """A profile's rows on a graph's nodes, as `link` gives them.

    Attributes:
        ops: The profile's rows, each with its `node` in the graph, missing where it has none, and `gflop_per_s`.
            For a row within a function, that is the call at the top level.
        joined: The share of the op time whose rows have a node, or belong to a delegate's partitions of the model.
        delegation: The partitions of a TFLite model, and the fallback nodes between them, where a delegate ran.
        is_same_model: Whether that share is large enough to believe that the profile is of this graph.
    """

    def __init__(self, graph: Graph, profile: Profile) -> None:
        self.graph, self.profile = graph, profile
        signature = name if (name := str(profile.settings.get("signature"))) in graph.signatures else None
        self.main_part = main_part(graph, signature)
        if graph.packaging.schedule:
            names, in_partition, self.delegation = lite_rows(graph, profile)
            self._chains = [[graph[name]] if name else [] for name in names]
        else:
            wrappers = wrapping_calls(graph, signature)
            rows = profile.ops[["name", "op"]].to_numpy()
            self._chains = [chain_to_row(name, op, graph, wrappers) for name, op in rows]
            in_partition, self.delegation = [False] * len(rows), None
        nodes = [chain[0].name if chain else None for chain in self._chains]
        ops = profile.ops.assign(node=pd.Series(nodes, profile.ops.index, TEXT))
        shares = ops["time_ms"] / (ops["time_ms"].sum() or math.inf)
        self._unplaced = float(shares[ops["node"].isna() & pd.Series(in_partition, ops.index, bool)].sum())
        self.joined = min(1.0, round(float(shares[ops["node"].notna()].sum()) + self._unplaced, 12))
        self.is_same_model = self.joined >= _SAME_MODEL
        applies_weights = ops["op"].map(lambda op: op_category(op).applies_weights).astype(bool)
        is_heavy = applies_weights & self.is_same_model & (ops["call_ms"] > 0)
        counts = [
            self._flops(chain) if heavy else math.nan for chain, heavy in zip(self._chains, is_heavy, strict=True)
        ]
        flops = pd.Series(counts, ops.index, float) * self._batch()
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

    def by_node(self, column: str = "time_ms", function: str | None = None) -> dict[str, float]:
        """The sum of a `column` of `ops` for each node, at the top level or in `function`. A call has all within it."""
        totals = self.ops[column].to_numpy(float)
        known = ((name, totals[rows]) for name, rows in self._rows[function].items())
        return {name: float(np.nansum(values)) for name, values in known if not np.isnan(values).all()}

    def rows_of(self, nodes: Collection[str], function: str | None) -> list[str]:
        """The names of the rows that are on these nodes, or within them."""
        rows = sorted(row for name in nodes for row in self._rows[function].get(name, ()))
        return self.ops["name"].iloc[rows].tolist()

    def nodes_of(self, rows: Collection[str]) -> tuple[list[str], str | None]:
        """The nodes of the rows with these names, slowest first, in the function that holds the slowest."""
        ops = self.ops.reset_index(drop=True)
        chosen = ops[ops["name"].isin(rows) & ops["node"].notna()].sort_values("time_ms", ascending=False)
        chains = [self._chains[row] for row in chosen.index]
        function = _function_of(chains[0][-1]) if chains else None
        return [node.name for chain in chains for node in chain if _function_of(node) == function], function

    @cached_property
    def critical_path(self) -> pd.DataFrame:
        """The costliest chain of dependent nodes, which no number of cores can shorten: node, time_ms.

        A call counts with the costliest chain within it.
        """
        return pd.DataFrame(self.critical_times[None].items(), columns=["node", "time_ms"])

    @cached_property
    def critical_times(self) -> dict[str | None, dict[str, float]]:
        """That chain's nodes with their times, for the top level and for each function that ran."""
        paths: dict[str | None, dict[str, float]] = defaultdict(dict)
        overlap: dict[str, float] = {}  # the share of each function's time that is off its path
        timed = list(filter(None, self._rows)) if self.is_same_model else []
        functions = in_dependency_order(timed, lambda name: self.graph.functions[name].called)
        for function in (*functions, None) if self.is_same_model else ():
            part, times = self._part(function), self.by_node(function=function)
            off_path = {name: min((overlap.get(each, 0) for each in part[name].calls), default=0) for name in times}
            paths[function] = _costliest_chain(part, {name: ms * (1 - off_path[name]) for name, ms in times.items()})
            if function and (total := sum(times.values())):
                overlap[function] = 1 - sum(paths[function].values()) / total
        return paths

    @cached_property
    def _rows(self) -> dict[str | None, dict[str, list[int]]]:
        """By function and node."""
        rows: dict[str | None, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, chain in enumerate(self._chains):
            for node in chain:
                rows[_function_of(node)][node.name].append(row)
        return rows

    def _part(self, function: str | None) -> Graph:
        return self.graph.functions[function] if function else self.graph

    def _flops(self, chain: Sequence[Node]) -> float:
        if not chain or chain[-1].calls:
            return math.nan
        return self._part(_function_of(chain[-1])).flops.get(chain[-1].name, math.nan)

    def _batch(self) -> int:
        """FLOPs are counted for one example where the graph leaves the batch open; the run says how many it had."""
        shape = self.graph[self.graph.inputs[0]].shape if self.graph.inputs else None
        given = re.match(r"(\d+),", str(self.profile.settings.get("input_shapes", "")))
        return int(given[1]) if given and shape and shape[0] is None else 1


def _function_of(node: Node) -> str | None:
    return node.graph.name if node.graph.is_function else None


def _costliest_chain(graph: Graph, times: dict[str, float]) -> dict[str, float]:
    finish: dict[str, tuple[float, str | None]] = {}
    for name in graph.wiring.ordered if times else ():
        earlier = (source for source in graph.wiring.producers[name] if source in finish)
        latest = max(earlier, key=lambda source: finish[source][0], default=None)
        finish[name] = (times.get(name, 0) + (finish[latest][0] if latest else 0), latest)
    chain, last = [], max(times, key=lambda name: finish[name][0], default=None)
    while last:
        chain.append(last)
        last = finish[last][1]
    return {name: times[name] for name in reversed(chain) if name in times}


def link(graph: object, profile: object) -> Link:
    """Join a profile to the graph that it measured, by name.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        profile: A Profile, or anything that `load_profile` takes.
    """
    return Link(load_graph(graph), load_profile(profile))
