"""Keeps Backends in the worker, and gives the notebook's process a handle to each."""

import threading
import uuid
import weakref
from collections.abc import Callable
from functools import cache
from operator import methodcaller
from queue import SimpleQueue
from typing import Any

from tfexplore.runtime.backend import Backend
from tfexplore.worker import Result, release_free_memory, worker

_backends: dict[str, Backend] = {}  # This is filled only in the worker.


class HostedBackend:
    """A handle to the Backend that `make(*arguments)` builds in the worker.

    A handle that is passed to `worker.call` arrives in the worker as the Backend itself.
    """

    def __init__(self, make: Callable[..., Backend], *arguments: object) -> None:
        self._key = uuid.uuid4().hex
        self.settings = worker.call(_open, self._key, make, *arguments)
        weakref.finalize(self, _keys_to_close().put, self._key).atexit = False

    def __reduce__(self) -> tuple[Callable[[str], Backend | None], tuple[str]]:
        return _find, (self._key,)

    @property
    def is_open(self) -> bool:
        """Whether the backend still exists. It is lost when the worker is replaced."""
        return worker.is_running and worker.call(bool, self)

    def call(self, method: str, *arguments: object) -> Any:
        """Call a method of the backend, and return its result."""
        return self.apply(methodcaller(method, *arguments))

    def apply(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Call an importable function with the backend and the arguments, and return its result."""
        return worker.call(function, self, *arguments)

    def close(self) -> None:
        worker.call_if_running(_close, self._key)


class LocalBackend(HostedBackend):
    """A handle to a Backend in this process. A task on an executor needs one, because it may not start a worker."""

    is_open = True

    def __init__(self, make: Callable[..., Backend], *arguments: object) -> None:
        self._backend = make(*arguments)
        self.settings = self._backend.settings

    def apply(self, function: Callable[..., Result], *arguments: object) -> Result:
        return function(self._backend, *arguments)

    def close(self) -> None:
        self._backend.close()


@cache
def _keys_to_close() -> SimpleQueue[str]:
    """Return a queue whose backends a thread closes. A finaliser cannot, since it may run during another call."""
    keys = SimpleQueue[str]()

    def close_each() -> None:
        while True:
            worker.call_if_running(_close, keys.get())

    threading.Thread(target=close_each, daemon=True).start()
    return keys


def _open(key: str, make: Callable[..., Backend], *arguments: object) -> dict[str, object]:
    _backends[key] = make(*arguments)
    return _backends[key].settings


def _find(key: str) -> Backend | None:
    return _backends.get(key)


def _close(key: str) -> None:
    if key in _backends:
        _backends.pop(key).close()
        release_free_memory()
