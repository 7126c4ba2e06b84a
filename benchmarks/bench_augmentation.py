import os
from collections.abc import Iterator
from functools import partial

import numpy as np
import psutil
import tensorflow as tf
from PIL import Image
from tensorflow.python.framework.function_def_to_graph import function_def_to_graph_def

import tfexplore as tx
from benchmarks.harness import Result, corpus, once_ms, times_ms
from tests.augment.checks.output_pipelines import CASES
from tests.augment.checks.pipelines import FLOATS, layers, rows
from tests.truth import graph_def_of
from tfexplore.worker import worker

BOXES, LABELS = np.array([[0.1, 0.3, 0.4, 0.6]], np.float32), np.array([1])
OUTPUTS = ["Merge:0", "Merge_1:0", "Merge_2:0"]


def results() -> Iterator[Result]:
    pipeline = tx.load_pipeline(corpus("core/ssd_train.pbtxt"))
    image = np.asarray(Image.open(tx.examples.astronaut))
    session = _session(graph_def_of(pipeline.graph), [name[:-2] for name in OUTPUTS])
    feeds = {"IteratorGetNext:8": image, "IteratorGetNext:2": BOXES, "IteratorGetNext:3": LABELS}
    ours, stepped, plain = times_ms(
        lambda: [pipeline.run(image, BOXES, LABELS, seed=seed) and None for seed in range(50)],
        lambda: [pipeline.run(image, BOXES, LABELS, seed=seed).steps and None for seed in range(50)],
        lambda: [session.run(OUTPUTS, feeds) and None for _ in range(50)],
    )
    yield Result("One SSD run, against a Session run", ours / 50, plain / 50, "ms", at_most=5)
    yield Result(
        "One SSD run with every step's image, against a Session run", stepped / 50, plain / 50, "ms", at_most=8
    )
    sample = tx.Sample(image, BOXES, LABELS)
    audit, loop = times_ms(
        lambda: pipeline.audit(sample, runs=500, workers=1),
        lambda: [session.run(OUTPUTS[:2], feeds) and None for _ in range(500)],
        repeats=3,
    )
    yield Result("An audit on one worker, against a Session loop, per run", audit / 500, loop / 500, "ms", at_most=3)
    yield _imagenet_audit(image)
    yield _slowest_check()
    yield _rand_augment_check()
    one, two = times_ms(*(partial(pipeline.audit, sample, 24_000, workers=n) for n in (1, 2)), repeats=3, warm=False)
    yield Result("Audit throughput of two workers, against one", 24e6 / two, 24e6 / one, "runs/s", at_least=1.6)
    few, many = (_worker_mb_after(pipeline, count) for count in (100, 1000))
    yield Result("Worker memory after 1,000 samples, against 100", many, few, "MB", at_most=1.1)


def _imagenet_audit(image: np.ndarray) -> Result:
    pipeline = tx.load_pipeline(corpus("core/imagenet_pipeline.pbtxt"))
    port, functions = pipeline.plan.image, graph_def_of(pipeline.graph).library.function
    [function] = [each for each in functions if each.signature.name == pipeline.plan.steps[0].function]
    body, _ = function_def_to_graph_def(function)
    session, feeds = _session(body, [port.output.node]), {f"{port.entry.node}:0": image}
    audit, loop = times_ms(
        lambda: pipeline.audit(image, runs=300, workers=1),
        lambda: [session.run(f"{port.output.node}:0", feeds) is None for _ in range(300)],
        repeats=3,
    )
    return Result("An ImageNet audit, against a Session loop, per run", audit / 300, loop / 300, "ms", at_most=2)


def _slowest_check() -> Result:
    """Time `check` on pipelines that the worker has not seen. The worker is already running."""
    times = [once_ms(partial(tx.check, build())) for build, _ in CASES.values()]
    return Result(f"The slowest `check` of {len(times)} small pipelines", max(times), None, "ms", at_most=3000)


def _rand_augment_check() -> Result:
    def check(size: int) -> float:
        data = rows(FLOATS).batch(2).map(lambda images: tf.image.resize(images, (size, size)))
        return once_ms(partial(tx.check, data.map(layers.RandAugment())))

    return Result("`check` of Keras's default RandAugment", list(map(check, (72, 73, 74))), None, "ms", at_most=10_000)


def _worker_mb_after(pipeline: tx.Pipeline, samples: int) -> float:
    worker.stop()
    pipeline.audit([tx.examples.astronaut] * samples, runs=1, workers=1)
    return psutil.Process(worker.call(os.getpid)).memory_info().rss / 1e6


def _session(graph_def: tf.compat.v1.GraphDef, outputs: list[str]) -> tf.compat.v1.Session:
    """Return a Session with TensorFlow's default settings."""
    part = tf.compat.v1.graph_util.extract_sub_graph(graph_def, outputs)
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(part, name="")
    return tf.compat.v1.Session(graph=imported)
