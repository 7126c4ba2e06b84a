"""Decodes detectors that do their own non-max suppression, and output lists of boxes, classes and scores."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.decoders.decoder import Decoder, ModelOutputs
from tfexplore.prediction.tasks.detection import DETECTION

# The meaning of each port. Converters reorder a model's outputs, but not the ports of the op that computes them.
_PORTS = {
    "TFLite_Detection_PostProcess": ("boxes", "classes", "scores", "count"),
    "CombinedNonMaxSuppression": ("boxes", "scores", "classes", "count"),
}
_OBJECT_DETECTION_API = {
    "detection_boxes": "boxes",
    "detection_classes": "classes",
    "detection_scores": "scores",
    "num_detections": "count",
}
MAX_RELATIVE_COORDINATE = 4  # A box may extend well beyond the image. Larger coordinates are in pixels.


@dataclass
class DetectionLists(Decoder):
    names: dict[str, str]  # The name of the output that holds the boxes, the classes, the scores and the count.
    input_size: tuple[int, ...]
    first_class: int

    task = DETECTION

    @classmethod
    def recognise(cls, model: ModelOutputs) -> Self | None:
        by_port, by_name = {}, {}
        for output in model.outputs:
            node, port = output.source
            if node.op in _PORTS and port < len(_PORTS[node.op]):
                by_port[_PORTS[node.op][port]] = output.name
            for name in (output.name, output.node.name):
                if meaning := _OBJECT_DETECTION_API.get(re.sub(r".*/|:0$", "", name)):
                    by_name[meaning] = output.name
        # The Object Detection API counts its classes from 1, and the two ops count from 0.
        for names, first_class in ((by_port, 0), (by_name, 1)):
            if names.keys() >= {"boxes", "classes", "scores"}:
                return cls(names, model.input_size, first_class)
        return None

    def decode(self, outputs: Mapping[str, Array]) -> Answer:
        boxes, classes, scores = (outputs[self.names[meaning]] for meaning in ("boxes", "classes", "scores"))
        if boxes.ndim == 3:
            boxes, classes, scores = boxes[0], classes[0], scores[0]
        count = int(outputs[self.names["count"]].flat[0]) if "count" in self.names else len(boxes)
        kept = scores[:count] > 0
        boxes = boxes[:count][kept]
        if self.input_size and boxes.max(initial=0) > MAX_RELATIVE_COORDINATE:
            boxes = boxes / (self.input_size * 2)
        return Answer.ranked(classes[:count][kept], scores[:count][kept], boxes)
