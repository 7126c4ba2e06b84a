import pytest

import tfexplore as tx
from tfexplore.drawing.folding import Folding
from tfexplore.drawing.scene import Scene
from tfexplore.drawing.svg import Drawing
from tfexplore.protos.messages import GraphDef


def test_the_ssd_overview_reads_from_input_to_loss(ssd_graph):
    scene = Scene(Folding(ssd_graph))
    paints = tx.view(ssd_graph).colourings["role"](scene.folding).paint(scene.leaves)[0]
    placement = Drawing(scene, paints).placement
    heights = {box.label.partition("/")[0]: placement.boxes[box].y for box in scene.leaves}
    in_order = [
        heights[label] for label in ("Input pipeline", "Augmentation", "FeatureExtractor", "BoxPredictor", "Loss")
    ]
    assert in_order == sorted(set(in_order))
    assert len(scene.leaves) <= 40
    assert placement.size[1] < 660


def test_no_level_of_ssd_is_too_large_and_none_loses_a_node(ssd_graph):
    folding = Folding(ssd_graph, hidden=())
    pending = [folding.root]
    while pending:
        box = pending.pop()
        if children := folding.children(box):
            assert len(children) <= 40
            assert sorted(name for child in children for name in child.members) == sorted(box.members)
        pending += children


@pytest.mark.slow
def test_a_chain_of_100000_nodes_opens_and_is_searched():
    nodes = [{"name": f"n{index}x", "op": "Relu", "input": [f"n{index - 1}x"][:index]} for index in range(100_000)]
    viewer = tx.view(tx.load_graph(GraphDef(node=nodes)))
    viewer.selection = "n77777x"
    assert ">n77777x<" in viewer.svg()


def test_cycles_recursion_and_dangling_inputs_do_not_hang():
    graph = tx.load_graph("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "a" op: "Identity" input: "b" }
        node { name: "b" op: "Identity" input: "a" }
        node { name: "r" op: "RandomUniform" input: "absent" }
        node { name: "c" op: "f" input: "x" input: "r" }
        library { function { signature { name: "f" input_arg { name: "i" } output_arg { name: "o" } }
            node_def { name: "again" op: "f" input: "i" } ret { key: "o" value: "again:o:0" } } }
    """)
    assert tx.view(graph).svg()
    assert tx.find_pipelines(graph) == []
    with pytest.raises(tx.TfExploreError, match="calls itself"):
        tx.Session(graph).run("c", {"x": 1.0, "r": 1.0})


def test_the_selection_can_be_set_to_a_hidden_node_or_one_in_a_function():
    viewer = tx.view(tx.examples.imagenet_input)
    viewer.selection = "DecodeJpeg"
    assert viewer.shown.is_function
    assert viewer.panel.details["title"] == "DecodeJpeg"
    viewer = tx.view(tx.examples.regression)
    viewer.selection = "save/SaveV2"
    assert ">SaveV2<" in viewer.svg()


def test_weights_that_are_not_finite_are_flagged():
    values = "float_val: [1, nan, inf, 3, 0, 0, 0, 0, 5]"
    viewer = tx.view(f'node {{ name: "w" op: "Const"\n attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT '
                     f"tensor_shape {{ dim {{ size: 9 }} }} {values} }} }} }} }}")  # fmt: skip
    viewer.selection = "w"
    value = viewer.panel.details["value"]
    assert (value["warning"], value["figures"]["max"], sum(value["histogram"])) == (
        "1 NaN value, 1 infinite value",
        "5",
        7,
    )


def test_a_function_counts_the_variables_that_it_takes(corpus):
    graph = tx.load_graph(corpus / "graphs/augment/keras_if_potato")
    assert tx.view(graph).shown.summary()["trained_params"] == graph.summary()["trained_params"]
