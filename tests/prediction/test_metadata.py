"""TFLite metadata, written here field by field in the layout of its schema."""

import io
import json
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from scipy.special import expit

import tfexplore as tx
from tests.prediction import models
from tests.truth import edited


def packed(builder, value):
    """Write a dict as a table by field position, a list as a vector of tables, and an array as a vector."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [packed(builder, each) for each in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {field: packed(builder, each) for field, each in value.items() if not isinstance(each, int)}
    builder.StartObject(max(value) + 1)
    for field, each in value.items():
        prepend = builder.PrependUOffsetTRelativeSlot if field in offsets else builder.PrependUint8Slot
        prepend(field, offsets.get(field, each), 0)
    return builder.EndObject()


def with_files(model, files):
    buffer = io.BytesIO(model)
    with zipfile.ZipFile(buffer, "a") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def with_metadata(mean=(127.5,), std=(127.5,), calibration=None):
    entry = {4: [{0: 1, 1: {0: np.float32(mean), 1: np.float32(std)}}]}
    output = {6: [{0: "labels.txt", 2: 2}, {0: "scores.csv", 2: 4}], 4: [{0: 2, 1: {0: 0}}] if calibration else []}
    builder = flatbuffers.Builder()
    builder.Finish(packed(builder, {3: [{2: [entry], 3: [output]}]}), b"M001")

    def add(tables):
        tables.buffers.append(buffer := schema.BufferT())
        tables.metadata.append(metadata := schema.MetadataT())
        buffer.data = np.frombuffer(builder.Output(), np.uint8)
        metadata.name, metadata.buffer = "TFLITE_METADATA", len(tables.buffers) - 1

    files = {"labels.txt": "\r\n".join(models.SHAPE_NAMES), "scores.csv": calibration or ""}
    return with_files(edited(models.lite_classifier().packaging.file.data, add), files)


def test_normalisation_labels_and_score_calibration():
    result = tx.predict(with_metadata(calibration="0.9,4,-2\n" * 5), models.shapes()[0][0])
    assert result.preprocessing == "-1..1"
    assert result.table["name"][0] == "circle"
    assert result.table["score"][0] == pytest.approx(0.9 * expit(4 * models.true_scores()[0, 0] - 2), abs=1e-4)


def test_a_normalisation_that_is_not_a_preset():
    found = tx.infer_preprocessing(with_metadata((10, 20, 30), (2, 4, 5)))
    assert (found.preset, found.is_certain) == (None, True)
    assert models.pasted(found)(np.full((64, 64, 3), 50, np.uint8))[0, 0, 0].tolist() == [20, 7.5, 4]


def test_invalid_metadata_is_ignored_with_a_note():
    graph = tx.load_graph(with_metadata(std=(0,)))
    assert any("metadata" in note for note in graph.notes)
    assert not tx.infer_preprocessing(graph).is_certain


@pytest.mark.parametrize("write", [json.dumps, str])
def test_the_description_that_ultralytics_appends(write):
    description = write({"task": "classify", "stride": 1, "names": dict(enumerate("abcde"))})
    result = tx.predict(with_files(models.lite_classifier().packaging.file.data, {"metadata.json": description}))
    assert (result.preprocessing, result.class_names[4]) == ("0..1", "e")
