"""Each private name exists in the installed libraries, and a missing one disables only its own feature."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tfexplore as tx
from tfexplore.runtime.litert.private import OtherSubgraph
from tfexplore.runtime.tensorflow import private
from tfexplore.utils.private_names import PrivateName
from tfexplore.worker import worker

NAMES = [name for name, value in vars(private).items() if isinstance(value, PrivateName)]
_patches = ExitStack()


@pytest.mark.parametrize("name", NAMES)
def test_the_name_exists(name):
    assert getattr(private, name).exists


def test_litert_has_its_wrapper():
    subgraph = OtherSubgraph(Interpreter(str(tx.examples.classifier_float)), 0)
    subgraph.allocate_tensors()
    assert subgraph.get_tensor(0).ndim == 4
    with pytest.raises(tx.TfExploreError, match="ai_edge_litert"):
        OtherSubgraph(object(), 1)


def _remove(names):
    for name in names:
        missing = PrivateName("tensorflow.python.gone:name", getattr(private, name).feature)
        _patches.enter_context(patch.object(private, name, missing))


def _restore():
    _patches.close()


@contextmanager
def without(*names):
    worker.call(_remove, names)
    try:
        yield
    finally:
        worker.call(_restore)


def test_sessions_and_measurements_need_no_private_name():
    with without(*NAMES), tx.Session(tx.examples.regression) as session:
        session.run("init")
        assert session.run("w") == 0
        assert "onednn" not in tx.measure(tx.examples.regression, runs=1).settings
        with pytest.raises(tx.TfExploreError, match=r"cannot freeze a graph .* tensorflow\.python\.gone"):
            session.freeze("prediction")


def test_a_pipeline_that_cannot_be_compiled_is_interpreted(photo):
    with without("create_op"):
        interpreted = tx.load_pipeline(tx.examples.imagenet_input).run(photo, seed=3)
    np.testing.assert_array_equal(
        interpreted.image, tx.load_pipeline(tx.examples.imagenet_input).run(photo, seed=3).image
    )
