"""Take screenshots of the viewers in JupyterLab, for the README and the docs. Usage: make screenshots"""

import sys
import tempfile
import time
from pathlib import Path

from tests.browser.lab import LOAD, running_lab

FOLDER = Path(__file__).parent.parent / "docs" / "images"
MISTAKE = """
import keras, numpy as np, tensorflow as tf
image = tx.Sample(tx.examples.astronaut).loaded().image
face = np.hypot(*np.ogrid[-120:392, -225:287]) < 75
rotate_image, rotate_mask = (keras.layers.RandomRotation(0.2, "constant", "nearest", seed=seed) for seed in (1, 2))
data = tf.data.Dataset.from_tensors((image / np.float32(255), face[..., None].astype("float32")))
data = data.map(lambda image, mask: (rotate_image(image), rotate_mask(mask)))
tx.view(tx.load_pipeline(data), tx.Sample(image, masks=face, name="face"))
"""
FASTER = """
import keras, numpy as np
model = keras.applications.MobileNet(weights=None, classifier_activation=None, dropout=0)
photographs = [sample.loaded().image for sample in tx.load_samples(tx.examples.boxes)]
images = np.stack([keras.ops.image.resize(each, (224, 224)) for each in photographs])
for layer in model.layers:
    layer.momentum = 0  # One pass then calibrates the batch norms. Otherwise the untrained network outputs zeros.
model(images, training=True)
tx.view(tx.speed_up(model))
"""
CELLS = {
    "mistake": MISTAKE,
    "graph": "import keras\ntx.view(keras.applications.DenseNet121(weights=None))",
    "faster": FASTER,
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
