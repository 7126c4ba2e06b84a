import tfexplore as tx
from tests.truth import graph_def_of


def test_order_and_storage_are_no_change():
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


def test_folding_batch_norm():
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


def test_ops_and_attributes():
    before = tx.load_graph(b'node { name: "a" op: "LeakyRelu" } node { name: "b" op: "Relu" }')
    after = b'node { name: "a" op: "LeakyRelu" attr { key: "alpha" value { f: 0.1 } } } node { name: "b" op: "Elu" }'
    assert before.diff(after).nodes["detail"].tolist() == ["attribute alpha unset → 0.1", "op Relu → Elu"]
