from collections.abc import Iterator

import numpy as np
import tensorflow as tf
from PIL import Image

import tfexplore as tx
from benchmarks.harness import Result, corpus, median_ms
from tests.truth import graph_def_of

BOXES, LABELS = np.array([[0.1, 0.3, 0.4, 0.6]], np.float32), np.array([1])
OUTPUTS = ["Merge:0", "Merge_1:0", "Merge_2:0"]


def results() -> Iterator[Result]:
    pipeline = tx.load_pipeline(corpus("core/ssd_train.pbtxt"))
    image = np.asarray(Image.open(tx.examples.astronaut))
    session = _session(pipeline.graph)
    feeds = {"IteratorGetNext:8": image, "IteratorGetNext:2": BOXES, "IteratorGetNext:3": LABELS}
    ours, stepped, plain = median_ms(
        lambda: [pipeline.run(image, BOXES, LABELS, seed=seed) and None for seed in range(50)],
        lambda: [pipeline.run(image, BOXES, LABELS, seed=seed).steps and None for seed in range(50)],
        lambda: [session.run(OUTPUTS, feeds) and None for _ in range(50)],
    )
    yield Result("One SSD run, against a Session run", ours / 50, plain / 50, "ms", at_most=5)
    yield Result("The same, then fetching every step's image", stepped / 50, plain / 50, "ms")


def _session(graph: tx.Graph) -> tf.compat.v1.Session:
    """With TensorFlow's default settings."""
    part = tf.compat.v1.graph_util.extract_sub_graph(graph_def_of(graph), [name[:-2] for name in OUTPUTS])
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(part, name="")
    return tf.compat.v1.Session(graph=imported)
