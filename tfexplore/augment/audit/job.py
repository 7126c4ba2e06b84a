"""Distributes an audit over workers. The tasks and seeds, and therefore the results, do not depend on the workers."""

import queue
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast

import loky
import numpy as np
import psutil

from tfexplore.augment.audit.rows import RowCollector, RunRow, Task
from tfexplore.errors import TfExploreError
from tfexplore.samples.sequence import Samples
from tfexplore.utils.progress import progress
from tfexplore.worker import Remote, Worker, WorkerLostError, worker

_run_task = Remote("tfexplore.augment.execute.tasks:audit")
_RUNS_PER_TASK = 50
_MIN_RUNS_PER_WORKER = 2000  # Starting TensorFlow takes about as long as this many runs.
_BYTES_PER_WORKER = 1.5e9
_COST_WITH_MODEL = 10  # A run with a model takes about as long as this many without.
_MIN_PENDING, _MAX_PENDING = 16, 256
_MAX_PENDING_BYTES = 2**29

Rows = list[RunRow]
Submit = Callable[[Task], "Future[Rows]"]


@dataclass
class Job:
    pickled_plan: bytes
    samples: Samples
    runs: int
    seed: int
    mixes_images: bool
    pickled_scorer: bytes | None = None

    def run(self, executor: Any, workers: int | None) -> RowCollector:
        """Run all tasks, and return their rows. After an interrupt, return the rows that were finished."""
        total = len(self.samples) * self.runs
        finished = RowCollector()
        pending: dict[Future[Rows], int] = {}
        tasks = enumerate(self._tasks())
        workers = workers or _default_worker_count(total * (_COST_WITH_MODEL if self.pickled_scorer else 1))
        submitting = self._on(executor) if executor else self._locally(workers)
        # An executor may copy the arguments of every pending task, and a model is large.
        limit = int(np.clip(_MAX_PENDING_BYTES // len(self.pickled_scorer or b" "), _MIN_PENDING, _MAX_PENDING))
        with submitting as submit, progress("Audit", total) as bar:
            try:
                while True:
                    pending |= {submit(task): number for number, task in islice(tasks, limit - len(pending))}
                    if not pending:
                        break
                    for future in wait(pending, timeout=0.2, return_when=FIRST_COMPLETED).done:
                        rows = future.result()
                        finished.add(pending.pop(future), rows)
                        bar.update(len(rows))
            except KeyboardInterrupt:
                pass
            finally:
                for future in pending:
                    future.cancel()
        return finished

    def _tasks(self) -> Iterator[Task]:
        """Yield the tasks in rounds over all samples, so that even an interrupted audit covers many of them."""
        together = max(1, _RUNS_PER_TASK // self.runs)
        for start in range(0, self.runs, _RUNS_PER_TASK):
            for first in range(0, len(self.samples), together):
                indices = range(first, min(first + together, len(self.samples)))
                yield Task(
                    self.samples[first : first + together],
                    [(index, self._seeds(index, start)) for index in indices],
                    [self.samples.partners_of(index) for index in indices] if self.mixes_images else [],
                )

    def _seeds(self, sample: int, start: int) -> list[int]:
        random = np.random.Generator(np.random.PCG64([self.seed % 2**64, sample]).advance(start))
        seeds: list[int] = random.integers(2**40, size=min(_RUNS_PER_TASK, self.runs - start)).tolist()
        return seeds

    @contextmanager
    def _on(self, executor: Any) -> Iterator[Submit]:
        pool = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
        if not hasattr(pool, "submit"):
            raise TfExploreError(f"executor= must be an Executor or a Dask Client, not a {type(executor).__name__}.")
        yield lambda task: pool.submit(_run_task, self.pickled_plan, self.pickled_scorer, task)

    @contextmanager
    def _locally(self, count: int) -> Iterator[Submit]:
        extra = [Worker() for _ in range(count - 1)]
        idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for each in (worker, *extra):
            idle.put(each)

        def run(task: Task) -> Rows:
            own = idle.get()
            try:
                return self._run_with_retry(own, task, lambda: is_wanted)
            finally:
                idle.put(own)

        is_wanted, threads = True, ThreadPoolExecutor(max(1, count))
        try:
            yield lambda task: threads.submit(run, task)
        finally:
            is_wanted = False
            threads.shutdown(wait=False, cancel_futures=True)
            for each in extra:
                each.stop()

    def _run_with_retry(self, own: Worker, task: Task, is_wanted: Callable[[], bool]) -> Rows:
        for _ in range(2):
            try:
                return cast(Rows, own.call(_run_task, self.pickled_plan, self.pickled_scorer, task))
            except WorkerLostError as error:
                reason = str(error)
            if not is_wanted():
                break
        return [RunRow(index, seed, error=reason) for index, seeds in task.runs for seed in seeds]


def _default_worker_count(runs: int) -> int:
    room = int(psutil.virtual_memory().available / _BYTES_PER_WORKER)
    return max(1, min(int(loky.cpu_count()), room, runs // _MIN_RUNS_PER_WORKER + 1))
