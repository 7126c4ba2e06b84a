"""The process in which TensorFlow and LiteRT live, so that their cost, noise and crashes stay out of the notebook."""

import atexit
import ctypes
import gc
import os
import pickle
import pkgutil
import platform
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import loky
import psutil

from tfexplore import limits
from tfexplore.errors import TfExploreError

Result = TypeVar("Result")

_SENT, _TAKEN = b"0", b"1"  # the mailbox's first byte
_KEPT_BYTES = 2**26  # of the mailbox between calls, since a file that is there already is quicker to write
_LONG_CALL_SECONDS = 1.0
_ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "CUDA_VISIBLE_DEVICES": "-1",
    "TF_OVERRIDE_GLOBAL_THREADPOOL": "1",  # so that each Session has the threads that it asks for
    "TFEXPLORE_WORKER": "1",
    "KERAS_BACKEND": "tensorflow",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # or loky takes TensorFlow for a leak, and replaces the process
    # glibc would hand each image's memory back to the system, and fault it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


@dataclass(frozen=True)
class Remote:
    """A function given as "module:name", so that only the process that calls it imports its module."""

    name: str

    def __call__(self, *arguments: object) -> Any:
        return pkgutil.resolve_name(self.name)(*arguments)


class WorkerLostError(TfExploreError):
    """The process died or hung. The call may succeed in the next one."""


class _DiedIdleError(WorkerLostError):
    """It died before it took the call, so nothing was lost."""


def is_worker() -> bool:
    """False in the user's own process, where a live object's callbacks and a thread executor's tasks run."""
    return "TFEXPLORE_WORKER" in os.environ


def _start_process(scratch: Path) -> Any:
    """A process that prints nothing, leaves interrupts to its parent, and ends when that does."""
    pool: Executor = loky.ProcessPoolExecutor(
        1,
        initializer=_settle_in,
        initargs=(os.getpid(), scratch),
        env=_ENVIRONMENT,
    )
    return pool


def _settle_in(parent: int, scratch: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    threading.Thread(target=_end_with, args=(parent, scratch), daemon=True).start()


def _end_with(parent: int, scratch: Path) -> None:
    while os.getppid() == parent and psutil.pid_exists(parent):
        time.sleep(0.5)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def _answer(mailbox: Path) -> None:
    with mailbox.open("r+b") as letter:
        letter.write(_TAKEN)
        letter.flush()
        function, arguments, chosen_limits = pickle.load(letter)
        vars(limits).update(chosen_limits)
        start = time.monotonic()
        try:
            result = function(*arguments)
        except TfExploreError as error:
            error.__context__ = error.__cause__ = None  # TensorFlow's own errors hold graphs, and do not pickle
            raise
        finally:
            if time.monotonic() - start > _LONG_CALL_SECONDS:
                release_free_memory()
        letter.seek(len(_TAKEN))
        pickle.dump(result, letter, protocol=5)


def release_free_memory() -> None:
    """Converting a model leaves forty times its size in cycles, and in holes that glibc keeps amid its heaps."""
    gc.collect()  # a TensorFlow graph is so few objects that it would wait long
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _limits() -> dict[str, float]:
    """As they stand, since the user may have raised one."""
    return {name: value for name, value in vars(limits).items() if name.isupper()}


class Worker:
    """One reusable process, started on first need and replaced after any fault."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._pool: Any = None
        atexit.register(self.stop)

    def call(self, function: Callable[..., Result], *arguments: object, seconds: float | None = None) -> Result:
        """Run an importable function in the worker, for at most `seconds`, and return its result."""
        seconds = seconds or limits.WORKER_SECONDS
        with self._lock:
            try:
                was_running = self.is_running
                try:
                    return self._exchange(function, arguments, seconds)
                except _DiedIdleError:
                    if not was_running:
                        raise
                    return self._exchange(function, arguments, seconds)
            except OSError as error:
                raise TfExploreError(
                    f"Cannot use the temporary folder {tempfile.tempdir or ''}: {error.strerror}. Make room there, or "
                    "set TMPDIR to another folder and restart the kernel."
                ) from None

    def call_if_running(self, function: Callable[..., object], *arguments: object) -> None:
        """For tidying up, which is not worth a new process or an error."""
        with self._lock, suppress(TfExploreError, OSError, RuntimeError):  # the last, from a pool that is shut down
            if self.is_running:
                self._exchange(function, arguments, limits.WORKER_SECONDS)

    def _exchange(self, function: Callable[..., Result], arguments: tuple[object, ...], seconds: float) -> Result:
        """Images cross in a file, which is several times faster than the pool's pipe."""
        pool = self._started()  # held here, since another thread may stop the worker meanwhile
        with self._mailbox.open("r+b") as letter:
            letter.write(_SENT)
            pickle.dump((function, arguments, _limits()), letter, protocol=5)
        self._wait(pool, seconds)
        with self._mailbox.open("r+b") as letter:
            letter.seek(len(_TAKEN))
            result: Result = pickle.load(letter)
            letter.truncate(min(letter.seek(0, os.SEEK_END), _KEPT_BYTES))
        return result

    @property
    def is_running(self) -> bool:
        return self._pool is not None

    def stop(self) -> None:
        if pool := self._pool:
            self._pool = None
            pool.shutdown(kill_workers=True)
            shutil.rmtree(self._mailbox.parent, ignore_errors=True)

    def _started(self) -> Any:
        if (pool := self._pool) is None:
            self._mailbox = Path(tempfile.mkdtemp(prefix="tfexplore-")) / "mailbox"
            pool = self._pool = _start_process(self._mailbox.parent)
        self._mailbox.parent.mkdir(mode=0o700, exist_ok=True)  # systems clear old temporary files
        self._mailbox.touch()
        return pool

    def _wait(self, pool: Any, seconds: float) -> None:
        try:
            answer, deadline = pool.submit(_answer, self._mailbox), time.monotonic() + seconds
            while not wait([answer], timeout=0.2).done:  # one long wait can sleep through an interrupt
                if time.monotonic() > deadline:
                    raise TimeoutError
            answer.result()
        except KeyboardInterrupt:
            self.stop()
            raise
        except TimeoutError:
            self.stop()
            raise WorkerLostError(
                f"TensorFlow gave no answer in {seconds:g} s and was stopped. Try a smaller input, or allow "
                "more time with tfexplore.limits.WORKER_SECONDS."
            ) from None
        except BrokenExecutor:
            with self._mailbox.open("rb") as letter:
                lost = WorkerLostError if letter.read(len(_TAKEN)) == _TAKEN else _DiedIdleError
            self.stop()
            raise lost(
                "The TensorFlow process died: an op aborted, memory ran out, or it was killed. The notebook "
                "is unharmed, and the next call starts a new process. Try again, with a smaller input if need be."
            ) from None


worker = Worker()
