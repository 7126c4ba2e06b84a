"""Fuzz one of our parsers with atheris (pip install atheris). Anything but a TfExploreError is a fault.

python scripts/fuzz.py graph|profile|samples FOLDER_OF_SMALL_SEEDS -max_total_time=180
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tfexplore"]):
    from tfexplore import TfExploreError, find_pipelines, load_graph, load_profile, load_samples

SCRATCH = tempfile.TemporaryDirectory()


def graph(data: bytes) -> None:
    loaded = load_graph(data)
    loaded.summary()
    find_pipelines(loaded)


def profile(data: bytes) -> None:
    repr(load_profile(data).summary())


def samples(data: bytes) -> None:
    (file := Path(SCRATCH.name) / "labels").write_bytes(data)
    list(load_samples(file))


def fuzz(data: bytes) -> None:
    with suppress(TfExploreError):
        target(data)


if __name__ == "__main__":
    target = {"graph": graph, "profile": profile, "samples": samples}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
