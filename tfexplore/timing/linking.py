"""Matches the rows of a profile to the nodes of a graph."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from tfexplore.graph.calls import main_part, wrapping_calls
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.structure import Node
from tfexplore.graph.wiring import in_dependency_order
from tfexplore.timing.lite_linking import lite_rows
from tfexplore.timing.partitions import applies_weights
from tfexplore.timing.placing import chain_to_row
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import load_profile
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import percent
from tfexplore.utils.text_columns import TEXT

_SAME_MODEL = 0.75  # Related models share some names, so most of the op time must match before we trust the link.


class Link(Displayable):
    """The rows of a profile, matched to the nodes of a graph. `link` returns this.

    Attributes:
        ops: The profile's rows, with the columns `node` and `gflop_per_s` added. `node` is missing for a row without
            a match. For a row inside a function, it is the call at the top level.
        joined: The share of the op time whose rows have a node, or belong to a delegate's partitions of the model.
        delegation: If a delegate ran, its partitions and the nodes between them that were not delegated.
        is_same_model: Whether `joined` is large enough to conclude that the profile measured this graph.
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
        is_heavy = ops["op"].map(applies_weights).astype(bool) & self.is_same_model & (ops["call_ms"] > 0)
        counts = [self._flops(self._chains[row]) if heavy else math.nan for row, heavy in enumerate(is_heavy)]
        flops = pd.Series(counts, ops.index, float) * self._batch()
        self.ops = ops.assign(gflop_per_s=(flops / ops["call_ms"] / 1e6).where(is_heavy))

    def __repr__(self) -> str:
        return f"<Link: {percent(self.joined)} of the op time matches>"

    @property
    def note(self) -> str:
        """A sentence that says how much of the profile matches the graph."""
        if self.profile.ops.empty:
            return f"{self.profile.name} has no per-op times to show on the graph."
        matches = f"of the listed op time in {self.profile.name} matches nodes of {self.graph.name}."
        if self.is_same_model:
            unplaced = f" That includes {percent(self._unplaced)} in delegate kernels that cannot be shown on one node."
            return f"{percent(self.joined)} {matches}" + (unplaced if self._unplaced >= 0.02 else "")
        amount = f"Only {percent(self.joined)}" if self.joined else "None"
        return f"{amount} {matches} They look like different models, so the graph is not coloured by time."

    def by_node(self, column: str = "time_ms", function: str | None = None) -> dict[str, float]:
        """Sum a `column` of `ops` for each node of the top level or of `function`. A call includes its contents."""
        totals = self.ops[column].to_numpy(float)
        known = ((name, totals[rows]) for name, rows in self._rows[function].items())
        return {name: float(np.nansum(values)) for name, values in known if not np.isnan(values).all()}

    def rows_of(self, nodes: Collection[str], function: str | None) -> list[str]:
        """Return the names of the rows that match these nodes, or nodes inside them."""
        rows = sorted(row for name in nodes for row in self._rows[function].get(name, ()))
        return self.ops["name"].iloc[rows].tolist()

    def nodes_of(self, rows: Collection[str]) -> tuple[list[str], str | None]:
        """Return the nodes of the named rows, slowest first, and the function that contains the slowest."""
        ops = self.ops.reset_index(drop=True)
        chosen = ops[ops["name"].isin(rows) & ops["node"].notna()].sort_values("time_ms", ascending=False)
        chains = [self._chains[row] for row in chosen.index]
        function = chains[0][-1].graph.function_name if chains else None
        return [node.name for chain in chains for node in chain if node.graph.function_name == function], function

    @cached_property
    def critical_path(self) -> pd.DataFrame:
        """The slowest chain of dependent nodes, which more cores cannot shorten. The columns are node and time_ms.

        The time of a call is that of the slowest chain inside it.
        """
        return pd.DataFrame(self.critical_times[None].items(), columns=["node", "time_ms"])

    @cached_property
    def critical_times(self) -> dict[str | None, dict[str, float]]:
        """The time of each node on the critical path, for the top level and for each function that ran."""
        paths: dict[str | None, dict[str, float]] = defaultdict(dict)
        overlap: dict[str, float] = {}  # The share of each function's time that is not on its critical path.
        timed = list(filter(None, self._rows)) if self.is_same_model else []
        functions = in_dependency_order(timed, lambda name: self.graph.functions[name].called)
        for function in (*functions, None) if self.is_same_model else ():
            part, times = self._part(function), self.by_node(function=function)
            off_path = {name: min((overlap.get(each, 0) for each in part[name].calls), default=0) for name in times}
            paths[function] = _slowest_chain(part, {name: ms * (1 - off_path[name]) for name, ms in times.items()})
            if function and (total := sum(times.values())):
                overlap[function] = 1 - sum(paths[function].values()) / total
        return paths

    @cached_property
    def _rows(self) -> dict[str | None, dict[str, list[int]]]:
        """The positions of the rows, by function and node."""
        rows: dict[str | None, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, chain in enumerate(self._chains):
            for node in chain:
                rows[node.graph.function_name][node.name].append(row)
        return rows

    def _part(self, function: str | None) -> Graph:
        return self.graph.functions[function] if function else self.graph

    def _flops(self, chain: Sequence[Node]) -> float:
        if not chain or chain[-1].calls:
            return math.nan
        return self._part(chain[-1].graph.function_name).flops.get(chain[-1].name, math.nan)

    def _batch(self) -> int:
        """Return the measured batch size if the graph's is dynamic, since FLOPs are then counted for one example."""
        shape = self.graph[self.graph.inputs[0]].shape if self.graph.inputs else None
        return (self.profile.batch_size or 1) if shape and shape[0] is None else 1


def _slowest_chain(graph: Graph, times: dict[str, float]) -> dict[str, float]:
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
    """Match the rows of a profile to the nodes of the graph that it measured, by name.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        profile: A Profile, or anything that `load_profile` takes.
    """
    return Link(load_graph(graph), load_profile(profile))
