"""Keeps Backends in the worker, and stands in for them in the kernel."""

import threading
import uuid
import weakref
from collections.abc import Callable
from functools import cache
from operator import methodcaller
from queue import SimpleQueue

from tfexplore.graph.tensors import Array
from tfexplore.runtime.backend import Backend, Feeds, TimedRuns
from tfexplore.worker import Result, release_free_memory, worker

_backends: dict[str, Backend] = {}  # filled only in the worker


class HostedBackend:
    """A Backend in the worker, which `make(*arguments)` builds there."""

    def __init__(self, make: Callable[..., Backend], *arguments: object) -> None:
        self._key = uuid.uuid4().hex
        worker.call(_open, self._key, make, *arguments)
        weakref.finalize(self, _dropped_keys().put, self._key).atexit = False

    @property
    def is_open(self) -> bool:
        """False once it is closed, or the worker has been replaced."""
        return worker.is_running and worker.call(_is_open, self._key)

    def apply(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Call `function(backend, *arguments)` in the worker. Other HostedBackends among them arrive as backends."""
        result: Result = worker.call(_apply, function, self, *arguments)
        return result

    def run(self, fetches: list[str], feeds: Feeds) -> list[Array | None]:
        values: list[Array | None] = self.apply(methodcaller("run", fetches, feeds))
        return values

    def time(self, fetches: list[str], feeds: Feeds, runs: int, traced: bool) -> TimedRuns:
        timed: TimedRuns = self.apply(methodcaller("time", fetches, feeds, runs, traced))
        return timed

    def close(self) -> None:
        worker.call_if_running(_close, self._key)


@cache
def _dropped_keys() -> SimpleQueue[str]:
    """A thread closes what is put here. A finaliser cannot, since it may run in the middle of another call."""
    keys = SimpleQueue[str]()

    def close_each() -> None:
        while True:
            worker.call_if_running(_close, keys.get())

    threading.Thread(target=close_each, daemon=True).start()
    return keys


def _open(key: str, make: Callable[..., Backend], *arguments: object) -> None:
    _backends[key] = _apply(make, *arguments)


def _is_open(key: str) -> bool:
    return key in _backends


def _apply(function: Callable[..., Result], *arguments: object) -> Result:
    return function(*(_backends[each._key] if isinstance(each, HostedBackend) else each for each in arguments))


def _close(key: str) -> None:
    if key in _backends:
        _backends.pop(key).close()
        release_free_memory()
