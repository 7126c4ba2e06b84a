"""Take screenshots of the viewers in JupyterLab, for the README and the docs.

Usage: TFEXPLORE_CORPUS=folder make screenshots

The trained models come from the corpus. The only photographs that appear are the bundled ones, which may be published.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import corpus
from tests.browser.lab import LOAD, running_lab

FOLDER = Path(__file__).parent.parent / "docs" / "images"
MOBILENET = corpus("trained/mobilenet_v3.keras")
MISTAKE = f"""
import keras, tensorflow as tf
flip, brighten = keras.layers.RandomFlip("horizontal"), keras.layers.RandomBrightness(0.2)  # It expects 0..255.
data = tf.data.Dataset.from_tensors(tf.zeros([224, 224, 3])).map(lambda image: brighten(flip(image / 255)))
bench = tx.view(tx.load_pipeline(data), "{corpus("trained/mobilenet_v1_with_metadata.tflite")}", tx.examples.cat)
stepper = bench["Augmentation"]
stepper.step = 2
stepper
"""
CELLS = {
    "mistake": MISTAKE,
    "graph": f"%tfexplore {MOBILENET}",
    "faster": f"%tfexplore speed_up {MOBILENET} --samples {corpus('imagenet')} --max-drop 1%",
    "stepper": "%tfexplore augment tx.examples.detector_input --seed 4",
    "inspector": "%tfexplore graph tx.examples.detector --select FeatureExtractor/block_3/pointwise/weights",
    "timings": "%tfexplore tx.examples.detector_log",
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_lab(Path(folder)) as lab:
        for name in sys.argv[1:] or CELLS:
            lab.open(LOAD + CELLS[name], height=1500)
            viewer = lab.run(0).locator(".tfx").first
            if name == "stepper":
                viewer.get_by_role("button", name="Force Crop, covering at least 30% of a box: yes").click()
                lab.settle()
            time.sleep(3)  # Plotly is loaded on first use.
            viewer.screenshot(path=FOLDER / f"{name}.png")
            lab.close()
