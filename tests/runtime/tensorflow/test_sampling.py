"""Our draws against TensorFlow's own, as distributions. Both sides are seeded, so a result never varies."""

from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

import tfexplore as tx
from tests.truth import building, graph_def_of, v1
from tfexplore.graph.tensors import Tensor
from tfexplore.program.lowering import lower
from tfexplore.runtime.tensorflow.interpreter import Interpreter, Randomness

N = 20_000
raw, random = tf.raw_ops, tf.random
SAMPLERS = {
    **{
        f"uniform {t}": lambda seed, t=t: random.uniform([N], dtype=t)
        for t in ("float16", "bfloat16", "float32", "float64")
    },
    "integers": lambda seed: random.uniform([N], -3, 9, tf.int64),
    "normal": lambda seed: random.normal([N]),
    "truncated": lambda seed: random.truncated_normal([N]),
    "bounded": lambda seed: raw.ParameterizedTruncatedNormal(
        shape=[2, N], means=[0.0, 5], stdevs=[1.0, 2], minvals=[-0.5, 4], maxvals=[3.0, 9]
    )[1],
    "gamma": lambda seed: random.gamma([N], [0.2, 4])[:, 0],
    "poisson": lambda seed: random.poisson([N], [1.0, 30])[:, 1],
    "categorical": lambda seed: random.categorical([[0.0, 1, -1]], N),
    "shuffle": lambda seed: random.shuffle(tf.range(N))[: N // 10],
    "stateless uniform": lambda seed: random.stateless_uniform([N], seed),
    "stateless integers": lambda seed: random.stateless_uniform([N], seed, 2, 7, tf.int32),
    **{
        f"full-range {t}": lambda seed, t=t: random.stateless_uniform([N], seed, None, None, t)
        for t in ("int32", "int64", "uint32", "uint64")
    },
    "stateless normal": lambda seed: random.stateless_normal([N], seed),
    "stateless truncated": lambda seed: random.stateless_truncated_normal([N], seed),
    "stateless bounded": lambda seed: random.stateless_parameterized_truncated_normal(
        [N, 2], seed, [0.0, 2], 1.0, -1.0, 2.5
    )[:, 1],
    "stateless gamma": lambda seed: random.stateless_gamma([N, 2], seed, [0.5, 3])[:, 1],
    "stateless poisson": lambda seed: random.stateless_poisson([N], seed, 4.0),
    "stateless categorical": lambda seed: random.stateless_categorical([[2.0, 1, 0]], N, seed),
    "stateless shuffle": lambda seed: random.experimental.stateless_shuffle(tf.range(N), seed)[: N // 10],
}


def assert_alike(ours, theirs):
    ours, theirs = (np.asarray(each, float).ravel() for each in (ours, theirs))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-3


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_sampler(name):
    with building() as graph:
        v1.set_random_seed(1)
        drawn = tf.identity(SAMPLERS[name](v1.placeholder(tf.int32, [2], "seed")), "drawn")
        theirs = v1.Session().run(drawn, {"seed:0": [3, 4]})
    execution = Interpreter(lower(tx.load_graph(graph))).run([Tensor("drawn")], {}, Randomness(0))
    ours = execution.values["drawn"][0].numpy()
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert_alike(ours, theirs)
    if name.startswith("uniform"):
        assert float(ours.max()) < 1


IMAGE = np.arange(6 * 8 * 3, dtype="float32").reshape(6, 8, 3)


def flip(image):
    return tf.image.random_flip_left_right(image, seed=42)


def maybe(change, image):
    return tf.cond(random.uniform([], seed=42) < 0.5, lambda: change(image), lambda: image)


@pytest.mark.parametrize(
    "augment",
    [
        lambda x: maybe(lambda x: flip(x + 100), x),
        lambda x: tf.image.random_flip_up_down(flip(x), seed=42),
        lambda x: maybe(lambda x: tf.image.random_flip_up_down(flip(x + 100), seed=42), x),
        lambda x: tf.cond(
            random.stateless_uniform([], random.uniform([2], 0, 9999, tf.int32), None, None, tf.int32) < 0,
            lambda: x[::-1],
            lambda: x,
        ),
    ],
    ids=["one in a branch", "in step", "both in a branch", "signed coin"],
)
@pytest.mark.slow
def test_outcomes_and_their_shares(augment):
    random.set_seed(0)
    function = tf.function(augment, input_signature=[tf.TensorSpec(IMAGE.shape)])
    theirs = Counter(float(function(IMAGE)[0, 0, 0]) for _ in range(600))
    pipeline = tx.load_pipeline(function)
    ours = Counter(float(pipeline.run(IMAGE, seed=seed).image[0, 0, 0]) for seed in range(600))
    assert ours.keys() == theirs.keys()
    assert stats.chi2_contingency([[side[key] for key in ours] for side in (ours, theirs)]).pvalue > 1e-3


def test_two_seeded_ops_fall_out_of_step_when_one_is_in_a_branch():
    function = tf.function(lambda x: maybe(lambda x: flip(x + 100), x), input_signature=[tf.TensorSpec(IMAGE.shape)])
    assert sorted(tx.load_pipeline(function).paths["probability"]) == [0.25, 0.25, 0.5]


def test_a_whole_keras_pipeline(photo):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.RandomZoom(0.3), keras.layers.RandomRotation(0.1), keras.layers.RandomContrast(0.5)]
    block, small = keras.Sequential([keras.Input((20, 30, 3)), *layers]), photo[::4, ::4].astype("float32")
    pipeline = tx.load_pipeline(block)
    ours = np.array([pipeline.run(small, seed=seed).image for seed in range(300)])
    theirs = np.asarray(block(np.stack([small] * 300), training=True))
    for measure in (lambda images: images.std(axis=(1, 2, 3)), lambda images: images[:, 3, 4, 0]):
        assert_alike(measure(ours), measure(theirs))


@pytest.mark.slow
def test_the_whole_detector_pipeline(detector_pipeline, photo):
    boxes, graph_def = np.float32([[0.1, 0.3, 0.4, 0.6], [0.6, 0.1, 0.9, 0.3]]), graph_def_of(detector_pipeline.graph)
    for seed, node in enumerate(graph_def.node):
        if "seed2" in node.attr:
            node.attr["seed2"].i = seed + 1
    with building():
        tf.import_graph_def(graph_def, name="")
        session, feeds = v1.Session(), {"IteratorGetNext:0": photo, "IteratorGetNext:1": boxes}
        theirs = [session.run(["crop/Merge:0", "crop/Merge_1:0"], feeds) for _ in range(1500)]
    ours = detector_pipeline.audit(tx.Sample(photo, boxes), runs=1500).runs
    assert_alike(ours["height"], [image.shape[0] for image, _ in theirs])
    assert_alike(ours["width"], [image.shape[1] for image, _ in theirs])
    assert_alike(ours["boxes_out"], [len(kept) for _, kept in theirs])
