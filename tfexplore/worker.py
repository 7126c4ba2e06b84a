"""The process that runs TensorFlow and LiteRT, so that their memory, logs and crashes stay out of the notebook."""

import atexit
import ctypes
import faulthandler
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
from tfexplore.files import explaining_temporary_folder
from tfexplore.utils.garbage import pausing_collection

Result = TypeVar("Result")

# Calls and results are exchanged through a file, which is several times faster for images than the pool's pipe.
_SENT, _RECEIVED = b"0", b"1"  # The file's first byte records whether the worker has started on the call.
_KEPT_BYTES = 2**26  # The file keeps this size between calls, since overwriting is faster than appending.
_EXCHANGE_FILE, _STDERR_FILE = "exchange", "stderr"
_REPORTED_LINES = 8
_LONG_CALL_SECONDS = 1.0
_ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "CUDA_VISIBLE_DEVICES": "-1",
    "TF_OVERRIDE_GLOBAL_THREADPOOL": "1",  # Each Session then gets the number of threads that it asks for.
    "TFEXPLORE_WORKER": "1",
    "KERAS_BACKEND": "tensorflow",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # Otherwise loky mistakes TensorFlow for a leak, and restarts the process.
    # Otherwise glibc returns each image's memory to the system, and the next image causes page faults.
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
    """Raised when the worker died or did not respond. The call may succeed in a new worker."""


class _DiedIdleError(WorkerLostError):
    """Raised when the worker died before it received the call, so the call can safely be repeated."""


def is_worker() -> bool:
    """Return False in the user's own process, where live objects and the tasks of a thread executor run."""
    return "TFEXPLORE_WORKER" in os.environ


def _start_process(scratch: Path) -> Executor:
    pool: Executor = loky.ProcessPoolExecutor(
        1, initializer=_initialize, initargs=(os.getpid(), scratch), env=_ENVIRONMENT
    )
    return pool


