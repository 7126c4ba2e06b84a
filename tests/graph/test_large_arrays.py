"""A live Dataset of large arrays is read without copying them."""

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx

IMAGES = np.random.default_rng(0).integers(0, 256, (64, 32, 32, 3), np.uint8)
KEPT = 4


@pytest.fixture(autouse=True)
def _small_limit(monkeypatch):
    monkeypatch.setattr(tx.limits, "DATASET_GRAPH_BYTES", IMAGES[:KEPT].nbytes)


def flip(image):
    return tf.image.random_flip_left_right(image)


def with_options(data):
    options = tf.data.Options()
    options.deterministic = False
    return data.with_options(options)


STAGES = {
    "map": lambda data: data.cache().shuffle(64, seed=3).map(flip).batch(8, drop_remainder=True).prefetch(2),
    "parallel": lambda data: data.shuffle(9).repeat().map(flip, 2).batch(8, num_parallel_calls=2).prefetch(-1),
    "subsets": lambda data: data.skip(2).take(50).shard(2, 1).filter(lambda image: image[0, 0, 0] > 3),
    "joined": lambda data: with_options(tf.data.Dataset.zip(data.concatenate(data), tf.data.Dataset.range(9))),
    "unbatched": lambda data: data.batch(2).unbatch(),
}


def structure(graph):
    def attrs(node):
        return {name: str(value) for name, value in node.proto.attr.items() if name not in ("metadata", "value")}

    return [
        (node.op, attrs(node), node.shape == () and node.dtype != "resource" and str(node.value))
        for node in graph.by_name.values()
    ]


@pytest.mark.parametrize("stages", STAGES.values(), ids=STAGES)
def test_the_graph_is_that_of_tensorflow_with_fewer_elements(stages, monkeypatch):
    data = stages(tf.data.Dataset.from_tensor_slices(IMAGES))
    shortened = tx.load_graph(data)
    monkeypatch.setattr(tx.limits, "DATASET_GRAPH_BYTES", IMAGES.nbytes)
    whole = tx.load_graph(data)
    assert structure(shortened) == structure(whole)
    arrays = [node.value for node in shortened.by_name.values() if node.op == "Const" and len(node.shape) == 4]
    assert arrays
    assert all(np.array_equal(array, IMAGES[:KEPT]) for array in arrays)
    assert "only the first elements" in shortened.notes[0]
    assert not any("first elements" in note for note in whole.notes)


def test_a_stage_that_cannot_be_rebuilt_gives_the_whole_graph():
    graph = tx.load_graph(tf.data.Dataset.from_tensor_slices(IMAGES).padded_batch(2))
    assert any(node.shape == IMAGES.shape for node in graph.by_name.values())


def test_measuring_uses_all_the_elements():
    data = tf.data.Dataset.from_tensor_slices(IMAGES).skip(8).map(flip).shuffle(64).batch(16, drop_remainder=True)
    profile = tx.measure(data, runs=20)
    assert any("sustained" in note for note in profile.notes)
    assert profile.ops["scope"].str.contains("Flip left-right").any()


def test_the_input_range_is_checked_on_elements_that_the_graph_lacks():
    images = np.float32([sample.loaded().image for sample in tx.load_samples(tx.examples.shapes)[::10]])
    data = tf.data.Dataset.from_tensor_slices(images).skip(8).map(flip)
    assert "input-range" in tx.check((data.batch(4), tx.examples.shape_classifier))["rule"].tolist()
