"""`speed_up` on a trained MobileNetV3, with no hints. The Interpreter alone checks the accuracy of the saved files."""

import dataclasses
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import tfexplore as tx
from benchmarks.harness import Result, corpus
from tests.truth import run_interpreter

_MEAN, _STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])


def results() -> Iterator[Result]:
    start = time.perf_counter()
    fastest = tx.speed_up(corpus("trained/mobilenet_v3.keras"), corpus("imagenet"))
    yield Result(
        "`speed_up` on MobileNetV3 with 1,000 photographs", time.perf_counter() - start, None, "s", at_most=120
    )
    smallest, rows = dataclasses.replace(fastest, goal="size"), fastest.table.set_index("variant")
    latencies = rows["latency_ms"][["original", fastest.best]]
    what = f"A default Session, against the fastest variant ({fastest.best})"
    yield Result(what, *latencies, "ms", at_least=3, interval=tuple(rows.loc[fastest.best, ["low", "high"]]))
    sizes = rows["size_bytes"][["original", smallest.best]] / 1e6
    yield Result(f"The original's size, against the smallest variant ({smallest.best})", *sizes, "MB", at_least=3.3)
    for title, result in (("fastest", fastest), ("smallest", smallest)):
        with tempfile.TemporaryDirectory() as folder:
            loss = rows["accuracy"]["original"] - _top1(result.save(Path(folder, "best.tflite")))
        yield Result(f"Top-1 accuracy that the {title} variant loses", max(0, 100 * loss), None, "points", at_most=1)


def _top1(model: Path) -> float:
    interpreter, hits = run_interpreter(model.read_bytes()), []
    [entry], [output] = interpreter.get_input_details(), interpreter.get_output_details()
    for label, file in enumerate(sorted(corpus("imagenet").glob("*/*"))):
        image = Image.open(file).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        interpreter.set_tensor(entry["index"], (np.asarray(image)[None] - _MEAN) / _STD)
        interpreter.invoke()
        hits.append(interpreter.get_tensor(output["index"]).argmax() == label)
    return float(np.mean(hits))