def _initialize(parent: int, scratch: Path) -> None:
    """Send the worker's stderr to a file, leave interrupts to the parent, and exit when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The parent deletes this folder, so a worker that is killed during a conversion leaves nothing behind.
    tempfile.tempdir = os.environ["TMPDIR"] = str(scratch)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(scratch / _STDERR_FILE, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    faulthandler.enable(2, all_threads=False)  # It names the signal, which is all that a segmentation fault leaves.
    threading.Thread(target=_exit_with_parent, args=(parent, scratch), daemon=True).start()


def _exit_with_parent(parent: int, scratch: Path) -> None:
    while os.getppid() == parent and psutil.pid_exists(parent):
        time.sleep(0.5)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


@pausing_collection()
def _import(function: Remote) -> None:
    pkgutil.resolve_name(function.name)


def _handle_call(exchange_file: Path) -> None:
    with exchange_file.open("r+b") as file:
        file.write(_RECEIVED)
        file.flush()
        os.ftruncate(2, 0)  # Keep only this call's output, so that the file stays small and relevant.
        function, arguments, chosen_limits = pickle.load(file)
        vars(limits).update(chosen_limits)
        start = time.monotonic()
        try:
            result = function(*arguments)
        except TfExploreError as error:
            error.__context__ = error.__cause__ = None  # TensorFlow's errors refer to graphs, and cannot be pickled.
            raise
        finally:
            if time.monotonic() - start > _LONG_CALL_SECONDS:
                release_free_memory()
        file.seek(len(_RECEIVED))
        pickle.dump(result, file, protocol=5)


def release_free_memory() -> None:
    """Return unused memory to the system. Converting a model leaves about forty times its size in garbage."""
    gc.collect()  # A TensorFlow graph consists of too few objects to trigger a collection.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _limits() -> dict[str, float]:
    """Return the current limits, which the user may have changed."""
    return {name: value for name, value in vars(limits).items() if name.isupper()}


class Worker:
    """One reusable process, started on first use and replaced after a crash, a timeout or an interrupt."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._pool: Any = None
        atexit.register(self.stop)

    def call(self, function: Callable[..., Result], *arguments: object, seconds: float | None = None) -> Result:
        """Run an importable function in the worker, for at most `seconds`, and return its result."""
        seconds = seconds or limits.WORKER_SECONDS
        with self._lock, explaining_temporary_folder():
            was_running = self.is_running
            try:
                return self._exchange(function, arguments, seconds)
            except _DiedIdleError:
                if not was_running:
                    raise
                return self._exchange(function, arguments, seconds)

    def preload(self, function: Remote) -> None:
        """Start the process and import a function's module there, without waiting. A later call reports any problem."""
        with self._lock, suppress(OSError, RuntimeError):
            if not (self.is_running or is_worker()):
                self._started().submit(_import, function)

    def call_if_running(self, function: Callable[..., object], *arguments: object) -> None:
        """Run a clean-up function, without starting a process or raising an error."""
        with self._lock, suppress(TfExploreError, OSError, RuntimeError):  # A closed pool raises RuntimeError.
            if self.is_running:
                self._exchange(function, arguments, limits.WORKER_SECONDS)

    def _exchange(self, function: Callable[..., Result], arguments: tuple[object, ...], seconds: float) -> Result:
        pool = self._started()  # Keep a reference, since another thread may stop the worker.
        with self._exchange_file.open("r+b") as file:
            file.write(_SENT)
            pickle.dump((function, arguments, _limits()), file, protocol=5)
        self._wait(pool, seconds)
        with self._exchange_file.open("r+b") as file:
            file.seek(len(_RECEIVED))
            result: Result = pickle.load(file)
            file.truncate(min(file.seek(0, os.SEEK_END), _KEPT_BYTES))
        return result

    @property
    def is_running(self) -> bool:
        return self._pool is not None

    def stop(self) -> None:
        if pool := self._pool:
            self._pool = None
            pool.shutdown(kill_workers=True)
            shutil.rmtree(self._exchange_file.parent, ignore_errors=True)

    def _started(self) -> Any:
        if (pool := self._pool) is None:
            self._exchange_file = Path(tempfile.mkdtemp(prefix="tfexplore-")) / _EXCHANGE_FILE
            pool = self._pool = _start_process(self._exchange_file.parent)
        self._exchange_file.parent.mkdir(mode=0o700, exist_ok=True)  # The system may have deleted old temporary files.
        self._exchange_file.touch()
        return pool

    def _wait(self, pool: Any, seconds: float) -> None:
        try:
            future, deadline = pool.submit(_handle_call, self._exchange_file), time.monotonic() + seconds
            while not wait([future], timeout=0.2).done:  # A single long wait could miss an interrupt.
                if time.monotonic() > deadline:
                    raise TimeoutError
            future.result()
        except KeyboardInterrupt:
            self.stop()
            raise
        except TimeoutError:
            problem = f"TensorFlow did not respond within {seconds:g} s and was stopped."
            advice = "Try a smaller input, or allow more time with tfexplore.limits.WORKER_SECONDS."
            raise self._stop_with_error(WorkerLostError, f"{problem} {advice}") from None
        except BrokenExecutor:
            with self._exchange_file.open("rb") as file:
                error_type = WorkerLostError if file.read(len(_RECEIVED)) == _RECEIVED else _DiedIdleError
            problem = "The TensorFlow process died, because an op crashed, memory ran out or it was killed."
            advice = "The notebook is not affected, and the next call starts a new process. Try a smaller input."
            raise self._stop_with_error(error_type, f"{problem} {advice}") from None

    def _stop_with_error(self, error_type: type[WorkerLostError], message: str) -> WorkerLostError:
        """Stop the worker, and return an error that ends with the last lines of its stderr."""
        output = ""
        with suppress(OSError):
            output = self._exchange_file.with_name(_STDERR_FILE).read_text(errors="replace")
        self.stop()
        # The Python stack that faulthandler adds would push the native error message out of the last lines.
        lines = filter(None, output.partition("Stack (most recent call first):")[0].splitlines())
        last_lines = [line[:300] for line in lines][-_REPORTED_LINES:]
        return error_type("\n".join([f"{message} Its last output was:", *last_lines]) if last_lines else message)


worker = Worker()
