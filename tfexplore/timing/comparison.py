"""The comparison of two profiles."""

import math
from functools import cached_property
from typing import Any

import pandas as pd

from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.timing import tables
from tfexplore.timing.measurements import describe_threads
from tfexplore.timing.partitions import KERNEL_ROW_PREFIXES
from tfexplore.timing.profile import Profile, with_distinct_names
from tfexplore.timing.readers import load_profile
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count, milliseconds, percent
from tfexplore.utils.text_columns import TEXT

ALIGNMENTS = {"name": "node name", "op": "op type", "scope": "scope"}
# Node names are the most precise alignment, so they are used if they match at least this share of the op time.
_MIN_MATCHED_BY_NAME = 0.5
# Unrelated models often share a few generic names, such as that of their output.
_MIN_SHARED_NAMES = 3
# A difference of two standard errors is significant at about the 95% level.
_MIN_STANDARD_ERRORS = 2
# Ops that are not delegated are named as the cause of a slowdown only if they explain most of it.
_MIN_FALLBACK_SHARE = 0.5


class Comparison(Displayable):
    """The differences between two profiles, as returned by `compare`.

    Attributes:
        by: What the rows are aligned by: "name", "op" or "scope".
        ops: A row per node, op type or scope: name, op, before_ms, after_ms, delta_ms, presence. `presence` is
            "both", "added" or "removed". It is "unlisted" if the row is absent from a partial table.
        matched: The share of the op time of both runs that is in rows which both runs have.
    """

    def __init__(self, before: Profile, after: Profile, by: str | None = None) -> None:
        if by is not None and by not in ALIGNMENTS:
            raise unknown_name("alignment", by, ALIGNMENTS)
        self.before, self.after = with_distinct_names([before, after])
        aligned = {key: self._aligned(key) for key in ALIGNMENTS}
        self.matches = {key: _matched_share(table) for key, table in aligned.items()}
        if len(aligned["scope"]) < 2:
            self.matches["scope"] = 0.0  # Aligning by a single scope would only repeat the totals.
        self._shared_names = int((aligned["name"]["presence"] == "both").sum())
        fallback = max(("op", "scope"), key=self.matches.__getitem__)
        by_name = self.matches["name"] >= min(_MIN_MATCHED_BY_NAME, self.matches[fallback])
        self.by = by or ("name" if by_name else fallback)
        self.ops = aligned[self.by]
        self.matched = _matched_share(self.ops)

    def __repr__(self) -> str:
        return f"<Comparison of {self.before.name!r} and {self.after.name!r}>"

    @property
    def is_same_model(self) -> bool:
        """Whether the names of the nodes or of the model files show that both runs measured versions of one model."""
        before, after = (run.settings.get("graph") for run in (self.before, self.after))
        have_same_nodes = self.matches["name"] >= _MIN_MATCHED_BY_NAME and self._shared_names >= _MIN_SHARED_NAMES
        return have_same_nodes or (before is not None and before == after)

    @property
    def latency_delta_ms(self) -> float | None:
        """The latency after minus the latency before, or None if either run has no latency."""
        before, after = self.before.latency_ms, self.after.latency_ms
        return None if before is None or after is None else after - before

    @property
    def beyond_spread(self) -> bool | None:
        """Whether the latency changed by more than the run-to-run variation, or None if that is unknown."""
        delta, noise = self.latency_delta_ms, self.noise_ms
        return None if delta is None or noise is None else abs(delta) > noise

    @cached_property
    def noise_ms(self) -> float | None:
        """The largest of each run's standard deviation and two standard errors of the difference, if they are known."""
        before, after = self.before.spread, self.after.spread
        if self.latency_delta_ms is None or not before or not after or before.std_ms is None or after.std_ms is None:
            return None
        error = math.sqrt(before.std_ms**2 / before.runs + after.std_ms**2 / after.runs)
        return max(before.std_ms, after.std_ms, _MIN_STANDARD_ERRORS * error)

    def relative_change(self) -> tuple[str, float]:
        """Return the name of the compared figure (the latency, or else the op time) and its relative change."""
        for measure, field in (("the latency", "latency_ms"), ("the op time", "op_time_ms")):
            if (before := getattr(self.before, field)) and (after := getattr(self.after, field)):
                return measure, after / before - 1
        raise TfExploreError(
            f"{self.before.name} and {self.after.name} cannot be compared, because they do not both have a latency "
            "or both have an op time. Measure them in the same way."
        )

    def verdict(self) -> str:
        """Describe the change in latency, whether it exceeds the run-to-run variation, and the thread counts."""
        if (delta := self.latency_delta_ms) is None or not self.before.latency_ms:
            return self._op_time_verdict()
        before, after = describe_threads(self.before.settings), describe_threads(self.after.settings)
        threads = f"Both runs: {before}." if before == after else f"Before: {before}. After: {after}."
        if not delta:
            return f"The latency did not change. {threads}"
        size = f"{milliseconds(abs(delta))} ({percent(abs(delta) / self.before.latency_ms)})"
        change = f"The latency {'rose' if delta > 0 else 'fell'} by {size}"
        if self.beyond_spread is None:
            return f"{change}. The run-to-run variation is not recorded, so this may be noise. {threads}"
        stds = [milliseconds(run.spread.std_ms or 0) for run in (self.before, self.after) if run.spread]
        variation = f"the run-to-run variation (standard deviation {stds[0]} before, {stds[1]} after)"
        return f"{change}, which is {'more than' if self.beyond_spread else 'within'} {variation}. {threads}"

    def _op_time_verdict(self) -> str:
        missing = "The latency cannot be compared, because at least one of the runs has no wall time."
        before, after = self.before.op_time_ms, self.after.op_time_ms
        if not before or after is None:
            return missing
        size = f"{milliseconds(abs(after - before))} ({percent(abs(after / before - 1))})"
        change = f"{'rose' if after > before else 'fell'} by {size}" if after != before else "did not change"
        return f"The op time {change}. {missing}"

    @property
    def notes(self) -> list[str]:
        """Which runs were compared, how well their rows match, and any reasons for caution."""
        runs = (self.before, self.after)
        notes = [f"{run.name}: {run.position.note}" for run in runs if run.position]
        notes += filter(None, [_fallback_note(*runs), _fallback_note(*reversed(runs))])
        if len(self.ops):
            matched = percent(self.matched)
            notes.append(f"Aligned by {ALIGNMENTS[self.by]}: {matched} of the op time is in rows that both runs have.")
            if self.by != "name":
                notes.append(f"Node names match for {percent(self.matches['name'])} of the op time.")
        if len({run.settings["threads"] for run in runs if "threads" in run.settings}) > 1:
            counts = " and ".join(describe_threads(run.settings) for run in runs)
            notes.append(f"The runs used different thread counts ({counts}), which also affects the times.")
        return notes + [f"{run.name} does not list every node." for run in runs if not run.complete]

    def chart(self, kind: str = "waterfall") -> Any:
        """Return a Plotly figure of the changes in op time.

        Args:
            kind: "waterfall", or "changes" for the largest regressions and gains.
        """
        from tfexplore.timing.charts import changes  # Plotly is slow to import.

        if kind not in ("waterfall", "changes"):
            raise unknown_name("chart", kind, ["waterfall", "changes"])
        if self.before.op_time_ms is None or self.after.op_time_ms is None:
            raise TfExploreError("One of the runs has no per-op table, so only the latency can be compared.")
        if kind == "changes":
            return changes.largest_changes(self.ops, self.after.unit_name)
        return changes.waterfall(
            self.ops, self.before.op_time_ms, self.after.op_time_ms, self.by == "name", self.after.unit_name
        )

    def _aligned(self, by: str) -> pd.DataFrame:
        have_same_numbering = _numbered_rows(self.before).equals(_numbered_rows(self.after))
        before = _times_by(self.before, by, "" if have_same_numbering else " (before)")
        after = _times_by(self.after, by, "" if have_same_numbering else " (after)")
        table = before.merge(after, on="name", how="outer", suffixes=("_before", "_after"), indicator=True)
        presence = {
            "both": "both",
            "left_only": "removed" if self.after.complete else "unlisted",
            "right_only": "added" if self.before.complete else "unlisted",
        }
        table = table.rename(columns={"time_ms_before": "before_ms", "time_ms_after": "after_ms"})
        table["op"] = table["op_after"].where(table["op_after"].notna(), table["op_before"])
        table["presence"] = table["_merge"].astype(str).map(presence)
        delta = table["after_ms"].fillna(0) - table["before_ms"].fillna(0)
        table["delta_ms"] = delta.mask(table["presence"] == "unlisted")
        table = table.sort_values("delta_ms", key=abs, ascending=False, kind="stable", ignore_index=True)
        return table[["name", "op", "before_ms", "after_ms", "delta_ms", "presence"]]


