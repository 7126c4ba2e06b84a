import json

import numpy as np
import pytest
from PIL import Image

import tfexplore as tx
from tests.samples.test_yolo import data_set


def coco(folder, points, names):
    Image.new("RGB", (200, 100)).save(folder / "a.jpg")
    objects = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 50], "keypoints": each} for each in points]
    images, categories = [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}], [{"id": 1, "keypoints": names}]
    (folder / "pose.json").write_text(json.dumps({"images": images, "annotations": objects, "categories": categories}))
    return folder / "pose.json"


@pytest.mark.parametrize(
    ("names", "flip_indices"),
    [
        (["nose", "left_eye", "right_eye"], (0, 2, 1)),
        (["LShoulder", "Neck", "RShoulder"], (2, 1, 0)),
        (["Ear Left", "ear right", "tail"], (1, 0, 2)),
        (["leg", "rib", "tail"], ()),
    ],
)
def test_coco_keypoints(tmp_path, names, flip_indices):
    [sample] = tx.load_samples(coco(tmp_path, [[20, 30, 2, 0, 0, 0, 100, 50, 1], []], names))
    np.testing.assert_allclose(sample.keypoints, [[0.3, 0.1], [np.nan] * 2, [0.5, 0.5], *[[np.nan] * 2] * 3])
    assert sample.flip_indices == flip_indices


def test_coco_keypoints_must_be_triples(tmp_path):
    with pytest.raises(tx.TfExploreError, match="triples"):
        tx.load_samples(coco(tmp_path, [[20, 30, 40, 50]], ["a", "b"]))


@pytest.mark.parametrize(("width", "points"), [(3, "0.4 0.6 2 0.1 0.1 0"), (2, "0.4 0.6 0 0")])
def test_yolo_keypoints(tmp_path, width, points):
    config = {"set/data.yaml": f"train: images/train\nnames: [dog]\nkpt_shape: [2, {width}]\nflip_idx: [1, 0]"}
    [sample] = tx.load_samples(data_set(tmp_path, f"0 0.5 0.5 0.2 0.4 {points}", **config) / "set/data.yaml")
    np.testing.assert_allclose(sample.keypoints, [[0.6, 0.4], [np.nan, np.nan]])
    assert sample.flip_indices == (1, 0)


@pytest.mark.parametrize(("points", "message"), [([[40, 60]], "in pixels"), ([[0.1, 0.2, 1]], "shape 1×3")])
def test_keypoints_in_another_form_are_rejected(photo, points, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.Sample(photo, keypoints=points)
