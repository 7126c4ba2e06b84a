import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import tfexplore as tx
from tests.prediction.models import constant_outputs

CORNERS = ["ymin", "xmin", "ymax", "xmax"]
BOX = [0.25, 0.125, 0.75, 0.625]
CELLS = 8 * 8 + 4 * 4 + 2 * 2  # The grids of a 64×64 input.
IMAGE = np.zeros((100, 200, 3), np.uint8)


def object_detection_api(boxes, classes, scores, count):
    lists = {"detection_boxes": boxes, "detection_classes": classes, "detection_scores": scores}
    return constant_outputs({name: [value] for name, value in lists.items()} | {"num_detections": [count]})


def test_the_object_detection_api_counts_classes_from_one():
    model = object_detection_api([BOX, [0, 0, 1, 1]], [2, 1], [0.9, 0.8], count=1)
    result = tx.predict(model, IMAGE, classes=["cat", "dog"])
    assert result.task == "detection"
    assert result.table[["label", "name", *CORNERS]].to_numpy().tolist() == [[2, "dog", *BOX]]
    assert result[0].boxes.tolist() == [BOX]


@pytest.mark.parametrize("unit", [1, 64], ids=["fractions", "pixels"])
@pytest.mark.parametrize("version", [5, 8])
def test_yolo_suppresses_duplicates_within_a_class(version, unit):
    rows = np.zeros((CELLS * (3 if version == 5 else 1), 7))
    rows[:3] = [[0.375, 0.5, 0.5, 0.5, 0, 0.9, 0], [0.38, 0.5, 0.5, 0.5, 0, 0.8, 0], [0.375, 0.5, 0.5, 0.5, 0, 0, 0.7]]
    rows[:, :4] *= unit
    output = np.insert(rows, 4, 0.5, axis=1) if version == 5 else rows.T
    table = tx.predict(constant_outputs({"output": output[None]}, is_lite=True), IMAGE).table
    assert table["label"].tolist() == [1, 2]
    np.testing.assert_allclose(table["score"], np.array([0.9, 0.7]) * (0.5 if version == 5 else 1), atol=1e-6)
    np.testing.assert_allclose(table[CORNERS], [BOX, BOX], atol=1e-6)


def test_boxes_are_in_the_original_image_after_letterboxing():
    def letterbox(image):
        return np.asarray(ImageOps.pad(Image.fromarray(image), (64, 64), color=(114, 114, 114))) / 255

    model = object_detection_api([[0.25, 0.125, 0.5, 0.625]], [1], [0.9], count=1)
    np.testing.assert_allclose(
        tx.predict(model, IMAGE, preprocess=letterbox)[0].boxes, [[0, 0.125, 0.5, 0.625]], atol=0.02
    )


def test_mean_average_precision_is_that_of_pycocotools():
    random = np.random.default_rng(0)
    boxes, classes, scores = np.array([BOX, [0.1, 0.5, 0.4, 0.9], [0.6, 0.1, 0.9, 0.3]]), [1, 2, 1], [0.9, 0.6, 0.3]
    truths = [(boxes[:2] + random.uniform(-0.07, 0.07, (2, 4)), [1, 1 + index % 2]) for index in range(12)]
    samples = [tx.Sample(IMAGE, *truth) for truth in truths]
    metrics = tx.predict(object_detection_api(boxes, classes, scores, 3), samples, preprocess="0..255").metrics

    def record(image, box, label, **fields):
        top, left, bottom, right = box * [100, 200, 100, 200]
        return {"image_id": image, "category_id": label, "bbox": [left, top, right - left, bottom - top], **fields}

    records = [
        record(i, *each, area=1, iscrowd=0) for i, truth in enumerate(truths) for each in zip(*truth, strict=True)
    ]
    coco = COCO()
    coco.dataset = {"info": {}, "images": [{"id": i} for i in range(12)], "categories": [{"id": 1}, {"id": 2}]}
    coco.dataset["annotations"] = [each | {"id": number} for number, each in enumerate(records, 1)]
    coco.createIndex()
    found = [record(i, boxes[row], classes[row], score=scores[row]) for i in range(12) for row in range(3)]
    evaluation = COCOeval(coco, coco.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert metrics["metric"].tolist() == ["map50", "map"]
    np.testing.assert_allclose(metrics["value"], evaluation.stats[[1, 0]], atol=1e-6)
    assert ((metrics["low"] < metrics["value"]) & (metrics["value"] < metrics["high"])).all()


def test_unknown_outputs_are_raw_until_a_function_decodes_them():
    model = constant_outputs({"offsets": np.full((1, 50, 16), -3.0), "logits": np.full((1, 50, 1), 2.0)})
    raw = tx.predict(model, IMAGE)
    assert raw.task is None
    assert raw.table.empty
    assert raw[0]["offsets"].shape == (1, 50, 16)
    decoded = tx.predict(model, IMAGE, decode=lambda outputs: {"boxes": [BOX], "scores": outputs["logits"][0, 0] / 4})
    assert decoded.table[["score", *CORNERS]].to_numpy().tolist() == [[0.5, *BOX]]
