from collections.abc import Iterator

import numpy as np

import tfexplore as tx
from benchmarks.harness import Result, times_ms
from tests.truth import graph_def_of, session_for


def results() -> Iterator[Result]:
    graph = tx.load_graph(tx.examples.detector)
    image = np.random.default_rng(0).integers(0, 256, (1, 480, 640, 3), np.uint8)
    session, fetches = session_for(graph_def_of(graph)), [f"{name}:0" for name in graph.outputs]
    ours, plain = [], []
    for _ in range(9):
        ours.append(tx.measure(graph, {"image_tensor": image}).latency_ms)
        loop = times_ms(lambda: [session.run(fetches, {"image_tensor:0": image}) for _ in range(50)], repeats=1)
        plain.append(loop.item() / 50)
    yield Result("`measure`'s latency, against a Session loop", ours, plain, "ms", at_most=1.1, at_least=0.9)
