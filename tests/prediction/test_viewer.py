import json

import numpy as np
import pytest

import tfexplore as tx
from tests.prediction import models
from tfexplore.cli import main


@pytest.fixture(scope="module")
def result():
    return tx.predict(models.lite_classifier(), tx.examples.shapes, preprocess="-1..1")


def test_the_most_confident_mistakes_come_first(result):
    scores, labels = models.true_scores(), models.shapes()[1]
    mistakes = np.flatnonzero(scores.argmax(axis=1) != labels)
    shown = tx.view(result).shown
    assert set(shown[: len(mistakes)]) == set(mistakes)
    assert shown[0] == mistakes[scores[mistakes].max(axis=1).argmax()]


def test_the_class_and_score_filters(result):
    viewer, scores, labels = tx.view(result), models.true_scores(), models.shapes()[1]
    viewer.filter_by_class(3)
    viewer.set_threshold(0.6)
    expected = ((scores.argmax(axis=1) == 3) | (labels == 3)) & (scores.max(axis=1) >= 0.6)
    assert sorted(viewer.shown) == np.flatnonzero(expected).tolist()


def test_the_confusion_matrix_is_coloured_by_the_share_of_each_true_class(result):
    expected = np.zeros((5, 5))
    np.add.at(expected, (models.shapes()[1], models.true_scores().argmax(axis=1)), 1)
    [heatmap] = tx.view(result).figures()["Confusion matrix"]().data
    np.testing.assert_allclose(np.nan_to_num(np.array(heatmap.z, float)), expected / expected.sum(axis=1)[:, None])


def test_a_report_has_the_gallery_with_class_names_as_text(tmp_path):
    result = tx.predict(models.lite_classifier(), models.labelled(40), preprocess="-1..1", classes=["<b>a", *"bcde"])
    page = tx.report(result, path=tmp_path / "report.html").read_text()
    assert "Top-1 accuracy" in page
    assert "&lt;b&gt;a" in page
    assert "<b>a" not in page


def test_the_command_line_prints_json(result, tmp_path, capsys):
    models.lite_classifier().save(model := tmp_path / "model.tflite")
    capsys.readouterr()
    assert main(["predict", str(model), str(tx.examples.shapes), "--preprocess", "-1..1", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [row["label"] for row in printed["predictions"]] == result.table["label"].tolist()
    assert printed["metrics"][0]["value"] == result.metrics["value"][0]
