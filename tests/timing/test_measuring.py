import pytest
import tensorflow as tf

import tfexplore as tx
from tests.timing.test_findings import log_of
from tests.truth import building, v1


def test_rows_are_the_graphs_own_nodes_unless_it_is_optimized():
    graph = tx.load_graph(tx.examples.detector)
    profile = tx.measure(graph, runs=3, threads=1)
    rows, nodes = (set(table[["name", "op"]].itertuples(index=False)) for table in (profile.ops, graph.nodes))
    assert nodes - rows == {("image_tensor", "Placeholder")}
    assert rows <= nodes
    assert (profile.iterations, profile.spread.runs, profile.ops["calls"].unique().tolist()) == (3, 3, [1])
    assert "removed" in set(tx.compare(profile, tx.measure(graph, runs=3, optimize=True)).ops["presence"])


def test_a_training_graph_is_initialised_first():
    assert any("initial values" in note for note in tx.measure(tx.examples.regression, runs=2).notes)


def test_the_core_graph_and_log_are_different_models(ssd_graph, corpus):
    workbench = tx.view(ssd_graph, corpus / "core/ssd_benchmark.log")
    assert "different models" in workbench.panel.tabs["notes"][0]["text"]
    assert "time" not in workbench["Graph"].colourings
    assert workbench.titles == ["Graph", "Augmentation", "Timings"]


def test_a_scopes_colour_is_the_sum_of_what_is_in_it():
    profile = tx.load_profile(tx.examples.detector_log)
    viewer = tx.view(tx.examples.detector, profile)["Graph"]
    for scope, ms in profile.by_scope().set_index("scope")["time_ms"].drop("(top level)").items():
        assert f"{ms:.3g} ms" in viewer.svg() or f"{ms:.1f} ms" in viewer.svg(), scope


def test_renamed_nodes_join_and_give_the_critical_path():
    graph = tx.load_graph("""
        node { name: "x" op: "Placeholder" }
        node { name: "slow" op: "Relu" input: "x" }
        node { name: "fast" op: "Relu" input: "x" }
        node { name: "sum" op: "Add" input: "slow" input: "fast" }""")
    rows = [
        ("_Arg", 1.0, "_arg_x_0_0"),
        ("RELU", 5.0, "[other;slow]:3"),
        ("Relu", 2.0, "fast/_7"),
        ("Add", 1.0, "sum"),
        ("NoOp", 1.0, "_SOURCE"),
    ]
    link = tx.link(graph, log_of(rows))
    assert link.joined == pytest.approx(0.9)
    assert link.critical_path.to_numpy().tolist() == [["x", 1], ["slow", 5], ["sum", 1]]


def test_achieved_flops():
    row = (
        tx.link(tx.examples.detector, tx.examples.detector_log)
        .ops.set_index("name")
        .loc["FeatureExtractor/Conv2d_0/Conv2D"]
    )
    assert row["gflop_per_s"] == pytest.approx(2 * 150 * 150 * 16 * 27 / (row["call_ms"] / 1e3) / 1e9)


def test_a_step_and_its_node_select_each_other(detector_pipeline):
    workbench = tx.view(detector_pipeline, tx.examples.detector_log)
    workbench["Augmentation"].go_to(1)
    assert workbench["Graph"].selection == workbench.selection == "Cast"
    workbench["Graph"].selection = "crop/case_2/cond/Slice"
    stepper = workbench["Augmentation"]
    assert stepper.trace.steps[stepper.step].title == "Crop, covering at least 30% of a box"


def test_flops_count_the_measured_batch(tmp_path):
    with building() as graph:
        tf.matmul(v1.placeholder(tf.float32, [None, 300], "x"), tf.ones([300, 200]), name="product")
    saved = tx.measure(graph, runs=1, shapes={"x": (7, 300)}).save(tmp_path / "profile.json")
    [row] = tx.link(graph, saved).ops.query("name == 'product'").itertuples()
    assert row.gflop_per_s * row.call_ms * 1e6 == pytest.approx(2 * 7 * 300 * 200)
