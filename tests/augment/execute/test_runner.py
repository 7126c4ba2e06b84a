"""A run must use a single Session call where possible, and that call must agree with the interpreter."""

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import graph_around
from tfexplore.augment.execute.patch_experiments import PatchExperiments
from tfexplore.augment.execute.runner import Runner

BOXES = [[0.1, 0.3, 0.4, 0.6], [0.5, 0.1, 0.9, 0.3]]


def check_quick_path(pipeline, photo, monkeypatch):
    runner = Runner(pipeline.plan)
    feed = PatchExperiments(runner).feed(tx.Sample(photo, BOXES).loaded())
    slow = [runner.execute(feed, seed) for seed in range(8)]
    monkeypatch.setattr(runner, "execute", lambda *_: pytest.fail("fell back to the interpreter"))
    for seed, expected in enumerate(slow):
        quick = runner.execute_quickly(feed, seed)
        assert quick.picks(pipeline.plan.outline) == expected.picks(pipeline.plan.outline)
        for key, draw in expected.execution.draws.items():  # A Session may generate additional values.
            np.testing.assert_array_equal(quick.execution.draws[key], draw)
        for port in pipeline.plan.ports:
            np.testing.assert_array_equal(quick.read(port.output), expected.read(port.output))


@pytest.mark.parametrize("name", ["detector_input", "imagenet_input"])
def test_the_bundled_pipelines(name, photo, monkeypatch):
    check_quick_path(tx.load_pipeline(tx.examples[name]), photo, monkeypatch)


@pytest.mark.parametrize("name", ["ssd_train.pbtxt", "imagenet_pipeline.pbtxt"])
def test_the_core_pipelines(corpus, name, photo, monkeypatch):
    check_quick_path(tx.load_pipeline(corpus / "core" / name), photo, monkeypatch)


@pytest.mark.parametrize(
    "augment",
    [
        lambda x: tf.image.random_hue(tf.image.random_flip_left_right(x), 0.1),
        lambda x: tf.switch_case(tf.random.uniform([], 0, 3, tf.int32), [lambda: x, lambda: x[::-1], lambda: 9 - x]),
        lambda x: tf.image.rot90(x, tf.random.uniform([], 0, 4, tf.int32)),
    ],
    ids=["if", "case", "nested"],
)
def test_functional_control_flow(augment, photo, monkeypatch):
    check_quick_path(tx.load_pipeline(graph_around(augment)), photo, monkeypatch)
