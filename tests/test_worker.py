"""Tests of a real worker process that crashes, hangs or is interrupted."""

import gc
import os
import platform
import resource
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from pathlib import Path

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
    [((os.abort,), "died"), ((signal.raise_signal, signal.SIGKILL), "died"), ((time.sleep, 60), "WORKER_SECONDS")],
)
def test_a_fault_is_an_error_and_the_next_call_works(own, fault, message):
    first = own.call(os.getpid)
    with pytest.raises(tx.TfExploreError, match=message):
        own.call(*fault, seconds=0.5 if fault[0] is time.sleep else None)
    assert own.call(os.getpid) != first
    assert has_ended(first)


def test_a_crash_reports_the_last_lines_of_stderr(own):
    own.call(os.write, 2, b"from an earlier call\n")
    with pytest.raises(tx.TfExploreError) as raised:
        own.call(exec, "import os; os.write(2, b'noise\\n' * 500 + b'Check failed: rank == 4\\n'); os.abort()")
    lines = str(raised.value).splitlines()
    assert lines[-2:] == ["Check failed: rank == 4", "Fatal Python error: Aborted"]
    assert len(lines) < 12
    assert "from an earlier call" not in lines


def test_a_worker_that_died_while_idle_is_replaced(own):
    os.kill(first := own.call(os.getpid), signal.SIGKILL)
    assert own.call(os.getpid) != first


def test_a_temporary_folder_that_is_full_or_not_writable(own, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    with monkeypatch.context() as patches:
        patches.setattr(tempfile, "tempdir", str(tmp_path / "file"))
        with pytest.raises(tx.TfExploreError, match=r"Cannot use the temporary folder .*file: Not a directory"):
            own.call(os.getpid)
    own.call(resource.setrlimit, resource.RLIMIT_FSIZE, (10**6, 10**6))
    with pytest.raises(tx.TfExploreError, match="TMPDIR"):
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
    assert any(count() <= before for _ in range(100_000))  # Another thread closes them.


def open_widgets():
    return sum(issubclass(type(each), ipywidgets.Widget) and each.comm is not None for each in gc.get_objects())


@pytest.mark.parametrize("others", [(), (tx.examples.detector_log,), (tx.examples.cat,)])
def test_a_closed_viewer_lets_its_graph_go(others):
    widgets = open_widgets()
    viewer = tx.view(graph := tx.load_graph(tx.examples.detector), *others)
    for title in getattr(viewer, "titles", ()):
        viewer.show_tab(title)
    viewer.close()
    held = weakref.ref(graph)
    del viewer, graph
    gc.collect()
    assert held() is None
    assert open_widgets() == widgets


KEPT = []


def leave_holes():
    """Free 400 MB in pieces that have small live objects between them."""
    pieces = [(bytearray(b"x" * 100_000), bytearray(1000)) for _ in range(4000)]
    KEPT.extend(small for _, small in pieces)
    del pieces


def treat_every_call_as_long():
    sys.modules[Worker.__module__]._LONG_CALL_SECONDS = 0


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="malloc_trim is part of glibc")
def test_a_long_call_gives_its_memory_back(own):
    process = psutil.Process(own.call(os.getpid))
    own.call(treat_every_call_as_long)
    before = process.memory_info().rss
    own.call(leave_holes)
    assert process.memory_info().rss - before < 100e6


def test_an_interrupt_stops_the_work(own):
    first = own.call(os.getpid)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts by ignoring it.
    try:
        with pytest.raises(KeyboardInterrupt):
            own.call(exec, f"import os, signal; os.kill({os.getpid()}, signal.SIGINT); signal.pause()")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert has_ended(first)


def test_no_worker_outlives_a_killed_kernel():
    script = "import os, time; from tfexplore.worker import worker as w\n"
    script += "print(w.call(os.getpid), flush=True); w.call(time.sleep, 99)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as kernel:
        pid = int(kernel.stdout.readline())
        kernel.kill()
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


def test_a_worker_that_is_stopped_leaves_no_temporary_folders():
    folder = Path(worker.call(tempfile.mkdtemp))
    worker.stop()
    assert not folder.exists()
