"""Real trained models, whose answers in the manifest were computed with Keras or LiteRT alone."""

import json

import numpy as np
import pytest

import tfexplore as tx
from tests.truth import edited


def facts_of(corpus, name):
    models = json.loads((corpus / "trained/manifest.json").read_text())["models"]
    facts = next(each for each in models if name in each["file"])
    return tx.load_graph(corpus / "trained" / facts["file"]), facts


def test_a_keras_classifier_is_fed_as_its_batch_norm_says(corpus):
    graph, facts = facts_of(corpus, "mobilenet_v3")
    result = tx.predict(graph, tx.examples.cat)
    assert (result.preprocessing, result[0].labels) == (facts["preprocess"], 285)


def test_accuracy_with_a_background_class_and_names_from_the_metadata(corpus):
    graph, facts = facts_of(corpus, "mobilenet_v1_with_metadata")
    result = tx.predict(graph, corpus / "imagenet")
    assert (result.preprocessing, result.class_names[1]) == (facts["preprocess"], "tench")
    assert result.metrics["value"][0] == pytest.approx(facts["top1"], abs=0.003)


@pytest.mark.parametrize("name", ["ssd_mobilenet_v1_coco", "yolov8n"])
def test_the_best_detections(corpus, name):
    graph, facts = facts_of(corpus, name)
    result = tx.predict(graph, [corpus / "images" / each["image"] for each in facts["best"]])
    assert result.preprocessing == facts["preprocess"]
    for best, found in zip(facts["best"], result.table.groupby("sample").first().itertuples(), strict=True):
        assert found.label == best["label"]
        assert found.score == pytest.approx(best["score"], abs=0.05)
        np.testing.assert_allclose([found.ymin, found.xmin, found.ymax, found.xmax], best["box"], atol=0.03)


def test_the_shares_of_a_segmentation(corpus):
    graph, facts = facts_of(corpus, "deeplabv3")
    result = tx.predict(graph, [corpus / "images" / each["image"] for each in facts["shares"]])
    for expected, predicted in zip(facts["shares"], result, strict=True):
        assert (predicted.masks == expected["label"]).mean() == pytest.approx(expected["share"], abs=0.02)
    assert "same" in tx.predict(graph, preprocess="0..255").notes[0]


def test_the_order_of_a_detectors_outputs_does_not_matter(corpus):
    def reorder(tables):
        tables.subgraphs[0].outputs = np.array(tables.subgraphs[0].outputs)[[2, 0, 3, 1]]

    graph, facts = facts_of(corpus, "ssd_mobilenet_v1_coco")
    tables = [
        tx.predict(model, preprocess=facts["preprocess"]).table.drop(columns="name")
        for model in (graph, edited(graph.packaging.file.data, reorder))
    ]
    assert len(tables[0])
    assert tables[0].equals(tables[1])
