"""Small benchmark logs in the formats of different versions of TensorFlow, TFLite and LiteRT."""

import pytest
import tensorflow as tf
from pytest import approx  # noqa: PT013

import tfexplore as tx
from tests.timing.generated import CLEAN, HEADER, log_of, table_of
from tests.truth import converted

WALL = "Inference timings in us: Init: 900, First inference: 9000, Warmup (avg): 8000, Inference (avg): {}"


def test_a_tflite_log_with_initialisation_and_a_subgraph():
    profile = tx.load_profile(f"""
STARTING!
Num threads: [2]
Graph: [model.tflite]
INFO: Created TensorFlow Lite XNNPACK delegate for CPU.
Running benchmark for at least 1 iterations
count=3 first=9000 curr=7000 min=7000 max=9000 avg=8000 std=800
Running benchmark for at least 50 iterations
count=50 first=5000 curr=5000 min=4000 max=6000 avg=5000 std=200
{WALL.format(5000)}
Profiling Info for Benchmark Initialization:
{table_of([("AllocateTensors", 0.5, "AllocateTensors/0")])}
Operator-wise Profiling Info for Regular Benchmark Runs:
Primary graph (name: main) profile:
{table_of([("CONV_2D", 3.0, "[net/conv;net/bias]:0"), ("WHILE", 2.0, "[loop]:1")])}
Subgraph (index: 1, name: body) profile:
{table_of([("ADD", 1.5, "[add]:0")])}
""")
    assert (profile.latency_ms, profile.warmup_ms, profile.op_time_ms) == (5, 9, 5)
    assert profile.spread == (50, 5, 0.2, 4, 6)
    assert (profile.settings["threads"], profile.settings["delegate"]) == (2, "XNNPACK")
    assert profile.ops["scope"].tolist() == ["net", ""]
    assert [table.op_time_ms for table in profile.subgraphs.values()] == [0.5, 1.5]


def test_litert_totals_are_divided_by_the_number_of_iterations():
    profile = tx.load_profile(f"""
Warmup (first): 9.0 ms
Inference (avg): 4.5 ms (10 runs)
Inference (std): 0.5 ms
{HEADER}
CONV_2D 3.0 3.0 75.0% 75.0% 0.0 10 [Builtin]:0
ADD 0.5 0.5 25.0% 100.0% 0.0 20 [Builtin]:1
Timings (microseconds): count=30 curr=40000
""")
    assert profile.ops[["time_ms", "calls"]].to_numpy().tolist() == [[3, 1], [1, 2]]
    assert (profile.iterations, profile.latency_ms, profile.warmup_ms, profile.spread.std_ms) == (10, 4.5, 9, 0.5)


def test_the_wrong_percentages_of_mid_2018_are_recomputed():
    profile = tx.load_profile(
        f"{HEADER}\nCONV_2D 3.0 3.0 1.5% 1.5% 0 0 [a]\nADD 1.0 1.0 0.5% 2.0% 0 0 [b]\n2 nodes observed"
    )
    assert profile.ops["share"].tolist() == [0.75, 0.25]


def test_a_partial_table_from_2016_keeps_the_total_and_ignores_the_memory_table():
    header = "[start] [first] [avg] [%] [cdf%] [Op] [Name]"
    profile = tx.load_profile(f"""
50 runs, avg 10 ms, 30 nodes defined 25 nodes observed
====== Top by duration ======
{header}
1.0 4.1 4.0 40.0% 40.0% Conv2D net/conv
5.0 2.1 2.0 20.0% 60.0% MatMul net/dense
====== Top by Memory Use ======
{header}
1.0 900 900 90.0% 90.0% Conv2D net/conv

""")
    assert (profile.op_time_ms, profile.node_count, profile.complete) == (10, 25, False)
    for kind in ("op", "nodes"):
        assert profile.chart(kind).data[0].x == (4, 2, 4)  # The last bar is the time that is not listed.


