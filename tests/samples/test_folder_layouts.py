"""Data sets in the folder layouts and formats that are common in practice."""

import gzip
import io
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from pycocotools import mask as coco_mask

import tfexplore as tx
from tfexplore.errors import Argument
from tfexplore.loading import LoadedSources

BOX = [0.25, 0.125, 0.75, 0.5]  # in an image that is 40 high and 80 wide
HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
CSV = f"{HEADER}p.jpg,80,40,fox,10,10,40,30\n"
VOC = """<annotation><filename>p.jpg</filename><size><width>80</width><height>40</height></size><object><name>fox</name>
<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>40</xmax><ymax>30</ymax></bndbox></object></annotation>"""
YOLO = "1 0.3125 0.5 0.375 0.5\n"
PATCH = np.zeros((40, 80), np.uint8)
PATCH[10:30, 10:40] = 1


def image_file(orientation=1, scale=1, kind="JPEG"):
    exif, image = Image.Exif(), Image.fromarray(np.kron(PATCH * 255, np.ones((scale, scale), np.uint8)))
    exif[0x0112] = orientation
    image.convert("RGB").save(file := io.BytesIO(), kind, exif=exif)
    return file.getvalue()


def mask_file():
    Image.fromarray(PATCH).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def coco(*more, name="p.jpg", **own):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": name, "width": 80, "height": 40}],
            "categories": [{"id": 5, "name": "fox"}],
            "annotations": [
                {"image_id": 1, "category_id": 5, "bbox": [10, 10, 30, 20]} | each for each in (own, *more)
            ],
        }
    )


def record(compression=None, **features):
    example = tf.train.Example()
    for key, values in features.items():
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        getattr(example.features.feature[key.replace("__", "/")], kind).value.extend(values)
    with tf.io.TFRecordWriter("ram://record", compression) as writer:
        writer.write(example.SerializeToString())
    with tf.io.gfile.GFile("ram://record", "rb") as file:
        content = file.read()
    tf.io.gfile.remove("ram://record")
    return content


def tfds(compression=None, orientation=1):
    boxes = {"objects__bbox": [*BOX, 0.0, 0.0, 1.0, 1.0], "objects__label": [1, 0], "objects__is_crowd": [0, 1]}
    return record(compression, annotation=[mask_file()], image=[image_file(orientation)], **boxes)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content.encode() if isinstance(content, str) else content
        (folder / name).write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
    return folder


JPEG = image_file()
TFDS_NAMES = {"objects-label.labels.txt": "hen\nfox\n", "dataset_info.json": "{}"}
FOLDERS = {
    "gzip everywhere": {"p.jpg": JPEG, "BOXES.CSV.GZ": CSV},
    "gzipped VOC": {"JPEGImages/p.jpg": JPEG, "Annotations/p.xml.gz": VOC},
    "names in another case": {"Images/P.JPG": JPEG, "boxes.csv": CSV},
    "scripts and notes": {"p.jpg": JPEG, "boxes.csv": CSV, "make.py": f"'{HEADER}'", "todo.txt": "check xmin, ymin\n"},
    "another image with the same name": {"p.jpg": image_file(scale=3), "val/p.jpg": JPEG, "val_labels.csv": CSV},
    "images scaled after labelling": {"p.jpg": image_file(scale=2), "boxes.csv": CSV},
    **{f"EXIF {tag} and the stored size": {"p.jpg": image_file(tag), "p.xml": VOC} for tag in (2, 3, 6, 8)},
    "EXIF and the upright size": {"p.jpg": image_file(6), "b.csv": f"{HEADER}p.jpg,40,80,fox,10,10,30,40\n"},
    "COCO's folders": {
        "val2017/p.jpg": JPEG,
        "annotations/instances_val2017.json": coco({"iscrowd": 1, "bbox": [0, 0, 80, 40]}),
        "annotations/person_keypoints_val2017.json": coco(),
        "annotations/captions_val2017.json": coco().replace("bbox", "caption"),
        "annotations/instances_train2017.json": coco(name="absent.jpg"),
    },
    "Ultralytics": {"images/val/p.jpg": JPEG, "labels/val/p.txt": YOLO, "data.yaml": "names:\n  0: hen\n  1: fox\n"},
    "Roboflow": {"test/images/p.a1.jpg": JPEG, "test/labels/p.a1.txt": YOLO, "data.yaml": "names: [hen, fox]\n"},
    "Darknet": {"P.JPG": JPEG, "P.TXT": f"\ufeff{YOLO[:-1]} 0.9\r\r", "obj.names": "hen\r\nfox\r\n"},
    "YOLO polygon": {"p.png": JPEG, "p.txt": "1 .125 .25 .5 .25 .5 .75 .125 .75", "classes.txt": "hen\nfox"},
    **{f"TFDS {kind}": {"set.tfrecord-00000-of-00001": tfds(kind)} | TFDS_NAMES for kind in (None, "GZIP", "ZLIB")},
    "EXIF in a record": {"set.tfrecord": tfds(orientation=6)} | TFDS_NAMES,
}


@pytest.mark.parametrize("case", FOLDERS)
def test_the_box_lies_on_its_object(tmp_path, case):
    folder = write_files(tmp_path / "set [v2]", FOLDERS[case])
    samples = LoadedSources([folder]).samples(None)
    [sample] = (each.loaded() for each in samples)
    [(top, left, bottom, right)] = np.rint(sample.boxes * np.tile(sample.image.shape[:2], 2)).astype(int)
    is_bright = sample.image[..., 0] > 127
    assert is_bright[top:bottom, left:right].all()
    assert is_bright.sum() == (bottom - top) * (right - left)
    assert [sample.class_names.get(label, label) for label in sample.labels.tolist()] == ["fox"]
    assert ("EXIF" in case) == any("EXIF" in note for note in samples.notes)


