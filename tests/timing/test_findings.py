import pytest
import tensorflow as tf

import tfexplore as tx
from tests.timing.generated import CLEAN, log_of
from tests.truth import building, v1


def test_the_four_findings_on_the_core_log(corpus):
    findings = tx.load_profile(corpus / "core/ssd_benchmark.log").findings()
    assert findings.query("rule != 'slow-warm-up'")["time_ms"].is_monotonic_decreasing
    assert {row.rule: (round(row.time_ms, 1), len(row.nodes)) for row in findings.itertuples() if row.nodes} == {
        "heavy-nodes": (56.1, 2),
        "unfolded-batch-norm": (35.8, 128),
        "unrolled-nms": (34.8, 3740),
        "cast-before-resize": (10.3, 1),
    }


def test_a_clean_profile_has_no_findings():
    wall = "Average inference timings in us: Warmup: 20000, no stats: 15000, with stats: 15500"
    findings = log_of(CLEAN, wall).findings()
    assert (len(findings), list(findings.columns)) == (0, ["rule", "time_ms", "nodes", "message", "remedy"])


@pytest.mark.parametrize(("op", "rule"), [("Cast", "cast"), ("TRANSPOSE", "transpose"), ("DEQUANTIZE", "quantise")])
def test_costly_conversions_are_reported(op, rule):
    assert log_of([*CLEAN, (op, 3.0, "x")]).findings().iloc[:, :3].to_numpy().tolist() == [
        [f"{rule}-overhead", 3.0, ["x"]]
    ]


@pytest.mark.parametrize(
    ("file", "rules"),
    [
        ("tflite_readme_nnapi_run_order_only.md", {"opaque-delegate", "delegate-fallback"}),
        ("tflite2020_android_gpu_delegate_one_node.txt", {"opaque-delegate"}),
        ("tflite2025_csv_xnnpack.csv", set()),
        ("tflite_imx_cpu_ssd_mobilenet.log", set()),
        ("tflite2025_csv_xnnpack_companion.log", {"noisy-measurement"}),
    ],
)
def test_real_logs(corpus, file, rules):
    assert set(tx.load_profile(corpus / "logs" / file).findings()["rule"]) == rules


def test_warm_up_and_profiling_overhead():
    findings = log_of(
        CLEAN, "Average inference timings in us: Warmup: 99000, no stats: 9000, with stats: 15000"
    ).findings()
    assert findings.iloc[:, :2].to_numpy().tolist() == [["profiling-overhead", 6], ["slow-warm-up", 90]]


def test_a_noisy_measurement_is_labelled_as_a_deviation_and_not_as_a_saving():
    passes = "Running benchmark for 1\ncount=1 curr=9\nRunning benchmark for 50\ncount=50 first=1 avg=10000 std=2000"
    profile = log_of([*CLEAN, ("Cast", 1.0, "x")], passes)
    labels = [(finding["rule"], finding["amount"]) for finding in tx.view(profile).panel.findings]
    assert labels == [("cast-overhead", "Potential saving: 1 ms"), ("noisy-measurement", "Standard deviation: 2 ms")]
    assert all(label in repr(profile.summary()) for _, label in labels)


@pytest.mark.parametrize(("ms", "nodes"), [(8.0, [["head"]]), (7.0, [])])
def test_a_heavy_node_takes_five_times_the_median_of_its_type(ms, nodes):
    assert log_of([*CLEAN, ("Conv2D", ms, "head")]).findings()["nodes"].tolist() == nodes  # The median is 1.5 ms.


def test_a_cast_after_a_convolution_is_not_an_early_cast():
    resizing = [("Cast", 3.0, "cast"), ("ResizeBilinear", 1.0, "resize")]
    assert log_of([*resizing, *CLEAN]).findings()["rule"].tolist() == ["cast-before-resize"]
    assert log_of([*CLEAN, *resizing]).findings()["rule"].tolist() == ["cast-overhead"]


def test_the_graph_reveals_batch_norm_under_any_name():
    profile = tx.load_profile(tx.examples.detector_log.read_text().replace("BatchNorm", "Anonymous"))
    graph = tx.load_graph(tx.examples.detector.read_bytes().replace(b"BatchNorm", b"Anonymous"))
    assert "unfolded-batch-norm" not in set(profile.findings()["rule"])
    assert len(profile.findings(graph).set_index("rule")["nodes"]["unfolded-batch-norm"]) == 46


@pytest.mark.parametrize("op", ["TRANSPOSE_CONV", "ConvTranspose", "Conv2DBackpropInput"])
def test_a_transposed_convolution_is_not_a_transpose(op):
    assert log_of([*CLEAN, (op, 30.0, "up")]).findings().empty


