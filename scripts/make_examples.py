"""Generate all the files in data/. This needs the dev extra, for scikit-image's photographs.

Usage: python scripts/make_examples.py
"""

import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # oneDNN would replace the graph's ops with its own in the logs.

from pathlib import Path

from examples import classifier, detector, input_pipelines, photos, regression, shapes, timing
from google.protobuf import text_format

DATA = Path(__file__).parent.parent / "data"


def main() -> None:
    photos.write(DATA / "photos")
    shapes.write(DATA)
    (DATA / "detector_input.pbtxt").write_text(text_format.MessageToString(input_pipelines.detector_input()))
    (DATA / "imagenet_input.pbtxt").write_text(text_format.MessageToString(input_pipelines.imagenet_input()))
    (DATA / "regression.pb").write_bytes(regression.build().SerializeToString(deterministic=True))
    for name, model in classifier.build(DATA / "photos").items():
        (DATA / f"classifier_{name}.tflite").write_bytes(model)
    for name, folded in (("detector", False), ("detector_folded", True)):
        graph = detector.build(folded)
        (DATA / f"{name}.pb").write_bytes(graph.SerializeToString(deterministic=True))
        (DATA / f"{name}.log").write_text(timing.benchmark_log(graph, f"{name}.pb", detector.OUTPUTS))


if __name__ == "__main__":
    main()
