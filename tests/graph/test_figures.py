"""Parameter counts, FLOPs, shapes, weights and diffs are correct, or state their limits."""

import ast

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx


def small_model(is_backbone_fixed=False):
    keras.utils.set_random_seed(0)
    layers = [
        keras.layers.Conv2D(4, 3, name="stem", trainable=not is_backbone_fixed),
        keras.layers.BatchNormalization(name="norm"),
        keras.layers.GlobalAveragePooling2D(name="pool"),
        keras.layers.Dense(2, name="head"),
    ]
    return keras.Sequential([keras.Input((None, None, 3), name="image"), *layers], name="net")


@pytest.fixture(scope="module")
def saves(tmp_path_factory):
    """Export one model twice, and then a third time with a different bias in its head."""
    folder, model = tmp_path_factory.mktemp("saves"), small_model()
    for name in ("first", "second", "tuned"):
        if name == "tuned":
            model.get_layer("head").bias.assign([1, 2])
        model.export(folder / name, verbose=False)
    model.save(folder / "tuned.keras")
    return folder, model


@pytest.mark.parametrize("is_exported", [False, True])
def test_fixed_weights_and_moving_statistics_are_counted_separately(tmp_path, is_exported):
    model = small_model(is_backbone_fixed=True)
    model.export(tmp_path / "model", verbose=False)
    summary = tx.load_graph(tmp_path / "model" if is_exported else model).summary()
    assert (summary["trained_params"], summary["statistics_params"]) == (18, 8)
    if summary["variables"] == len(model.weights):  # Keras 3.9 exports two more copies of each
        assert summary["fixed_params"] == 112


def test_the_summary_has_the_gradient_flops_and_the_batch_size(ssd_graph):
    summary = ssd_graph.summary()
    assert (round(summary["flops"] / 1e9), round(summary["gradient_flops"] / 1e9), summary["batch"]) == (81, 54, 12)


@pytest.mark.parametrize("equation", ["abc,cd->abd", "...c,cd->...d", "abc,...cd->abd"])
def test_an_einsum_counts_as_its_matrix_product(equation):
    function = tf.function(lambda x: tf.raw_ops.Einsum(inputs=[x, tf.ones([5, 7])], equation=equation))
    graph = tx.load_graph(function.get_concrete_function(tf.TensorSpec([None, 3, 5])))
    assert graph.summary()["flops"] == 2 * 3 * 5 * 7


def test_a_fused_convolution_is_counted():
    def fused(image):
        return tf.raw_ops.FusedPadConv2D(
            input=image,
            paddings=[[0, 0]] * 4,
            filter=tf.ones([3, 3, 2, 4]),
            mode="REFLECT",
            strides=[1] * 4,
            padding="VALID",
        )

    graph = tx.load_graph(tf.function(fused).get_concrete_function(tf.TensorSpec([1, 7, 7, 2])))
    assert graph.summary()["flops"] == 2 * 5 * 5 * 4 * 18


def test_the_worker_finds_every_shape_that_tensorflow_knows(corpus):
    graph = tx.load_graph(corpus / "graphs/frozen/mtcnn.pb")
    with tf.Graph().as_default() as truth:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph.proto.SerializeToString()), name="")
    known = {op.name: op.outputs[0].shape for op in truth.get_operations() if op.outputs and op.outputs[0].shape.rank}
    shaped = tx.infer_shapes(graph)
    assert {name: shaped[name].shape for name in known} == {name: tuple(shape) for name, shape in known.items()}
    assert graph == tx.load_graph(corpus / "graphs/frozen/mtcnn.pb")


def test_input_shapes_propagate_into_the_functions_of_a_saved_model(saves):
    graph = tx.load_graph(saves[0] / "first")
    assert graph.summary()["flops_unknown"]
    shaped = tx.infer_shapes(graph, {graph.inputs[0]: (1, 10, 12, 3)})
    assert shaped.summary()["flops"] == 2 * (8 * 10 * 4 * 27 + 4 * 2)
    with pytest.raises(tx.TfExploreError, match="1×10×12×4"):
        tx.infer_shapes(graph, {graph.inputs[0]: (1, 10, 12, 4)})


def test_a_diff_of_saved_models_finds_only_the_changed_weights(saves):
    first = tx.load_graph(saves[0] / "first")
    assert first.diff(saves[0] / "second").nodes.to_numpy().tolist() == []
    changes = first.diff(saves[0] / "tuned").nodes
    assert changes["name"].str.startswith("net/head/bias").any()
    assert set(changes["detail"]) == {"value [0. 0.] → [1. 2.]"}


@pytest.mark.parametrize("name", ["tuned", "tuned.keras"])
def test_the_viewer_shows_weights_and_probes_inside_functions(saves, name):
    folder, model = saves
    viewer = tx.view(folder / name)
    reads = [name for name in viewer.shown.of_op("ReadVariableOp") if viewer.shown[name].shape == (2,)]
    viewer.selection = reads[0]
    assert viewer.details()["value"]["text"] == "[1., 2.]"
    viewer.upload("cat.jpg", tx.examples.cat.read_bytes())
    viewer.selection = viewer.shown.of_op("Mean")[0]
    image = np.asarray(tx.Sample(tx.examples.cat).loaded().image, np.float32)[None]
    pooled = keras.Model(model.inputs[0], model.get_layer("pool").output)(image).numpy()
    shown = viewer.details()["probed"]
    assert np.array(ast.literal_eval(shown["text"])) == pytest.approx(pooled, rel=1e-3)
    assert shown["caveats"] == []


def test_the_probe_warns_of_random_weights(corpus):
    viewer = tx.view(corpus / "graphs/meta/od_ssd_export.meta")
    viewer.probe_with(0)
    viewer.selection = viewer.graph.of_op("Conv2D")[0]
    card = viewer._probing.prediction
    assert "random" in " ".join([*viewer.details()["probed"]["caveats"], *card["notes"], *card["warnings"]])


def test_the_probe_in_a_diff_runs_the_second_graph():
    after = tx.load_graph(tx.examples.detector_folded)
    viewer = tx.view(tx.load_graph(tx.examples.detector).diff(after))
    viewer.upload("cat.jpg", tx.examples.cat.read_bytes())
    viewer.selection = viewer.diff.nodes.query("change == 'removed' and detail == 'Mul'")["name"].iloc[0]
    probed = viewer.details()["probed"]
    assert list(probed) == ["about"]
    assert after.name in probed["about"]


def test_a_row_within_a_call_has_its_own_flops(saves):
    graph = tx.load_graph(saves[0] / "first")
    graph = tx.infer_shapes(graph, {graph.inputs[0]: (1, 64, 64, 3)})
    ops = tx.link(graph, tx.measure(graph, runs=2)).ops.dropna(subset="gflop_per_s")
    flops = (ops["gflop_per_s"] * ops["call_ms"] * 1e6).round()
    assert 2 * 62 * 62 * 4 * 27 in set(flops) <= {2 * 62 * 62 * 4 * 27, 16}


def test_two_traces_of_a_grouped_convolution_do_not_differ():
    def build():
        layer = keras.layers.Conv2D(4, 3, groups=2, kernel_initializer="ones", name="grouped")
        return keras.Sequential([keras.Input((8, 8, 4), name="image"), layer], name="net")

    assert tx.load_graph(build()).diff(build()).nodes.to_numpy().tolist() == []
