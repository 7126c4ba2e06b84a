"""Faults of a real worker process."""

import _thread
import gc
import operator
import os
import platform
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref

import ipywidgets
import psutil
import pytest

import tfexplore as tx
from tfexplore.worker import Remote, Worker, worker


def has_ended(pid):
    try:
        return (
            psutil.Process(pid).status() == psutil.STATUS_ZOMBIE or not psutil.wait_procs([psutil.Process(pid)], 20)[1]
        )
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def own():
    yield (own := Worker())
    own.stop()


@pytest.mark.parametrize(
    ("fault", "message"),
    [((os.abort,), "died"), ((signal.raise_signal, signal.SIGKILL), "died"), ((time.sleep, 60), "no answer")],
)
def test_a_fault_is_an_error_and_the_next_call_works(own, fault, message):
    first = own.call(os.getpid)
    with pytest.raises(tx.TfExploreError, match=message):
        own.call(*fault, seconds=3)
    assert own.call(os.getpid) != first
    assert has_ended(first)


def test_a_worker_that_died_while_idle_is_replaced(own):
    os.kill(first := own.call(os.getpid), signal.SIGKILL)
    assert own.call(os.getpid) != first


def test_a_temporary_folder_that_is_full_or_shut(own, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    with monkeypatch.context() as patches:
        patches.setattr(tempfile, "tempdir", str(tmp_path / "file"))
        with pytest.raises(tx.TfExploreError, match=r"Cannot use the temporary folder .*file: Not a directory"):
            own.call(os.getpid)
    own.call(resource.setrlimit, resource.RLIMIT_FSIZE, (10**6, 10**6))
    with pytest.raises(tx.TfExploreError, match="Make room there"):
        own.call(bytes, 10**7)
    assert own.call(bytes, 3) == bytes(3)


def test_a_dropped_probe_is_freed():
    def count():
        return worker.call(eval, "len(__import__('tfexplore.runtime.hosting').runtime.hosting._backends)")

    gc.collect()
    before = count()
    for _ in range(3):
        tx.Probe(tx.examples.detector, tx.examples.cat).tensor("image_tensor")
    gc.collect()
    assert any(count() <= before or time.sleep(0.1) for _ in range(300))


@pytest.mark.parametrize("others", [(), (tx.examples.detector_log,), (tx.examples.cat,)])
def test_a_closed_viewer_lets_its_graph_go(others):
    widgets = len(ipywidgets.widgets.widget._instances)
    viewer = tx.view(graph := tx.load_graph(tx.examples.detector), *others)
    for title in getattr(viewer, "titles", ()):
        viewer.show_tab(title)
    viewer.close()
    held = weakref.ref(graph)
    del viewer, graph
    gc.collect()
    assert held() is None
    assert len(ipywidgets.widgets.widget._instances) == widgets


KEPT = []


def leave_holes():
    """Frees 400 MB in pieces that have small live ones between them, and takes as long as a conversion."""
    pieces = [(bytearray(b"x" * 100_000), bytearray(1000)) for _ in range(4000)]
    KEPT.extend(small for _, small in pieces)
    del pieces
    time.sleep(1.1)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is asked")
def test_a_long_call_gives_its_memory_back(own):
    process = psutil.Process(own.call(os.getpid))
    own.call(operator.attrgetter("__name__"), leave_holes)  # imports this module
    before = process.memory_info().rss
    own.call(leave_holes)
    assert process.memory_info().rss - before < 100e6


def test_an_interrupt_stops_the_work(own):
    first = own.call(os.getpid)
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        own.call(time.sleep, 60)
    assert has_ended(first)


def test_no_worker_outlives_a_killed_kernel():
    script = "import os, time; from tfexplore.worker import worker as w\n"
    script += "print(w.call(os.getpid), flush=True); w.call(time.sleep, 99)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as kernel:
        pid = int(kernel.stdout.readline())
        kernel.kill()
    time.sleep(2)
    assert has_ended(pid)


@pytest.mark.slow
def test_a_session_carries_on_in_a_new_worker():
    with tx.Session(tx.examples.regression) as session:
        session.run("init")
        os.kill(worker.call(os.getpid), signal.SIGKILL)
        session.run("init")
        assert session.run("w") == 0
        assert "restarted" in session.notes[-1]


def test_a_changed_limit_reaches_the_worker(monkeypatch):
    monkeypatch.setattr(tx.limits, "IMAGE_PIXELS", 100)
    with pytest.raises(tx.TfExploreError, match="limit of 100 pixels"):
        worker.call(Remote("tfexplore.samples.images:load_image"), tx.examples.cat)
