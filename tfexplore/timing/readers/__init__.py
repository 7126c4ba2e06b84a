"""Turns a log or a trace into Profiles. The content chooses the reader, never the file's name."""

from collections.abc import Callable
from pathlib import Path

from tfexplore.file_kinds import wrong_kind
from tfexplore.files import Source, files_in, is_folder, plain_name, read_source
from tfexplore.timing.measurements import RunPosition
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import benchmark, chrome, run_metadata, xplane

# A reader returns [] for a file that is not of its kind, and raises for a broken one that is.
READERS: list[Callable[[Source], list[Profile]]] = [chrome.read, xplane.read, run_metadata.read, benchmark.read]


def read_profiles(source: Source) -> list[Profile]:
    """Every run in the file; [] if it holds no timings."""
    profiles = next((profiles for read in READERS if (profiles := read(source))), [])
    for profile in profiles:
        profile.path = source.path and source.path.absolute()
    return profiles


def load_profile(source: object) -> Profile:
    """A file's last run that has per-op rows, else its last run.

    Args:
        source: A benchmark log or a trace, as a path, bytes or pasted text; or a profiler's log folder.
    """
    if isinstance(source, Profile):
        return source
    if is_folder(source) and (captures := captures_in(Path(str(source)).expanduser())):
        profile = load_profile(captures[-1])
        if captures[1:]:
            profile.notes.insert(0, f"This is the last of {len(captures)} captures in the folder: {captures[-1]}.")
        return profile
    file = read_source(source, "a benchmark log")
    if not (profiles := read_profiles(file)):
        raise wrong_kind(
            file, "a benchmark log", "Give what benchmark_model printed, including its stderr (2>&1), or a trace."
        )
    return main_run(profiles)


def captures_in(folder: Path) -> list[Path]:
    """Those in a profiler's log folder, whose names sort by date. A trace beside an xplane is a part of the same."""
    files = files_in(folder)
    xplanes = [path for path in files if plain_name(path).endswith(".xplane.pb")]
    twins = {(path.parent, plain_name(path).replace(".xplane.pb", ".trace.json")) for path in xplanes}
    traces = [path for path in files if plain_name(path).endswith(".trace.json")]
    return sorted([*xplanes, *(path for path in traces if (path.parent, plain_name(path)) not in twins)])


def main_run(profiles: list[Profile]) -> Profile:
    chosen = next((profile for profile in reversed(profiles) if len(profile.ops)), profiles[-1])
    if len(profiles) > 1:
        chosen.siblings = profiles
        chosen.position = RunPosition(profiles.index(chosen) + 1, len(profiles))
        chosen.notes.insert(0, chosen.position.note)
    return chosen
