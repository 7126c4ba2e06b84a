"""Two runs side by side."""

import math
from functools import cached_property
from typing import Any

import pandas as pd

from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.timing import tables
from tfexplore.timing.partitions import KERNEL_ROWS
from tfexplore.timing.profile import Profile, told_apart
from tfexplore.timing.readers import load_profile
from tfexplore.utils.formatting import counted, milliseconds, percent
from tfexplore.utils.text_columns import TEXT

ALIGNMENTS = {"name": "node name", "op": "op type", "scope": "scope"}
_ENOUGH_MATCHED = 0.5


class Comparison:
    """Two runs side by side, as `compare` gives them.

    Attributes:
        by: What the rows are aligned by: "name", "op" or "scope".
        ops: A row for each: name, op, before_ms, after_ms, delta_ms, presence. `presence` is "both", "added" or
            "removed"; or "unlisted" where a partial table cannot tell.
        matched: The share of both runs' op time that is in rows on both sides.
    """

    def __init__(self, before: Profile, after: Profile, by: str | None = None) -> None:
        if by is not None and by not in ALIGNMENTS:
            raise unknown_name("alignment", by, ALIGNMENTS)
        self.before, self.after = told_apart([before, after])
        self._tables = {key: self._aligned(key) for key in ALIGNMENTS}
        self.matches = {key: _matched(table) for key, table in self._tables.items()}
        if len(self._tables["scope"]) < 2:
            self.matches["scope"] = 0.0  # one scope says nothing
        fallback = max(("op", "scope"), key=self.matches.__getitem__)
        by_name = self.matches["name"] >= min(_ENOUGH_MATCHED, self.matches[fallback])
        self.by = by or ("name" if by_name else fallback)
        self.ops = self._tables[self.by]
        self.matched = _matched(self.ops)

    def __repr__(self) -> str:
        return f"<Comparison of {self.before.name!r} and {self.after.name!r}>"

    @property
    def latency_delta_ms(self) -> float | None:
        """The later latency less the earlier; None if a run has none."""
        before, after = self.before.latency_ms, self.after.latency_ms
        return None if before is None or after is None else after - before

    @cached_property
    def beyond_spread(self) -> bool | None:
        """Whether the latency changed by more than either run's deviation and two standard errors; None if unknown."""
        before, after, delta = self.before.spread, self.after.spread, self.latency_delta_ms
        if delta is None or not before or not after or before.std_ms is None or after.std_ms is None:
            return None
        error = math.sqrt(before.std_ms**2 / before.runs + after.std_ms**2 / after.runs)
        return abs(delta) > max(before.std_ms, after.std_ms, 2 * error)

    def relative_change(self) -> tuple[str, float]:
        """What was compared, the latency if both runs have one and else the op time, and its change as a share."""
        for measure, field in (("the latency", "latency_ms"), ("the op time", "op_time_ms")):
            if (before := getattr(self.before, field)) and (after := getattr(self.after, field)):
                return measure, after / before - 1
        raise TfExploreError("The runs share neither a latency nor an op time. Measure both in the same way.")

    def verdict(self) -> str:
        """The change in latency, and whether it is beyond the runs' spread, in a sentence."""
        if (delta := self.latency_delta_ms) is None or not self.before.latency_ms:
            return "The latency cannot be compared, since a file gives no wall time."
        size = f"{milliseconds(abs(delta))} ({percent(abs(delta) / self.before.latency_ms)})"
        change = f"The latency {'rose' if delta > 0 else 'fell'} by {size}"
        judgement = {
            True: "beyond the runs' own spread",
            False: "within the runs' own spread",
            None: "with no spread to judge by",
        }
        spreads = [
            run.spread.std_ms for run in (self.before, self.after) if run.spread and run.spread.std_ms is not None
        ]
        sizes = " (± {} before, ± {} after)".format(*map(milliseconds, spreads)) if len(spreads) == 2 else ""
        return f"{change}, {judgement[self.beyond_spread]}{sizes}." if delta else "The latency did not change."

    @property
    def notes(self) -> list[str]:
        """Which runs were compared, how well they align, and what they leave out."""
        runs = (self.before, self.after)
        notes = [f"{run.name}: {run.position.note}" for run in runs if run.position]
        notes += filter(None, [_blamed_fallback(*runs), _blamed_fallback(*reversed(runs))])
        if len(self.ops):
            matched = percent(self.matched)
            notes.append(f"Aligned by {ALIGNMENTS[self.by]}: {matched} of the op time is in rows that both runs have.")
            if self.by != "name":
                notes.append(f"Node names match for {percent(self.matches['name'])} of the op time.")
        return notes + [f"{run.name} does not list every node." for run in runs if not run.complete]

    def chart(self, kind: str = "waterfall") -> Any:
        """A Plotly figure.

        Args:
            kind: "waterfall", or "changes" for the largest regressions and gains.
        """
        from tfexplore.timing.charts import changes  # Plotly is slow to import

        if kind not in ("waterfall", "changes"):
            raise unknown_name("chart", kind, ["waterfall", "changes"])
        if self.before.op_time_ms is None or self.after.op_time_ms is None:
            raise TfExploreError("One of the runs has no per-op table, so only the latency can be compared.")
        if kind == "changes":
            return changes.largest_changes(self.ops)
        return changes.waterfall(self.ops, self.before.op_time_ms, self.after.op_time_ms, are_nodes=self.by == "name")

    def _aligned(self, by: str) -> pd.DataFrame:
        are_alike = _numbered_rows(self.before).equals(_numbered_rows(self.after))
        before = _side(self.before, by, "" if are_alike else " (before)")
        after = _side(self.after, by, "" if are_alike else " (after)")
        table = before.merge(after, on="name", how="outer", suffixes=("_before", "_after"), indicator=True)
        presence = {
            "both": "both",
            "left_only": "removed" if self.after.complete else "unlisted",
            "right_only": "added" if self.before.complete else "unlisted",
        }
        table = table.rename(columns={"time_ms_before": "before_ms", "time_ms_after": "after_ms"})
        table = table.assign(
            op=table["op_after"].where(table["op_after"].notna(), table["op_before"]),
            presence=table["_merge"].astype(str).map(presence),
        )
        delta = table["after_ms"].fillna(0) - table["before_ms"].fillna(0)
        table = table.assign(delta_ms=delta.mask(table["presence"] == "unlisted"))
        table = table.sort_values("delta_ms", key=abs, ascending=False, kind="stable", ignore_index=True)
        return table[["name", "op", "before_ms", "after_ms", "delta_ms", "presence"]]


