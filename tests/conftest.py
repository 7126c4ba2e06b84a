import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tfexplore as tx
from tests import worker_coverage
from tfexplore.worker import worker


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("TFEXPLORE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, where nothing may be: {report.longrepr}"
    return report


def pytest_itemcollected(item):
    if "corpus" in getattr(item, "fixturenames", ()):  # a notebook's cell has none
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="module", autouse=True)
def _save_worker_coverage():
    yield
    if worker_coverage.is_measuring():
        worker.call_if_running(worker_coverage.save)


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("TFEXPLORE_CORPUS"):
        pytest.skip("set TFEXPLORE_CORPUS to the folder of real files")
    return Path(os.environ["TFEXPLORE_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def ssd_graph(corpus):
    return tx.load_graph(corpus / "core/ssd_train.pbtxt")


@pytest.fixture(scope="session")
def ssd_pipeline(ssd_graph):
    return tx.load_pipeline(ssd_graph)


@pytest.fixture(scope="session")
def detector_pipeline():
    return tx.load_pipeline(tx.examples.detector_input)


@pytest.fixture(scope="session")
def photo():
    """A small landscape photograph."""
    return np.asarray(Image.open(tx.examples.cat).resize((120, 80)))
