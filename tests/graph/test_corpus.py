"""Every graph in the corpus matches its manifest and can be drawn."""

import json
import os
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tfexplore as tx

MANIFEST = Path(os.environ.get("TFEXPLORE_CORPUS", "absent")) / "graphs/manifest.json"
ENTRIES = (
    {entry["path"]: entry for entry in json.loads(MANIFEST.read_text())["entries"]}
    if MANIFEST.exists()
    else {"none": None}
)
NO_GRAPHS = {"git-lfs-pointer": "Git LFS pointer", "od-config": "pipeline config", "tfrecord": "load_samples"}


def check_graph_def(graph, facts):
    notes = " ".join(graph.notes)
    assert (len(graph.nodes), graph.nodes["op"].nunique()) == (facts["node_count"], facts["distinct_op_count"])
    assert len(graph.functions) == facts["library_function_count"]
    assert sum(len(function.nodes) for function in graph.functions.values()) == facts["library_node_count"]
    assert (f"{facts['missing_inputs']} missing input" in notes) == bool(facts["missing_inputs"])
    assert all(op in notes for op in facts["unregistered_ops"])
    assert ("unknown to TensorFlow" in notes) == bool(facts["unregistered_ops"])
    for placeholder in facts["placeholders"]:
        node, shape = graph[placeholder["name"]], placeholder["shape"]
        assert node.dtype == placeholder["dtype"]
        assert node.shape in ((tuple(None if size < 0 else size for size in shape),) if shape else (None, ()))
    assert graph.signatures == {name: sides for name, sides in facts.get("signatures", {}).items() if name[0] != "_"}


@pytest.mark.parametrize("path", ENTRIES)
def test_a_file_matches_its_manifest_and_draws(corpus, path):
    kind, facts, file = ENTRIES[path]["kind"], ENTRIES[path]["facts"], corpus / "graphs" / path
    if kind in NO_GRAPHS:
        with pytest.raises(tx.TfExploreError, match=NO_GRAPHS[kind]):
            tx.load_graph(file)
        return
    graph = tx.load_graph(file)
    ops = Counter(graph.nodes["op"])
    if kind == "tflite":
        assert {op: count for op, count in ops.items() if op.isupper()} == facts["ops"]
        stored = [{"name": name, "shape": [size or 1 for size in graph[name].shape]} for name in graph.inputs]
        assert stored == facts["inputs"]  # The manifest has 1 for a dynamic dimension, as the file does.
    elif kind in ("keras", "h5"):
        assert (ops["Conv2D"], ops["MatMul"]) == (facts["leaf_layers"]["Conv2D"], facts["leaf_layers"]["Dense"])
    else:
        check_graph_def(graph, facts)
    assert bool(tx.find_pipelines(graph)) == ("augmentation" in ENTRIES[path] or kind == "keras")
    json.dumps(graph.summary())
    boxes = ElementTree.fromstring(tx.view(graph).svg()).findall(".//*[@data-key]")
    assert 0 < len(boxes) <= 45
