"""Reads logs and traces into profiles. The reader is chosen by the file's content, never by its name."""

from collections.abc import Callable
from pathlib import Path

from tfexplore.file_kinds import wrong_kind
from tfexplore.files import Source, files_in, is_folder, plain_name, read_source
from tfexplore.timing.measurements import RunPosition
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import benchmark, chrome, run_metadata, xplane
from tfexplore.utils.garbage import pausing_collection

# A reader returns [] for a file in another format, and raises an error for a damaged file in its own format.
READERS: list[Callable[[Source], list[Profile]]] = [chrome.read, xplane.read, run_metadata.read, benchmark.read]


@pausing_collection()
def read_profiles(source: Source) -> list[Profile]:
    """Return every run in the file, or an empty list if the file has no timings."""
    profiles = next((profiles for read in READERS if (profiles := read(source))), [])
    for profile in profiles:
        profile.path = source.path and source.path.absolute()
    return profiles


def load_profile(source: object) -> Profile:
    """Load the last run in a file that has per-op rows, or the last run if none has.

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
            file, "a benchmark log", "Pass a trace, or the output of benchmark_model including its stderr (2>&1)."
        )
    return main_run(profiles)


def captures_in(folder: Path) -> list[Path]:
    """Return the captures in a profiler's log folder, sorted by path and therefore by date.

    A trace next to an xplane file of the same name is the same capture, so it is left out.
    """
    files = files_in(folder)
    xplanes = [path for path in files if plain_name(path).endswith(".xplane.pb")]
    duplicates = {(path.parent, plain_name(path).replace(".xplane.pb", ".trace.json")) for path in xplanes}
    traces = [path for path in files if plain_name(path).endswith(".trace.json")]
    return sorted([*xplanes, *(path for path in traces if (path.parent, plain_name(path)) not in duplicates)])


def main_run(profiles: list[Profile]) -> Profile:
    """Return the last run that has per-op rows, or else the last run, and record its position in the file."""
    chosen = next((profile for profile in reversed(profiles) if len(profile.ops)), profiles[-1])
    if len(profiles) > 1:
        chosen.siblings = profiles
        chosen.position = RunPosition(profiles.index(chosen) + 1, len(profiles))
        chosen.notes.insert(0, chosen.position.note)
    return chosen