def _fallback_note(run: Profile, other: Profile) -> str | None:
    """Return a note if `run` is slower than `other` mainly because of ops that are not delegated."""
    if not (run.delegation and run.latency_ms and other.latency_ms and run.latency_ms > other.latency_ms):
        return None
    fallback, others = (p.ops[p.ops["name"].isin(p.delegation.fallback if p.delegation else [])] for p in (run, other))
    extra_ms = fallback["time_ms"].sum() - others["time_ms"].sum()
    if extra_ms < _MIN_FALLBACK_SHARE * (run.latency_ms - other.latency_ms):
        return None
    costliest = fallback.groupby("op")["time_ms"].sum().idxmax()
    return (
        f"{run.name} is slower mainly because {costliest} is not delegated, which splits the model into "
        f"{format_count(len(run.delegation.partitions), 'partition')}. Non-delegated ops add {milliseconds(extra_ms)}."
    )


def _is_numbered(ops: pd.DataFrame) -> "pd.Series[bool]":
    """Return which rows are identified only by a position. They match only if both runs have the same such rows."""
    return ops["name"].str.startswith((*KERNEL_ROW_PREFIXES, "[Builtin]"))


def _numbered_rows(profile: Profile) -> pd.DataFrame:
    return profile.ops.loc[_is_numbered(profile.ops), ["name", "op"]].reset_index(drop=True)


