"""`predict` on 1,000 photographs, against a plain loop of Pillow and the Interpreter."""

import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import tfexplore as tx
from benchmarks.harness import Result, corpus, times_ms
from tests.truth import run_interpreter


def results() -> Iterator[Result]:
    model, folder = corpus("trained/mobilenet_v1_with_metadata.tflite"), corpus("imagenet")
    files = sorted(folder.glob("*/*"))
    different = np.sum(tx.predict(model, folder).table["label"] != _plain_loop(model, files))
    assert not different, f"{different} predictions differ from those of the plain loop."
    ours, plain = times_ms(lambda: tx.predict(model, folder).metrics, lambda: _plain_loop(model, files), warm=False)
    yield Result(f"`predict` on {len(files):,} photographs, against a plain loop", ours, plain, "ms", at_most=1.3)
    many, few = (_peak_mb(model, files[:count]) for count in (len(files), len(files) // 5))
    yield Result("Its peak allocations in the kernel, against a fifth of the photographs", many, few, "MB")


def _plain_loop(model: Path, files: list[Path]) -> list[int]:
    interpreter, labels = run_interpreter(model.read_bytes(), num_threads=1), []
    [entry], [output] = interpreter.get_input_details(), interpreter.get_output_details()
    for file in files:
        image = Image.open(file).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        interpreter.set_tensor(entry["index"], np.asarray(image, np.float32)[None] / 127.5 - 1)
        interpreter.invoke()
        labels.append(int(interpreter.get_tensor(output["index"]).argmax()))
    return labels


def _peak_mb(model: Path, files: list[Path]) -> float:
    tracemalloc.start()
    try:
        tx.predict(model, files)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
