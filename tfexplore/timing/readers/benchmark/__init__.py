"""Reads the output of every version of TensorFlow's and TFLite's benchmark_model."""

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.benchmark.excerpt import add_excerpt
from tfexplore.timing.readers.benchmark.prefixes import strip_prefixes
from tfexplore.timing.readers.benchmark.scanner import scan
from tfexplore.timing.readers.benchmark.to_profile import profile_of
from tfexplore.utils.formatting import format_count


def read(source: Source) -> list[Profile]:
    if source.head.count("\0") > 100:
        return []
    runs = scan(text := strip_prefixes(source.text))
    if not any(section.tables for run in runs for section in run.sections.values()):
        profile = profile_of(runs[-1], source.name)
        if len(runs) == 1 and add_excerpt(profile, text):
            return [profile]
    finished = [run for run in runs if run.has_results]
    failed = sum(run.has_started for run in runs if not run.has_results)
    if failed and not finished:
        raise TfExploreError(
            f"{source.name} is a benchmark log that ends before any timings. The log is truncated, or the benchmark "
            "failed. Check its last lines, and then copy the log or run the benchmark again."
        )
    names = [source.name] if len(finished) == 1 else [f"{source.name} #{n + 1}" for n in range(len(finished))]
    profiles = [profile_of(run, name) for run, name in zip(finished, names, strict=True)]
    for profile in profiles if failed else ():
        profile.notes.insert(0, f"Skipped {format_count(failed, 'run')} in the file that ended without timings.")
    return profiles