def test_flex_ops_are_not_mistaken_for_a_delegate():
    findings = log_of([("CONV_2D", 5.0, "[a]:0"), ("TfLiteFlexDelegate", 5.0, "[b]:1")]).findings()
    assert findings[["rule", "nodes"]].to_numpy().tolist() == [["flex-fallback", ["[b]:1"]]]


def test_the_suppression_op_recommended_for_tflite_can_be_converted():
    rows = [("NON_MAX_SUPPRESSION_V4", 1.0, f"[class_{n}]:{n}") for n in range(6)]
    assert "tf.image.non_max_suppression" in log_of(rows).findings()["remedy"].item()

    @tf.function(input_signature=[tf.TensorSpec([50, 4]), tf.TensorSpec([50]), tf.TensorSpec([50, 1])])
    def remedied(boxes, scores, classes):
        return tf.image.non_max_suppression_with_scores(boxes + 2 * classes, scores, 10)

    assert tf.lite.TFLiteConverter.from_concrete_functions([remedied.get_concrete_function()], remedied).convert()


def test_batch_norm_after_an_add_cannot_be_folded():
    with building() as graph:
        images = v1.placeholder(tf.float32, [1, 8, 8, 2], "images")
        features = tf.nn.conv2d(images, tf.ones([1, 1, 2, 2]), 1, "SAME")
        features = tf.multiply(features, [2.0, 3], "first/batchnorm/mul")
        tf.multiply(features + images, [2.0, 3], "second/batchnorm/mul")
    profile = log_of([*CLEAN, ("Mul", 2.0, "first/batchnorm/mul"), ("Mul", 2.0, "second/batchnorm/mul")])
    assert profile.findings(graph)["nodes"].item() == ["first/batchnorm/mul"]


def test_the_converter_folds_only_the_batch_norm_that_follows_weights():
    @tf.function(input_signature=[tf.TensorSpec([1, 8, 8, 2])])
    def network(images):
        features = tf.nn.conv2d(images, tf.ones([1, 1, 2, 2]), 1, "SAME") * [2.0, 3] + [1.0, 2]
        return (features + images) * [4.0, 5]

    converted = tf.lite.TFLiteConverter.from_concrete_functions([network.get_concrete_function()], network).convert()
    assert tx.load_graph(converted).nodes["op"].tolist().count("MUL") == 1


def rules_on(network, **inputs):
    with building() as graph:
        tf.identity(network(*(v1.placeholder(*spec, name) for name, spec in inputs.items())), "result")
    profile = tx.measure(graph, runs=1)
    profile.ops = profile.ops.assign(time_ms=1.0, share=1 / len(profile.ops))  # Real times would vary.
    return set(profile.findings()["rule"])


def test_resizing_first_removes_the_early_cast():
    image = (tf.uint8, [1, 1000, 1000, 3])
    assert "cast-before-resize" in rules_on(lambda x: tf.image.resize(tf.cast(x, "float32"), (32, 32)), image=image)
    assert "cast-before-resize" not in rules_on(lambda x: tf.image.resize(x, (32, 32)), image=image)


def test_the_combined_op_removes_unrolled_suppression():
    def unrolled(boxes, scores):
        return tf.concat([tf.image.non_max_suppression(boxes, each, 10) for each in tf.unstack(scores, axis=1)], 0)

    def combined(boxes, scores):
        return tf.image.combined_non_max_suppression(boxes[None, :, None], scores[None], 10, 60)[0]

    inputs = {"boxes": (tf.float32, [500, 4]), "scores": (tf.float32, [500, 6])}
    assert "unrolled-nms" in rules_on(unrolled, **inputs) - rules_on(combined, **inputs)


@pytest.mark.parametrize(
    ("op", "is_advised"), [("Convolution (NHWC, F32) IGEMM", True), ("Convolution (NHWC, QC8) IGEMM", False)]
)
def test_int8_is_advised_only_for_a_float_model(op, is_advised):
    rows = [(op, 20.0 if index == 0 else 1.0, f"conv_{index}") for index in range(9)]
    assert ("int8" in log_of(rows).findings().set_index("rule")["remedy"]["heavy-nodes"]) == is_advised


def test_logs_without_a_latency_are_compared_by_op_time():
    before, after = (log_of([("Conv2D", ms, "conv")]) for ms in (4.0, 3.0))
    assert tx.compare(before, after).verdict().startswith("The op time fell by 1 ms (25%).")