def _blamed_fallback(run: Profile, other: Profile) -> str | None:
    """Where the ops outside the delegate cost at least half of what makes this run the slower."""
    if not (run.delegation and run.latency_ms and other.latency_ms and run.latency_ms > other.latency_ms):
        return None
    fallback, others = (p.ops[p.ops["name"].isin(p.delegation.fallback if p.delegation else [])] for p in (run, other))
    extra_ms = fallback["time_ms"].sum() - others["time_ms"].sum()
    if extra_ms < (run.latency_ms - other.latency_ms) / 2:
        return None
    costliest = fallback.groupby("op")["time_ms"].sum().idxmax()
    return (
        f"{costliest} makes {run.name} the slower one: it falls out of the delegate, and splits the model into "
        f"{counted(len(run.delegation.partitions), 'partition')}. The ops outside take {milliseconds(extra_ms)} more."
    )


def _is_numbered(ops: pd.DataFrame) -> "pd.Series[bool]":
    """Such a row has only a number for a name, which means the same in two runs only if they ran the same list."""
    return ops["name"].str.startswith((*KERNEL_ROWS, "[Builtin]"))


def _numbered_rows(profile: Profile) -> pd.DataFrame:
    return profile.ops.loc[_is_numbered(profile.ops), ["name", "op"]].reset_index(drop=True)


def _side(profile: Profile, by: str, mark: str) -> pd.DataFrame:
    ops = profile.by_op() if by == "op" else profile.ops
    if by == "scope":
        ops = ops.assign(name=tables.scope_at(ops, 2), op=None)
    elif by == "op":
        ops = ops.assign(name=ops["op"])
    else:
        named = ops["name"].str.replace(r"(?<=\]):\d+$", "", regex=True)  # an index shifts when a node is added
        numbered = ops["name"].mask(ops["name"].str.startswith("["), ops["name"] + " " + ops["op"]) + mark
        ops = ops.assign(name=named.mask(_is_numbered(ops), numbered))
    return (
        ops.astype({"name": TEXT}).groupby("name", as_index=False).agg(op=("op", "first"), time_ms=("time_ms", "sum"))
    )


def _matched(table: pd.DataFrame) -> float:
    times = table["before_ms"].fillna(0) + table["after_ms"].fillna(0)
    return float(times[table["presence"] == "both"].sum() / times.sum()) if times.sum() else 0.0


def compare(before: object, after: object, by: str | None = None) -> Comparison:
    """Put two runs side by side.

    Args:
        before: A Profile, or anything that `load_profile` takes.
        after: The same.
        by: What to align by: "name", "op" or "scope". By default, by name if that matches enough.
    """
    return Comparison(load_profile(before), load_profile(after), by)
