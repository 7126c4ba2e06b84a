"""The graph viewer shows a Keras model by its layers and weights, in both of its file formats."""

import re
import shutil
from xml.etree import ElementTree

import pytest

import tfexplore as tx
from tests.keras_models import save_retrained_pair


@pytest.fixture(scope="module", params=[".keras", ""], ids=["Keras", "SavedModel"])
def pair(request, tmp_path_factory):
    return save_retrained_pair(tmp_path_factory.mktemp("pair"), request.param)


def test_a_search_finds_the_layer_and_then_its_weights(pair):
    viewer = tx.view(pair[0])
    hits = viewer.matches("stem")
    layer, kernel, bias = names = hits["name"].head(3).tolist()
    assert hits["op"].head(3).tolist() == ["layer", "weight", "weight"]
    # Older versions of Keras add _1 to some names, and leave out the model's name.
    assert [re.sub(r"^net(_1)?/|_1$", "", name) for name in names] == ["stem", "stem/kernel", "stem/bias"]
    viewer.select(layer, hits["function"].iloc[0] or None)
    assert viewer.panel.details["weights"] == [(kernel, "3×3×3×4"), (bias, "4")]
    viewer.select(kernel)
    assert {("Type", "float32"), ("Shape", "3×3×3×4")} <= set(viewer.panel.details["facts"])


def test_the_first_view_has_no_internal_names(pair):
    viewer = tx.view(pair[0])
    assert "_Arg" not in viewer.svg()
    assert "__inference" not in str(viewer.panel.marks["crumbs"])


def test_a_diff_marks_only_the_layer_whose_weights_changed(pair):
    viewer = tx.view(tx.load_graph(pair[0]).diff(tx.load_graph(pair[1])))
    assert viewer.svg().count("~1") == 1
    viewer.show_role("weights", False)
    [marked] = [box for box in ElementTree.fromstring(viewer.svg()) if "~1" in "".join(box.itertext())]
    assert "logits" in "".join(marked.itertext())
    [kernel] = viewer.matches("logits/kernel").query("op == 'weight'")["name"]
    viewer.select(kernel)
    details = viewer.panel.details
    assert details["changes"] == [(kernel, "changed: weights differ in 8 of 8 values, by up to 1")]
    assert details["valueBefore"]["text"] != details["value"]["text"]


def test_probing_a_zipped_saved_model_says_to_extract_it(tmp_path):
    archive = shutil.make_archive(tmp_path / "model", "zip", save_retrained_pair(tmp_path, "")[0])
    graph = tx.load_graph(archive)
    with pytest.raises(tx.TfExploreError, match="extract the archive"):
        tx.Probe(graph, tx.examples.cat).tensor(graph.outputs[0])