def _times_by(profile: Profile, by: str, suffix: str) -> pd.DataFrame:
    """Return the time per node, op type or scope. `suffix` is added to numbered rows to keep them from matching."""
    ops = profile.by_op() if by == "op" else profile.ops
    if by == "scope":
        ops = ops.assign(name=tables.scope_at(ops, 2), op=None)
    elif by == "op":
        ops = ops.assign(name=ops["op"])
    else:
        named = ops["name"].str.replace(r"(?<=\]):\d+$", "", regex=True)  # Adding a node shifts the later indices.
        numbered = ops["name"].mask(ops["name"].str.startswith("["), ops["name"] + " " + ops["op"]) + suffix
        ops = ops.assign(name=named.mask(_is_numbered(ops), numbered))
    groups = ops.astype({"name": TEXT}).groupby("name", as_index=False)
    return groups.agg({"op": "first", "time_ms": "sum"})


def _matched_share(table: pd.DataFrame) -> float:
    times = table["before_ms"].fillna(0) + table["after_ms"].fillna(0)
    return float(times[table["presence"] == "both"].sum() / times.sum()) if times.sum() else 0.0


def compare(before: object, after: object, by: str | None = None) -> Comparison:
    """Compare the latency and the per-op times of two runs.

    Args:
        before: A Profile, or anything that `load_profile` accepts.
        after: The profile to compare with `before`, in any of the same forms.
        by: What to align the rows by: "name", "op" or "scope". The default is "name" if enough names match.
    """
    return Comparison(load_profile(before), load_profile(after), by)
