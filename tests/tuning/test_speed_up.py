"""Tests of speed_up. TensorFlow or LiteRT runs each saved variant independently."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import building, run_interpreter, session_for, v1
from tfexplore.tuning import conversion
from tfexplore.worker import WorkerLostError

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.uniform(0, 255, (1, 16, 16, 3)).astype("float32")
VARIANTS = ["original", "tidied", "folded", "float32", "float16", "int8 weights", "dynamic range", "mixed", "int8"]


def values(*shape, low=-0.5):
    return tf.constant(RANDOM.uniform(low, 1, shape).astype("float32"))


def fused_norm(x, depth):
    statistics = (values(depth), values(depth), values(depth), values(depth, low=0.5))
    return v1.nn.fused_batch_norm(x, *statistics, is_training=False)[0]


def unfused_norm(x, depth):
    return tf.nn.batch_normalization(x, values(depth), values(depth, low=0.5), values(depth), values(depth), 1e-3)


def network(image):
    with tf.control_dependencies([tf.debugging.assert_non_negative(image)]):
        x = tf.identity(image) / 255
    x = tf.nn.relu(fused_norm(tf.nn.conv2d(x, tf.identity(values(3, 3, 3, 4)), 1, "SAME") + values(4), 4))
    x = tf.nn.relu(unfused_norm(tf.nn.depthwise_conv2d(x, values(3, 3, 4, 2), [1] * 4, "SAME"), 8))
    x = tf.nn.conv2d(x, values(1, 1, 8, 8), 1, "SAME") * values(16, 1, 1)  # This varies by row, so it cannot be folded.
    x = unfused_norm(x + tf.nn.relu(x), 8)  # No weights precede this one.
    tf.exp(x, "dead")
    return unfused_norm(tf.matmul(tf.reduce_mean(x, [1, 2]), values(5, 8), transpose_b=True), 5)


def frozen(function, shape=IMAGE.shape, old_control_flow=True):
    with building(old_control_flow) as graph:
        tf.identity(function(v1.placeholder(tf.float32, shape, "image")), "result")
    return v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["result"])


def result_of(graph_def):
    return session_for(graph_def).run("result:0", {"image:0": IMAGE})


@pytest.fixture(scope="module")
def original():
    return frozen(network)


@pytest.fixture(scope="module")
def result(original):
    return tx.speed_up(original, [IMAGE[0].astype("uint8")[::step] for step in (1, -1)] * 5)


def test_the_table(result):
    table = result.table
    assert list(table)[:8] == ["variant", "latency_ms", "speedup", "low", "high", "snr_db", "size_bytes", "problem"]
    assert table["variant"].tolist() == VARIANTS
    assert table["snr_db"][:4].min() > 90
    assert 20 < table["snr_db"].iloc[-1] < 90
    assert any("thread" in note for note in result.notes)
    np.testing.assert_allclose(table["latency_ms"] * table["speedup"], table["latency_ms"][0])


def test_tidied_and_folded_are_standard_graphs(original, result, tmp_path):
    for variant in ("tidied", "folded"):
        saved = v1.GraphDef.FromString(result[variant].save(tmp_path / "variant.pb").read_bytes())
        np.testing.assert_allclose(result_of(saved), result_of(original), rtol=1e-4)
        assert [node.name for node in saved.node if node.op in ("Assert", "Identity", "Switch")] == ["result"]
    ops = result["folded"].nodes["op"].value_counts()
    assert (ops["BiasAdd"], ops["Rsqrt"], "FusedBatchNormV3" in ops) == (3, 1, False)


def test_a_saved_tflite_variant_runs_in_litert(original, result, tmp_path):
    interpreter = run_interpreter(result["int8"].save(tmp_path / "int8.tflite").read_bytes(), [IMAGE])
    ours, truth = interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), result_of(original)
    assert np.abs(ours - truth).max() < 0.1 * np.abs(truth).max()
    assert "qint8" in set(result["int8"].nodes["dtype"])


def test_a_graph_with_loops_is_cut(tmp_path):
    def detector(image):
        image = tf.map_fn(lambda one: one / 255, image)
        features = tf.nn.relu(fused_norm(tf.nn.conv2d(image, values(3, 3, 3, 4), 1, "SAME"), 4), "features")
        heads = [tf.nn.conv2d(features, values(1, 1, 4, 2), 1, "SAME", name=name) for name in ("left", "right")]
        return tf.map_fn(tf.reduce_max, heads[0] - heads[1]) + tf.reduce_mean(image)

    result = tx.speed_up(original := frozen(detector), variants=["float32", "int8"], goal="size", max_drop=0)
    assert sorted(result.cut.outputs) == ["left:0", "right:0"]
    assert result.table.set_index("variant")["snr_db"]["float32"] > 90
    assert result["int8"].nodes["op"].tolist().count("CONV_2D") == 3
    assert any("left:0" in note for note in result.notes)

    result["folded"].save(tmp_path / "model_rest.pb")
    exec(result.code, namespace := {})
    run = namespace["load"](str(result["float32"].save(tmp_path / "model.tflite")))
    np.testing.assert_allclose(*run({"image:0": IMAGE}).values(), result_of(original), rtol=1e-4)


def test_a_cut_may_start_at_the_input():
    def model(image):
        features = tf.reduce_mean(tf.nn.conv2d(image, values(3, 3, 3, 4), 1, "SAME"), [1, 2])
        return tf.linalg.det(tf.reshape(tf.matmul(features, values(4, 4)), (2, 2)))

    result = tx.speed_up(frozen(model), variants=["float32"])
    assert result.cut.inputs == ["image:0"]
    assert result.table["snr_db"].iloc[-1] > 60


def test_a_grouped_convolution_is_folded_without_a_bias_that_tensorflow_would_fuse():
    def model(image):
        x = tf.nn.relu(tf.nn.conv2d(image, values(3, 3, 3, 8), 1, "SAME"))
        return unfused_norm(tf.nn.conv2d(x, values(3, 3, 4, 8), 1, "SAME"), 8)

    result = tx.speed_up(frozen(model), variants=["folded"])
    assert result.table["acceptable"].all()
    assert not {"Rsqrt", "BiasAdd"} & set(result["folded"].nodes["op"])


def test_a_lost_worker_is_not_blamed_on_the_graph(original, monkeypatch):
    def die(*_):
        raise WorkerLostError("The TensorFlow process died.")

    monkeypatch.setattr(conversion.Converter, "_convert_part", die)
    result = tx.speed_up(original, variants=["float32"])
    assert (result.cut, result.table["problem"].iloc[-1]) == (None, "The TensorFlow process died.")


@pytest.mark.parametrize("arguments", [{"max_drop": 1}, {"max_drop": "1%"}, {"goal": "speed"}, {"variants": ["int4"]}])
def test_bad_arguments(original, arguments):
    with pytest.raises(tx.TfExploreError, match=next(iter(arguments)).removesuffix("s")):
        tx.speed_up(original, **arguments)


def test_a_keras_model_is_left_as_it_was():
    layers = [keras.layers.Conv2D(4, 3), keras.layers.BatchNormalization(), keras.layers.GlobalMaxPooling2D()]
    model = keras.Sequential([keras.Input((16, 16, 3)), *layers])
    before = model(IMAGE)
    result = tx.speed_up(model, variants=VARIANTS[:4])
    assert result.table["snr_db"][:4].min() > 90
    assert "Mul" not in set(result["folded"].nodes["op"])
    np.testing.assert_array_equal(model(IMAGE), before)


def test_a_variant_that_fails_keeps_its_row():
    result = tx.speed_up(frozen(tf.linalg.inv, [2, 2]))
    assert result.table["variant"].tolist() == VARIANTS
    assert "MatrixInverse" in result.table["problem"].iloc[-1]
    with pytest.raises(tx.TfExploreError, match=r"int8.*MatrixInverse"):
        result["int8"]


def test_an_interrupt_keeps_the_finished_rows(original, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(conversion.Converter, "convert", interrupt)
    result = tx.speed_up(original)
    assert (result.table["variant"].tolist(), result.complete) == (VARIANTS[:3], False)


def test_an_op_that_may_not_run_never_reaches_the_converter(tmp_path):
    def writing(image):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "x")]):
            return tf.identity(image)

    with pytest.raises(tx.TfExploreError, match="WriteFile"):
        tx.speed_up(frozen(writing))
    assert not (tmp_path / "written").exists()


def test_folding_a_keras_model_leaves_no_old_weights_and_notes_a_constant_output():
    layers = [keras.layers.Conv2D(256, 8, kernel_initializer="zeros"), keras.layers.BatchNormalization()]
    result = tx.speed_up(keras.Sequential([keras.Input((8, 8, 3)), *layers]), variants=["folded"])
    sizes = result.table.set_index("variant")["size_bytes"]
    assert sizes["folded"] < sizes["original"]
    assert any("the same for every input" in note for note in result.notes)
