"""Faults of a real worker process."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time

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


def test_a_session_carries_on_in_a_new_worker():
    with tx.Session(tx.examples.regression) as session:
        session.run("init")
        os.kill(worker.call(os.getpid), signal.SIGKILL)
        with pytest.raises(tx.TfExploreError, match="died"):
            session.run("w")
        session.run("init")
        assert session.run("w") == 0
        assert "restarted" in session.notes[-1]


def test_a_changed_limit_reaches_the_worker(monkeypatch):
    monkeypatch.setattr(tx.limits, "IMAGE_PIXELS", 100)
    with pytest.raises(tx.TfExploreError, match="limit of 100 pixels"):
        worker.call(Remote("tfexplore.samples.images:load_image"), tx.examples.cat)
