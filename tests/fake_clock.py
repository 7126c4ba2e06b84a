"""Replaces the clock of the timing loop, so that tests of latencies do not depend on the machine."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from tfexplore.runtime import benchmark
from tfexplore.worker import worker

_patches = ExitStack()


class FakeClock:
    def __init__(self):
        self.seconds = 0.0

    def __call__(self):
        return self.seconds

    def advance(self, ms):
        self.seconds += ms / 1000


@contextmanager
def fake_latencies(ms_by_model):
    """In the worker, make each timed inference of a TFLite model, given as bytes, take exactly this long."""
    worker.call(_install, ms_by_model)
    try:
        yield
    finally:
        worker.call(_uninstall)


def _install(ms_by_model):
    clock = FakeClock()
    _patches.enter_context(patch.object(benchmark, "perf_counter", clock))
    _patches.enter_context(
        patch(
            "tfexplore.runtime.litert.backend.LiteRtBackend.prepare",
            lambda backend, request: lambda: clock.advance(ms_by_model[backend.model.data]),
        )
    )


def _uninstall():
    _patches.close()
