from collections.abc import Iterator
from pathlib import Path

import tfexplore as tx
from benchmarks.harness import Result, corpus, times_ms
from tests.truth import run_interpreter


def results() -> Iterator[Result]:
    models = {
        "the int8 SSD": corpus("modern/ssd_postprocess.tflite"),
        "the float face detector": corpus("modern/face_detection_short_range.tflite"),
    }
    for name, path in models.items():
        yield from _against_the_interpreter(name, path)


def _against_the_interpreter(name: str, path: Path) -> Iterator[Result]:
    graph, interpreter = tx.load_graph(path), run_interpreter(path.read_bytes(), num_threads=1)
    [entry] = interpreter.get_input_details()
    image = tx.Probe(graph, tx.examples.cat).feeds
    interpreter.set_tensor(entry["index"], *image.values())
    profiles, plain = [], []
    for _ in range(5):
        profiles.append(tx.measure(graph, image, threads=1))
        plain.append(times_ms(lambda: [interpreter.invoke() for _ in range(50)], repeats=1).item() / 50)
    latency, rows, profiled = (
        [getattr(profile, field) for profile in profiles]
        for field in ("latency_ms", "op_time_ms", "profiled_latency_ms")
    )
    what = f"`measure`'s latency for {name}, against an Interpreter loop"
    yield Result(what, latency, plain, "ms", at_most=1.1, at_least=0.9)
    yield Result("Its rows, against the profiled latency", rows, profiled, "ms", at_most=1.15, at_least=0.85)