def test_a_partial_table_is_extended_by_the_slowest_nodes_and_the_totals_by_op_type():
    profile = tx.load_profile(f"""
Number of nodes executed: 5
====== Run Order ======
{HEADER}
Relu 1.0 1.0 10.0% 10.0% 0 1 a
====== Top by Computation Time ======
{HEADER}
Conv2D 6.0 6.0 60.0% 60.0% 0 1 b
Relu 1.0 1.0 10.0% 70.0% 0 1 a
====== Summary by node type ======
[Node type] [count] [avg ms] [avg %] [cdf %] [mem KB] [times called]
Conv2D 2 8.0 80.0% 80.0% 0 2
Relu 3 2.0 20.0% 100.0% 0 3
Timings (microseconds): count=10 first=1 curr=1 min=1 max=1 avg=10000 std=1
""")
    assert profile.ops[["name", "share"]].to_numpy().tolist() == [["a", approx(0.1)], ["b", approx(0.6)]]
    assert profile.by_op().to_numpy().tolist() == [["Conv2D", 2, 8, 0.8], ["Relu", 3, 2, 0.2]]


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("", "--enable_op_profiling"),
        ("Output layers: [a]", "--show_run_order"),
        ("CSV File to export profiling data to: [ops.csv]", "ops.csv"),
    ],
)
def test_a_log_without_a_table_says_how_to_get_one(setting, advice):
    profile = tx.load_profile(f"{setting}\n{WALL.format(5000)}\n".encode())
    assert advice in profile.notes[-1]
    with pytest.raises(tx.TfExploreError, match=advice):
        profile.chart()


def test_the_last_run_with_a_table_is_chosen_and_failed_runs_are_skipped():
    runs = [f"{WALL.format(5000)}\n{table_of(CLEAN)}", "", WALL.format(3000)]
    profile = tx.load_profile("".join(f"STARTING!\n{run}\n" for run in runs))
    assert (profile.latency_ms, profile.position) == (5, (1, 2))
    viewer = tx.view(profile)
    viewer.show_run(1)
    assert viewer.profile.latency_ms == 3
    with pytest.raises(tx.TfExploreError, match="truncated"):
        tx.load_profile("STARTING!\nGraph: [model.tflite]\n")


def test_an_opaque_delegate_and_the_ops_that_it_does_not_run():
    findings = log_of([("TfLiteGpuDelegateV2", 9.0, "[a]:5"), ("ARG_MAX", 1.0, "[b]:4")]).findings()
    assert findings[["rule", "time_ms", "nodes"]].to_numpy().tolist() == [
        ["opaque-delegate", 9, ["[a]:5"]],
        ["delegate-fallback", 1, ["[b]:4"]],
    ]


@pytest.fixture(scope="module")
def model():
    """A model with a convolution, a CUMSUM that is not delegated, a second convolution and a sigmoid."""

    def network(images):
        features = tf.cumsum(tf.nn.conv2d(images, tf.ones([1, 1, 2, 3]), 1, "SAME"), axis=1)
        return tf.sigmoid(tf.nn.conv2d(features, tf.ones([1, 1, 3, 4]), 1, "SAME"))

    graph = tx.load_graph(converted(network, tf.TensorSpec([1, 8, 8, 2])))
    [operators] = graph.packaging.schedule
    assert [graph[name].op for name in operators] == ["CONV_2D", "CUMSUM", "CONV_2D", "LOGISTIC"]
    return graph, list(operators)


@pytest.mark.parametrize("style", ["benchmark_model", "LiteRT"])
def test_delegate_kernels_are_matched_to_their_operators(model, style):
    graph, operators = model
    rows = [
        ("Convolution (NHWC, F32) IGEMM", 2.0, "Delegate/Convolution:0"),
        ("CUMSUM", 1.0, f"[{operators[1]}]:1" if style == "benchmark_model" else "[Builtin]:1"),
        ("Fully Connected (NC, F32) GEMM", 3.0, "Delegate/Fully Connected:0"),
        ("Sigmoid (NC)", 0.5, "Delegate/Sigmoid:1"),
    ]
    link = tx.link(graph, log_of(rows))
    assert link.ops["node"].tolist() == operators
    assert (link.delegation.partitions, link.delegation.fallback) == ([operators[:1], operators[2:]], [operators[1]])


def test_the_rows_of_an_opaque_delegate_are_partitions_rather_than_nodes(model):
    graph, operators = model
    types = ["TfLiteGpuDelegateV2", "CUMSUM", "TfLiteGpuDelegateV2"]
    names = [f"[{operators[index]}]:{index}" for index in (0, 1, 3)]
    link = tx.link(graph, log_of(list(zip(types, [2.0, 1.0, 3.0], names, strict=True))))
    assert link.ops["node"].dropna().tolist() == [operators[1]]
    assert (link.joined, link.delegation.partitions) == (1, [operators[:1], operators[2:]])
