import io

import numpy as np
import pytest
from PIL import Image

import tfexplore as tx

LINE, BOX = "0 0.5 0.5 0.2 0.4\n", [[0.3, 0.4, 0.7, 0.6]]


def write(folder, files):
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "JPEG")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture.getvalue() if text is None else text.encode())
    return folder


def data_set(folder, line=LINE, **others):
    return write(folder, {"set/images/train/a.jpg": None, "set/labels/train/a.txt": line} | others)


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("mine.yaml", "path: set\ntrain: images/train"),
        ("cfg/data.yml", "path: ../set\r\ntrain: [images/train]\r\nval: images/train"),
        ("cfg/data.yaml", "train: ../set/images/train"),
        ("set/mine.yaml", "path: /content/moved\ntrain: images\\train"),
        ("set/mine.yaml", "train: ../images/train\nval: ../images/absent"),
        ("set/mine.yaml", "train: train.txt"),
    ],
)
def test_the_named_file_decides_the_images_and_the_names(tmp_path, name, paths):
    others = {"coco.yaml": "names: [person]", "set/coco.yaml": "names: [person]", "set/runs/results.jpg": None}
    others |= {"set/train.txt": "./images/train/a.jpg\n\n", name: f"{paths}\nnames:\n  0: helmet"}
    [sample] = tx.load_samples(data_set(tmp_path, **others) / name)
    assert sample.class_names == {0: "helmet"}
    np.testing.assert_allclose(sample.boxes, BOX)


def test_a_folder_takes_names_only_from_a_file_that_describes_it(tmp_path):
    unrelated = {
        "coco.yaml": "path: coco\ntrain: images\nnames: [person]",
        "classes.txt": "cat",
        "set/runs/plot.jpg": None,
    }
    [sample] = tx.load_samples(data_set(tmp_path, **unrelated) / "set")
    assert sample.class_names == {}
    write(tmp_path, {"set/mine.yaml": "train: images/train\nnames: [helmet]"})
    for folder in ("set", "set/images/train"):
        assert [each.class_names for each in tx.load_samples(tmp_path / folder)] == [{0: "helmet"}]


@pytest.mark.parametrize("source", ["set", "set/data.yaml"])
def test_a_file_that_does_not_parse_is_an_error(tmp_path, source):
    with pytest.raises(tx.TfExploreError, match=r"data\.yaml is not a valid"):
        tx.load_samples(data_set(tmp_path, **{"set/data.yaml": "train: images\nnames: [a, b"}) / source)


def test_missing_splits_are_named(tmp_path):
    with pytest.raises(tx.TfExploreError, match="elsewhere"):
        tx.load_samples(data_set(tmp_path, **{"set/data.yaml": "train: elsewhere\nnames: [a]"}) / "set/data.yaml")


@pytest.mark.parametrize(
    "line",
    [
        "# class x y w h\n0.000000000000000000e+00 5.0e-01 5.0e-01 2.0e-01 4.0e-01",
        "0 0,5 0,5 0,2 0,4",
        "0;0,5;0,5;0,2;0,4",
        "0,0.5,0.5,0.2,0.4",
        "0 0.5 0.5 0.2 0.4 0.93",
        "0 0.5 0.5 0.2 0.4 0.93 1",
        "0 0.5 0.5 0.2 0.4 0.45 0.35 2 0.55 0.65 1",
        "0 0.4 0.3 0.6 0.3 0.6 0.7 0.4 0.7",
    ],
)
def test_every_way_to_write_a_line_gives_the_same_box(tmp_path, line):
    np.testing.assert_allclose(tx.load_samples(data_set(tmp_path, line) / "set")[0].boxes, BOX)


def test_keypoints_without_visibility_need_their_shape(tmp_path):
    data_set(tmp_path, "0 0.5 0.5 0.2 0.4 0.45 0.35 0.55 0.65")
    with pytest.raises(tx.TfExploreError, match="kpt_shape"):
        tx.load_samples(tmp_path / "set")
    write(tmp_path, {"set/data.yaml": "train: images\nkpt_shape: [2, 2]\nnames: [person]"})
    np.testing.assert_allclose(tx.load_samples(tmp_path / "set")[0].boxes, BOX)


def test_a_box_that_passes_the_edge_is_clipped(tmp_path):
    [sample] = tx.load_samples(data_set(tmp_path, "0 0.95 0.5 0.2 0.2") / "set")
    np.testing.assert_allclose(sample.boxes, [[0.4, 0.85, 0.6, 1]])


def test_linked_folders_are_read_once(tmp_path):
    write(tmp_path, dict.fromkeys(["store/cat/1.jpg", "set/bird/1.jpg"]))
    for link, target in {"cat": "store/cat", "loop": "set", "up": ".", "broken": "nothing"}.items():
        (tmp_path / "set" / link).symlink_to(tmp_path / target)
    assert [sample.labels for sample in tx.load_samples(tmp_path / "set")] == ["bird", "cat"]


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        ("cat dev dog", "cat dev dog"),
        ("car train", "car train"),
        ("test train", "- -"),
        ("test train/a train/b", "- a b"),
    ],
)
def test_a_folder_is_a_class_if_those_beside_it_are(tmp_path, folders, labels):
    samples = tx.load_samples(write(tmp_path, {f"{name}/1.jpg": None for name in folders.split()}))
    assert [sample.labels or "-" for sample in samples] == labels.split()


def test_crowds_are_skipped_in_object_detection_records(tmp_path):
    import tensorflow as tf

    example = tf.train.Example()
    features = example.features.feature
    features["image/encoded"].bytes_list.value.append(tx.examples.cat.read_bytes())
    for side, values in {"ymin": [0, 0], "xmin": [0, 0], "ymax": [1, 0.5], "xmax": [1, 0.5]}.items():
        features[f"image/object/bbox/{side}"].float_list.value.extend(values)
    features["image/object/is_crowd"].int64_list.value.extend([1, 0])
    features["image/object/class/label"].int64_list.value.extend([7, 8])
    with tf.io.TFRecordWriter(str(tmp_path / "a.record")) as writer:
        writer.write(example.SerializeToString())
    [sample] = tx.load_samples(tmp_path / "a.record")
    assert (sample.boxes.tolist(), sample.labels.tolist()) == ([[0, 0, 0.5, 0.5]], [8])
