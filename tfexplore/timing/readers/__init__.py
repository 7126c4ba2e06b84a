"""Turns a log or a trace into Profiles. The content chooses the reader, never the file's name."""

from collections.abc import Callable

from tfexplore.file_kinds import wrong_kind
from tfexplore.files import Source, read_source
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import benchmark, chrome, run_metadata, xplane

WHICH_RUN = "This is run"  # begins the note on a file of several

# A reader returns [] for a file that is not of its kind, and raises for a broken one that is.
READERS: list[Callable[[Source], list[Profile]]] = [chrome.read, xplane.read, run_metadata.read, benchmark.read]


def read_profiles(source: Source) -> list[Profile]:
    """Every run in the file; [] if it holds no timings."""
    return next((profiles for read in READERS if (profiles := read(source))), [])


def load_profile(source: object) -> Profile:
    """The file's last run that has per-op rows, else its last run."""
    if isinstance(source, Profile):
        return source
    file = read_source(source, "a benchmark log")
    if not (profiles := read_profiles(file)):
        raise wrong_kind(
            file, "a benchmark log", "Give what benchmark_model printed, including its stderr (2>&1), or a trace."
        )
    return main_run(profiles)


def main_run(profiles: list[Profile]) -> Profile:
    chosen = next((profile for profile in reversed(profiles) if len(profile.ops)), profiles[-1])
    if len(profiles) > 1:
        chosen.notes.insert(
            0,
            f"{WHICH_RUN} {profiles.index(chosen) + 1} of the {len(profiles)} in the file"
            f"{'' if chosen is profiles[-1] else ', the last with per-op rows'}. %tfexplore runs shows them all.",
        )
    return chosen
