"""The memory that the kernel and its worker use, after many operations and at their peak."""

import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
from nbclient import NotebookClient
from PIL import Image

import tfexplore as tx
from benchmarks.harness import Result, corpus
from tfexplore.worker import worker

_STEPPING = """
import sys, tfexplore as tx
stepper = tx.view(tx.load_pipeline(sys.argv[1]), samples=tx.Sample(sys.argv[2], [[0.2, 0.2, 0.8, 0.8]]))
for seed in range(5):
    stepper.reseed(seed)
stepper.show_gallery()
"""
_CONVERTING = """
import sys, keras, tensorflow as tf
model = keras.applications.ResNet50(weights=None)
model.save(sys.argv[1])
open(sys.argv[2], "wb").write(tf.lite.TFLiteConverter.from_keras_model(model).convert())
"""
_USING_ARRAYS = """
import numpy as np, tensorflow as tf, tfexplore as tx
images = tf.fill([6000, 224, 224, 3], np.uint8(128))
data = tf.data.Dataset.from_tensor_slices(images).shuffle(100).map(tf.image.random_flip_left_right).batch(8)
next(iter(data))
"""
_VERIFYING = "import sys, tfexplore as tx; tx.verify(*sys.argv[1:])"


def results() -> Iterator[Result]:
    path = corpus("graphs/frozen/opencv_face_detector_uint8.pb")
    graph = tx.load_graph(path)
    uses = {
        "Probes that were deleted": lambda: tx.Probe(graph, tx.examples.cat).tensor(graph.outputs[0]),
        "Sessions that were deleted": lambda: tx.Session(graph).run(graph.of_op("Const")[0]),
        "viewers that were closed": lambda: tx.view(path).close(),
    }
    for what, use in uses.items():
        few, many = _held_mb(use, 10), _held_mb(use, 40)
        yield Result(f"Memory after 50 {what}, against 10", many, few, "MB", at_most=1.1)
    worker.stop()

    with tempfile.TemporaryDirectory() as folder:
        Image.open(tx.examples.cat).resize((6000, 4000)).save(photograph := Path(folder, "large.jpg"))
        command = [sys.executable, "-c", _STEPPING, corpus("core/ssd_train.pbtxt"), photograph]
        peak = _peak_mb(lambda: subprocess.run(command, check=True))
        yield Result("Kernel and worker, stepping through a 24-megapixel photograph", peak, None, "MB", at_most=1500)
        tour = nbformat.read(Path(__file__).parent.parent / "notebooks/tour.ipynb", 4)
        peak = _peak_mb(lambda: NotebookClient(tour).execute(cwd=folder))
        yield Result("Kernel and worker, through the tour", peak, None, "MB", at_most=1500)
        yield _verify_peak(Path(folder, "resnet.keras"), Path(folder, "resnet.tflite"))
    yield _arrays_peak()


def _arrays_peak() -> Result:
    def peak(use: str) -> float:
        """Return the peak of the user's own process. The worker never receives the arrays."""
        script = f"{_USING_ARRAYS}{use}\nimport resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
        return float(subprocess.check_output([sys.executable, "-c", script], stderr=subprocess.DEVNULL)) * 1.024e-3

    what = "Peak memory with `check` and `measure` on 0.9 GB of `from_tensor_slices`, against only iterating it"
    return Result(what, peak("tx.check(data), tx.measure(data)"), peak(""), "MB")


def _verify_peak(original: Path, converted: Path) -> Result:
    def peak(*models: Path) -> float:
        return _peak_mb(lambda: subprocess.run([sys.executable, "-c", _VERIFYING, *models], check=True))

    subprocess.run([sys.executable, "-c", _CONVERTING, original, converted], check=True, capture_output=True)
    increase = peak(original, converted) - peak(*[tx.examples.shape_classifier] * 2)
    what = "`verify` on ResNet-50 and its TFLite file, above a tiny model, against the model's size"
    return Result(what, increase, original.stat().st_size / 1e6, "MB", at_most=12)


def _resident_mb(processes: list[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


def _held_mb(use: Callable[[], object], times: int) -> float:
    for _ in range(times):
        use()
    gc.collect()
    time.sleep(2)  # This gives the worker time to free the last object.
    return _resident_mb([psutil.Process(), psutil.Process(worker.call(os.getpid))])


def _peak_mb(work: Callable[[], object]) -> float:
    """Return the peak memory of the processes that `work` starts."""
    earlier, peak = set(psutil.Process().children(recursive=True)), 0.0
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        while not wait([running], timeout=0.01).done:
            peak = max(peak, _resident_mb(list(set(psutil.Process().children(recursive=True)) - earlier)))
        running.result()
    return peak
