import keras

import tfexplore as tx
from tests.truth import graph_def_of


def test_order_and_storage_are_not_differences():
    graph = tx.load_graph(tx.examples.detector)
    other = graph_def_of(graph)
    for node in other.node:
        node.input[:] = [name if ":" in name else f"{name}:0" for name in node.input]
        if node.op == "Conv2D":
            del node.attr["dilations"]
        if node.name.endswith("Conv2d_0/weights"):
            node.attr["value"].tensor.float_val.extend(graph[node.name].value.flat)
            node.attr["value"].tensor.tensor_content = b""
    other.node.reverse()
    assert graph.diff(other).nodes.empty


def test_the_diff_of_folded_batch_normalisation():
    nodes = tx.load_graph(tx.examples.detector).diff(tx.examples.detector_folded).nodes
    layer = nodes.set_index(nodes["name"].str.removeprefix("FeatureExtractor/Conv2d_0/"))
    assert layer["change"][["BiasAdd", "BatchNorm/mul", "weights", "Relu6"]].tolist() == [
        "added",
        "removed",
        "changed",
        "changed",
    ]
    assert "432 of 432 values" in layer["detail"]["weights"]
    assert layer["detail"]["Relu6"].startswith("inputs")


def test_changed_ops_and_attributes_are_listed():
    before = tx.load_graph(b'node { name: "a" op: "LeakyRelu" } node { name: "b" op: "Relu" }')
    after = b'node { name: "a" op: "LeakyRelu" attr { key: "alpha" value { f: 0.1 } } } node { name: "b" op: "Elu" }'
    assert before.diff(after).nodes["detail"].tolist() == ["attribute alpha unset → 0.1", "op Relu → Elu"]


def test_two_exports_open_on_the_layer_whose_weights_changed(tmp_path):
    layers = [keras.layers.Dense(6, name=name) for name in ("kept", "trained", "last")]
    model = keras.Sequential([keras.Input((4,)), *layers])
    model.export(tmp_path / "before", verbose=False)
    layers[1].kernel.assign(layers[1].kernel + 1)
    model.export(tmp_path / "after", verbose=False)
    viewer = tx.view(tx.load_graph(tmp_path / "before").diff(tx.load_graph(tmp_path / "after")))
    changes = []
    for product in viewer.shown.of_op("MatMul"):
        viewer.select(product, viewer.shown.name)
        changes.append([detail for _, detail in viewer.details()["changes"]])
    assert changes == [[], ["changed: weights differ in 36 of 36 values, by up to 1"], []]
