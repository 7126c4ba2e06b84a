"""Response times in a real JupyterLab and a real TensorBoard, both on the loopback interface."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result, corpus, once_ms
from tests.browser.lab import LOAD, Lab, running_lab

# This script measures the time from an event until the kernel has answered and the next frame is painted.
_RESPONSE_MS = """async (element, type) => {
    const start = performance.now(), frame = () => new Promise(requestAnimationFrame);
    element.dispatchEvent(new MouseEvent(type, { bubbles: true }));
    do await frame(); while (document.querySelector("[data-busy]"));
    await Promise.all([...document.querySelectorAll(".tfx-after img")].map((image) => image.decode()));
    return performance.now() - start;
}"""
_IMPORT = "import os, tensorflow; os._exit(0)"  # A normal exit would add the time to unload it.


def results() -> Iterator[Result]:
    path = corpus("core/ssd_train.pbtxt")
    with tempfile.TemporaryDirectory() as folder, running_lab(Path(folder)) as lab:
        starting = [(_import_ms() + 2000, _first_stepper_ms(lab, path)) for _ in range(3)]
        allowed_ms, stepper_ms = zip(*starting, strict=True)
        what = "The first stepper of a new kernel, against `import tensorflow` plus 2 s"
        yield Result(what, stepper_ms, allowed_ms, "ms", at_most=1)
        viewing = [(_tensorboard_ms(lab, path), *_first_view(lab, path)) for _ in range(3)]
        tensorboard_ms, drawn_ms, sizes = zip(*viewing, strict=True)
        graph = lab.page.locator(".tfx-graph")
        yield Result("From running the cell until the SSD graph is shown", drawn_ms, None, "ms", at_most=2000)
        yield Result(
            "TensorBoard from upload to first view, against tfexplore",
            tensorboard_ms,
            drawn_ms,
            "ms",
            at_least=3,
        )
        yield Result("Data sent for the first view of the SSD graph", max(sizes) / 1000, None, "kB", at_most=500)

        scopes = ("FeatureExtractor", "BoxPredictor", "Loss", "Augmentation", "Preprocessor")
        opening = []
        for scope in scopes:
            opening.append(graph.locator(".box", has_text=scope).first.evaluate(_RESPONSE_MS, "dblclick"))
            graph.locator(".tfx-crumbs button").first.evaluate(_RESPONSE_MS, "click")
        yield Result("Opening a scope, median of five", opening, None, "ms", at_most=200)
        graph.get_by_role("searchbox").fill("pointwise/Relu6$")
        hits = [graph.locator(".tfx-hits .tfx-link").nth(n).evaluate(_RESPONSE_MS, "click") for n in range(5)]
        yield Result("Going to a search result, median of five", hits, None, "ms", at_most=200)

        branches = lab.run(2).get_by_role("button", name=re.compile(r"Crop, covering.*: yes"))
        clicks = [branches.nth(index).evaluate(_RESPONSE_MS, "click") for index in range(5)]
        yield Result("From a click on a branch to the new image", clicks, None, "ms", at_most=150)
        lab.close()


def _import_ms() -> float:
    return once_ms(lambda: subprocess.run([sys.executable, "-c", _IMPORT], check=True, capture_output=True))


def _first_stepper_ms(lab: Lab, path: Path) -> float:
    """Return the milliseconds until the cell has finished and shows its first image, in a new page and kernel."""
    lab.close()
    lab.open(LOAD, f"%tfexplore augment {path}")
    lab.run(0)
    return once_ms(lambda: lab.run(1).locator(".tfx-after img").wait_for())


def _first_view(lab: Lab, path: Path) -> tuple[float, int]:
    """Return the milliseconds and the bytes sent until the graph is first shown, in a new page and kernel."""
    lab.close()
    lab.open(f"{LOAD}tx.view", f"viewer = tx.view({str(path)!r})\nviewer", "%tfexplore augment viewer.graph")
    lab.run(0)
    frames: list[int] = []
    devtools = lab.page.context.new_cdp_session(lab.page)
    devtools.on("Network.webSocketFrameReceived", lambda frame: frames.append(_payload_bytes(frame["response"])))
    devtools.send("Network.enable")
    start = time.perf_counter()
    lab.run(1).locator(".box").first.wait_for()
    return 1000 * (time.perf_counter() - start), sum(frames)


def _payload_bytes(frame: dict) -> int:
    is_base64 = frame["opcode"] == 2  # a binary frame
    return len(frame["payloadData"]) * 3 // 4 if is_base64 else len(frame["payloadData"])


def _tensorboard_ms(lab: Lab, path: Path) -> float:
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={lab.folder}", "--host=127.0.0.1", "--port=0"]
    with subprocess.Popen([*command, "--load_fast=false"], stderr=subprocess.PIPE, text=True) as server:
        page = lab.browser.new_page(viewport={"width": 1400, "height": 800})
        try:
            url = next(match[0] for line in server.stderr if (match := re.search(r"http://127\.0\.0\.1:\d+", line)))
            page.route(lambda requested: not requested.startswith(url), lambda route: route.abort())
            page.goto(f"{url}/#graphs")
            upload = page.locator("tf-graph-controls input[type=file]")
            upload.wait_for(state="attached")
            start = time.perf_counter()
            upload.set_input_files(path)
            page.locator("tf-graph-scene g.node").first.wait_for(state="attached", timeout=120_000)
            return 1000 * (time.perf_counter() - start)
        finally:
            page.close()
            server.terminate()
