"""Fuzz one of our parsers with atheris (pip install atheris). Any exception other than TfExploreError is a bug.

Usage: python scripts/fuzz.py graph|profile|samples|yolo|record FOLDER_OF_SMALL_SEEDS -max_total_time=180
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tfexplore"]):
    from tfexplore import TfExploreError, examples, find_pipelines, load_graph, load_profile, load_samples, protos
    from tfexplore.protos.messages import Example
    from tfexplore.samples.readers.example import sample_of

SCRATCH = tempfile.TemporaryDirectory()
IMAGE = examples.cat.read_bytes()
Path(SCRATCH.name, "cat.jpg").write_bytes(IMAGE)  # Annotation files can refer to this image.


def graph(data: bytes) -> None:
    loaded = load_graph(data)
    loaded.summary()
    find_pipelines(loaded)


def profile(data: bytes) -> None:
    repr(load_profile(data).summary())


def samples(data: bytes) -> None:
    (file := Path(SCRATCH.name) / "labels").write_bytes(data)
    list(load_samples(file))


def yolo(data: bytes) -> None:
    """Read `data` as a label file and a data.yaml, separated by a NUL byte."""
    (folder := Path(SCRATCH.name) / "yolo").mkdir(exist_ok=True)
    labels, _, settings = data.partition(b"\0")
    for name, content in {"a.jpg": IMAGE, "a.txt": labels, "data.yaml": settings}.items():
        (folder / name).write_bytes(content)
    list(load_samples(folder))


def record(data: bytes) -> None:
    """Read `data` as one tf.train.Example, because a mutated TFRecord file would always fail its checksum."""
    if (example := protos.parse(Example, data)) is not None:
        sample_of(example, Path(SCRATCH.name)).loaded()


def fuzz(data: bytes) -> None:
    with suppress(TfExploreError):
        target(data)


if __name__ == "__main__":
    target = {"graph": graph, "profile": profile, "samples": samples, "yolo": yolo, "record": record}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
