"""Photograph the real viewers in JupyterLab, for the README and the docs: make screenshots"""

import tempfile
import time
from pathlib import Path

from tests.browser.lab import LOAD, running_lab

FOLDER = Path(__file__).parent.parent / "docs" / "images"
CELLS = {
    "stepper": "%tfexplore augment tx.examples.detector_input --seed 4",
    "graph": "%tfexplore graph tx.examples.detector --select FeatureExtractor/block_3/pointwise/weights",
    "timings": "%tfexplore tx.examples.detector_log",
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_lab(Path(folder)) as lab:
        for name, cell in CELLS.items():
            lab.open(LOAD + cell, height=1500)
            viewer = lab.run(0).locator(".tfx").first
            if name == "stepper":
                viewer.get_by_role("button", name="Force Crop, covering at least 30% of a box: yes").click()
                lab.settle()
            time.sleep(3)  # Plotly loads on first use
            viewer.screenshot(path=FOLDER / f"{name}.png")
