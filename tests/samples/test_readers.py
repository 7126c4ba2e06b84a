import gzip
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx

BOX = [30 / 300, 45.1 / 451, 150 / 300, 225.5 / 451]
CSV = "filename,width,height,class,xmin,ymin,xmax,ymax\ncat.jpg,451,300,cat,45.1,30,225.5,150\n"
VOC = """<annotation><filename>cat.jpg</filename><size><width>451</width><height>300</height></size>
<object><name>cat</name><part><name>ear</name><bndbox><xmin>1</xmin></bndbox></part>
<bndbox><xmin>45.1</xmin><ymin>30</ymin><xmax>225.5</xmax><ymax>150</ymax></bndbox></object></annotation>"""
COCO = {
    "images": [{"id": 7, "file_name": "cat.jpg", "width": 451, "height": 300}],
    "annotations": [{"image_id": "7", "category_id": 2, "bbox": [45.1, 30, 180.4, 120]}],
    "categories": [{"id": 2, "name": "cat"}],
}
SAME = {
    "csv": CSV,
    "semicolons": "Boxes, May\r\n\r\n"
    + CSV.replace(",", ";").replace(".1", ",1").replace("\n", "\r\n")
    + ";;;;;;;\r\n",
    "other header": CSV.replace("filename", "File Name").replace("xmin", "X_Min").replace(",", ", "),
    "total row": CSV + "Total,451,300,,45.1,30,225.5,150\n",
    "no size": CSV.replace("width,height,", "").replace("451,300,", ""),
    "foreign path": CSV.replace("cat.jpg", "C:\\data\\cat.jpg"),
    "voc": VOC,
    "coco": json.dumps(COCO),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    shutil.copy(tx.examples.cat, tmp_path / "images")
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_sample(folder, form, encoding):
    (folder / "labels").write_bytes(SAME[form].encode(encoding))
    for source in (folder / "labels", folder):
        [sample] = tx.load_samples(source)
        np.testing.assert_allclose(sample.boxes, [BOX], atol=1e-6)
        assert sample.labels.tolist() == ["cat"]
        assert sample.loaded().image.shape == (300, 451, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("45.1,30,225.5", "225.5,30,45.1"), "inverted"),
        (CSV.replace("45.1,30,225.5,150", "0.1,0.1,0.5,0.5"), r"boxes in 0\.\.1"),
        (CSV.replace("451,300", "100,451"), "100 wide"),
        (CSV.replace("451,300", "451,451"), "451.*451.*451.*300"),
        (CSV.replace("225.5", '"1,225"'), "line 2.*1,225"),
        (CSV.replace("ymax", "bottom"), "ymax"),
        (VOC[:-20], "labels.*XML"),
        ('{"images": []}', "'annotations'"),
    ],
)
def test_invalid_annotations_are_identified(folder, text, message):
    (folder / "labels").write_text(text)
    with pytest.raises(tx.TfExploreError, match=message):
        tx.load_samples(folder / "labels")


def write_records(path, *boxes):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for box in boxes:
            example = tf.train.Example()
            features = example.features.feature
            features["image/encoded"].bytes_list.value.append(tx.examples.cat.read_bytes())
            features["image/object/class/label" if box else "image/class/label"].int64_list.value.append(3)
            for corner, value in zip(("ymin", "xmin", "ymax", "xmax"), box, strict=False):
                features[f"image/object/bbox/{corner}"].float_list.value.append(value)
            writer.write(example.SerializeToString())


def test_tfrecords_are_read_lazily_by_glob(tmp_path):
    write_records(tmp_path / "train-0", BOX, [30, 45, 150, 225])
    write_records(tmp_path / "plain", [])
    (tmp_path / "train-1").write_bytes(gzip.compress((tmp_path / "plain").read_bytes()))
    samples = tx.load_samples(tmp_path / "train-*")
    assert len(samples) == 3
    np.testing.assert_allclose(samples[0].boxes, [BOX])
    assert (samples[2].boxes, samples[2].labels) == (None, 3)
    with pytest.raises(tx.TfExploreError, match=r"train-0\[1\].*in pixels"):
        samples[1]


def test_the_corpus_records_and_images(corpus):
    assert [len(sample.boxes) for sample in tx.load_samples(corpus / "graphs/records/raccoon_first6.record")] == [1] * 6
    assert len(tx.load_samples(corpus / "images")) == 8