def test_a_run_sees_a_record_as_tensorflow_decodes_it(tmp_path, detector_pipeline):
    [sample] = tx.load_samples(write_files(tmp_path, {"r": tfds(orientation=6)}))
    trace = detector_pipeline.run(sample)
    assert trace.steps[0].image.shape == tuple(tf.io.decode_jpeg(image_file(6)).shape)
    assert any("EXIF" in note for note in trace.notes)


RUNS = np.diff([0, *np.flatnonzero(np.diff(PATCH.T.ravel())) + 1, PATCH.size]).tolist()
PACKED = coco_mask.encode(np.asfortranarray(PATCH))["counts"].decode()
MASKED = {
    "polygon": {"p.jpg": JPEG, "c.json": coco(segmentation=[[10, 10, 40, 10, 40, 30, 10, 30]])},
    "run lengths": {"p.jpg": JPEG, "c.json": coco(segmentation={"size": [40, 80], "counts": RUNS})},
    "packed run lengths": {"p.jpg": JPEG, "c.json": coco(segmentation={"size": [40, 80], "counts": PACKED})},
    "TFDS": {"r": tfds()},
    "a folder of masks": {"images/train/p.jpg": JPEG, "masks/train/p.png": mask_file()},
}


@pytest.mark.parametrize("case", MASKED)
def test_masks(tmp_path, case):
    [sample] = tx.load_samples(write_files(tmp_path, MASKED[case]))
    np.testing.assert_array_equal(sample.loaded().masks, [PATCH])
    assert sample.loaded().image.max() > 200


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["train/fox/1.jfif", "train/hen/2", "val/fox/3.JPG"], ["fox", "hen", "fox"]),
        (["with_mask/1.jpg", "without_mask/1.jpg"], ["with_mask", "without_mask"]),
        (["train/1.jpg", "val/2.jpg"], [None, None]),
    ],
)
def test_class_folders(tmp_path, names, labels):
    samples = tx.load_samples(write_files(tmp_path, dict.fromkeys(names, JPEG)))
    assert [sample.labels for sample in samples] == labels


def test_what_is_skipped_gets_a_note(tmp_path):
    files = {
        "p.jpg": JPEG,
        "q.jpg": JPEG,
        "r.heic": b"\0\0\0\x18ftypheic",
        "p.xml": VOC,
        "boxes.csv": CSV,
        "README.md": "Hi",
    }
    on_images, on_files = tx.load_samples(write_files(tmp_path, files)).notes
    assert "2 images" in on_images
    assert on_files.endswith("boxes.csv, r.heic.")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"r": tfds().replace(np.float32(0.75).tobytes(), np.float32(0.5).tobytes())}, "checksum"),
        ({"r": tfds("ZLIB")[:-9]}, "truncated"),
        ({"p.jpg": JPEG, "p.txt": "0 25 20 30 20\n"}, r"line 1 of .*p.txt.*pixels"),
        ({"p.jpg": JPEG, "c.json": coco(segmentation={"size": [40, 80], "counts": [9, 9]})}, "run lengths"),
        ({"p.jpg": JPEG, "c.json": coco(segmentation={"size": [9, 9], "counts": [81]})}, "size"),
        ({"p.jpg": JPEG, "c.json": coco(image_id=42)}, "c.json.*42"),
        ({"r": record(caption=[b"a fox"])}, "caption"),
        ({"r": record(image=[JPEG], objects__bbox=[0.1, 0.2])}, "objects/bbox"),
    ],
    ids=["altered", "cut", "pixels", "runs", "mask size", "image id", "no image", "short box"],
)
def test_invalid_data_is_identified(tmp_path, files, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.load_samples(write_files(tmp_path, files))


def test_a_wrong_image_size_points_to_the_images_argument(tmp_path):
    write_files(tmp_path, {"p.jpg": JPEG, "boxes.csv": CSV.replace("80,40", "80,70")})
    with pytest.raises(tx.TfExploreError) as raised:
        tx.load_samples(tmp_path)
    assert Argument("images") in raised.value.args


def test_a_glob_in_a_folder_with_brackets(tmp_path):
    folder = write_files(tmp_path / "set [v2]", {"a/1.jpg": JPEG, "a/2.jpg": JPEG, "a/3.jpg": JPEG})
    assert len(tx.load_samples(f"{folder}/*/[12].jpg")) == 2


def test_object_masks_are_merged_for_a_graph_that_takes_one_mask(tmp_path):
    other = {"segmentation": [[60, 0, 80, 0, 80, 10, 60, 10]]}
    files = {"p.jpg": JPEG, "c.json": coco(other, segmentation=[[10, 10, 40, 10, 40, 30, 10, 30]])}
    data = tf.data.Dataset.from_tensors((tf.zeros([40, 80, 3]), tf.zeros([40, 80, 1], tf.int32)))
    data = data.map(lambda image, mask: (tf.image.random_brightness(image[:, ::-1], 0.1), mask[:, ::-1]))
    trace = tx.load_pipeline(data).run(tx.load_samples(write_files(tmp_path, files))[0])
    assert np.bincount(trace.masks.ravel()).tolist() == [2400, 600, 200]


def test_splits_that_are_read_together_get_a_note(tmp_path):
    files = {
        f"{kind}/{split}/p.{end}": content
        for split in ("train", "val")
        for kind, end, content in (("images", "jpg", JPEG), ("labels", "txt", YOLO))
    }
    folder = write_files(tmp_path / "test", files)
    [note] = tx.load_samples(folder).notes
    assert "train, val" in note
    one = tx.load_samples(folder / "images/val")
    assert (len(one), len(one[0].boxes), one.notes) == (1, 1, [])
