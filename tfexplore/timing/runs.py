"""Loading several runs together, such as a sweep over thread counts or delegates."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.files import files_in, glob_matches, is_folder, plain_name, read_source
from tfexplore.timing.profile import Profile, with_distinct_names
from tfexplore.timing.readers import captures_in, load_profile, read_profiles
from tfexplore.utils.displaying import Displayable

_BEFORE, _AFTER = {"before", "old", "base", "baseline", "original"}, {"after", "new"}
_RESULT_COLUMNS = ["run", "latency_ms", "std_ms", "op_time_ms", "nodes", "complete"]


class Profiles(list[Profile], Displayable):
    """A list of profiles. `notes` lists the files that were skipped."""

    def __init__(self, *profiles: Any) -> None:
        super().__init__(*profiles)
        self.notes: list[str] = []

    @property
    def settings(self) -> list[str]:
        """The names of the settings that differ between the runs, starting with threads, delegate and graph."""
        usual = ["threads", "delegate", "graph"]
        names = dict.fromkeys([*usual, *(name for run in self for name in run.settings)])
        varying = [name for name in names if len({str(run.settings.get(name)) for run in self}) > 1]
        return [name for name in varying if name not in _RESULT_COLUMNS]

    @property
    def main_setting(self) -> str:
        """The default x-axis of the chart: the first setting that at least half of the runs have, or else "run"."""
        common = (name for name in self.settings if 2 * sum(name in run.settings for run in self) >= len(self))
        return next(common, "run")

    def table(self) -> pd.DataFrame:
        """Return a row per run, with its main figures and each setting that differs between the runs."""
        names = self.settings
        rows = [
            [run.name, run.latency_ms, run.spread and run.spread.std_ms, run.op_time_ms, len(run.ops), run.complete]
            + [run.settings.get(name) for name in names]
            for run in self
        ]
        return pd.DataFrame(rows, columns=[*_RESULT_COLUMNS, *names]).astype(dict.fromkeys(_RESULT_COLUMNS[1:4], float))

    def chart(self, by: str | None = None) -> Any:
        """Return a Plotly figure of the latency against a setting.

        Args:
            by: One of `settings`, or "run"; by default `main_setting`.
        """
        from tfexplore.timing.charts.changes import trend  # Plotly is slow to import.

        by = by or self.main_setting
        if by not in ("run", *self.settings):
            raise unknown_name("varying setting", by, ["run", *self.settings])
        return trend(self.table(), self.settings, by)


def load_profiles(source: object) -> Profiles:
    """Load every run in the source, as a list that also has `table()` and `chart(by)`.

    Args:
        source: A file, a folder, a glob, or a list of those.
    """
    profiles = _load(source)
    profiles[:] = with_distinct_names(profiles)
    return profiles


def _load(source: object) -> Profiles:
    profiles = Profiles()
    if isinstance(source, list | tuple):
        for each in map(_load, source):
            profiles += each
            profiles.notes += each.notes
        return profiles
    if not (files := sorted(_files(source), key=run_order)):
        return Profiles([source] if isinstance(source, Profile) else _runs_in(source))
    for file in files:
        try:
            profiles += _runs_in(file)
        except TfExploreError as error:
            profiles.notes.append(f"Skipped: {error}")
    if not profiles:
        raise TfExploreError(f"No file in {source} contains timings. {profiles.notes[0]}")
    return profiles


def _files(source: object) -> list[Path]:
    """Return the files of a folder or a glob, or an empty list for any other source."""
    if is_folder(source):
        folder = Path(str(source)).expanduser()
        captures = captures_in(folder)
        return [file for file in files_in(folder) if file in captures or not plain_name(file).endswith(".trace.json")]
    return list(filter(Path.is_file, glob_matches(source)))


def order_in_name(file: Path) -> int:
    """Return -1 if a file's name or folder has a word such as "before", 1 for one such as "after", and otherwise 0."""
    own, folder = (set(re.findall(r"[a-z]+", name.lower())) for name in (file.stem, file.parent.name))
    words = own if own & (_BEFORE | _AFTER) else folder
    return bool(words & _AFTER) - bool(words & _BEFORE)


def run_order(file: Path) -> tuple[int, list[str | int]]:
    """Sort names with "before" first and names with "after" last, and otherwise naturally (run2 before run10)."""
    parts = re.split(r"(\d+)", str(file))
    return order_in_name(file), [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _runs_in(source: object) -> list[Profile]:
    return read_profiles(read_source(source)) or [load_profile(source)]  # load_profile raises a helpful error.
