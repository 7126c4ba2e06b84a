"""Measuring TFLite models, and joining their logs."""

from collections import Counter

import pytest

import tfexplore as tx
from tests import lite_models
from tests.graph.test_tflite import MODELS
from tests.truth import run_interpreter
from tfexplore.worker import worker


@pytest.fixture(scope="module")
def int8():
    return tx.measure(tx.examples.classifier_int8, runs=5)


def litert_partitions(model):
    return [op["op_name"] for op in run_interpreter(model)._get_ops_details()].count("DELEGATE")


@pytest.mark.parametrize("name", MODELS.split())
def test_every_model_is_measured(corpus, name):
    graph = tx.load_graph(corpus / f"modern/{name}.tflite")
    options = {"runs": 2, "shapes": {"image": (2, 9, 9, 8)} if name == "made_dyn" else None}
    deployed, plain = tx.measure(graph, **options), tx.measure(graph, delegate=False, **options)
    assert deployed.latency_ms > 0
    assert plain.ops["name"].tolist() == graph.packaging.schedule[0] or name == "made_string"
    if name != "made_string":
        assert len(deployed.delegation.partitions) == litert_partitions(graph.packaging.file.data)
        assert {name for name in graph.flops if not name.startswith("subgraph")} <= set(deployed.ops["name"])


def test_each_convolution_has_its_own_kernel(int8):
    graph = tx.load_graph(tx.examples.classifier_int8)
    assert int8.by_op().set_index("op")["count"]["DEPTHWISE_CONV_2D"] == 5
    assert all("DWConv" in int8.delegation.kernels[name] for name in graph.of_op("DEPTHWISE_CONV_2D"))
    assert tx.link(graph, int8).joined == 1
    assert not tx.link(tx.examples.detector, int8).is_same_model


def test_the_ops_that_are_not_delegated_are_named(int8, tmp_path):
    graph = tx.load_graph(tx.examples.classifier_int8)
    count = litert_partitions(tx.examples.classifier_int8.read_bytes())
    assert int8.delegation.fallback == graph.of_op("HARD_SWISH")
    assert len(int8.delegation.partitions) == count
    assert sorted(int8.findings().set_index("rule")["nodes"]["delegate-fallback"]) == sorted(graph.of_op("HARD_SWISH"))
    assert tx.load_profile(int8.save(tmp_path / "saved.json")).delegation == int8.delegation
    viewer = tx.view(graph, int8)["Graph"]
    viewer.colour_by("partition")
    assert "not delegated" in viewer.svg()


def test_a_comparison_blames_the_fallback(int8):
    in_float = tx.measure(tx.examples.classifier_float, runs=2)
    in_float.latency_ms = int8.latency_ms - int8.filter(op="HARD_SWISH").ops["time_ms"].sum()
    assert tx.compare(in_float, int8).notes[0].count("HARD_SWISH")


def test_a_signature_is_chosen():
    profile = tx.measure(lite_models.two_signatures(), signature="encode", runs=2)
    assert profile.settings["signature"] == "encode"
    assert profile.filter(op="FULLY_CONNECTED").ops["name"].str.startswith("subgraph_1/").tolist() == [True]


def test_a_loop_is_not_counted_beside_its_body():
    profile = tx.measure(lite_models.loop(), runs=2)
    assert profile.ops["op"].tolist() == ["WHILE"]
    assert "LESS" in set(profile.subgraphs["within loops and branches"].ops["op"])


@pytest.mark.parametrize("stand_in", ["object", "os.abort"])
def test_without_the_profiler_there_is_still_a_latency(stand_in):
    worker.call(exec, f"import os, tfexplore.runtime.litert.profiler as p; p._library = {stand_in}", {})
    try:
        profile = tx.measure(tx.examples.classifier_float, runs=2)
    finally:
        worker.stop()
    assert (profile.latency_ms > 0, len(profile.ops)) == (True, 0)
    assert "could not be timed" in profile.notes[0]


def log_of(model, style, delegate=True):
    """The table that LiteRT or benchmark_model prints of one real run, with rows merged as they merge them."""
    graph, profile = tx.load_graph(model), tx.measure(model, runs=1, delegate=delegate)
    operators, rows, number = graph.packaging.schedule[0], Counter(), 0
    kernels = profile.delegation.kernels if delegate else {}
    files_names = {graph.tensor(alias).node: alias for alias in reversed(graph.packaging.aliases)}
    for name, op in profile.ops[["name", "op"]].to_numpy():
        if kernel := kernels.get(name):
            row = (f"Delegate/{kernel}", f"[Delegate]:{number}"), (kernel, f"Delegate/{kernel}:{number}")
        else:
            row = (op, f"[Builtin]:{operators.index(name)}"), (op, f"[{files_names[name]}]:{operators.index(name)}")
        rows[row[style == "benchmark_model"]] += 1
        number = number + 1 if kernel else 0
    lines = [f"\t{op}\t1\t1\t{100 * n / rows.total():.3f}%\t100%\t0\t{n}\t{name}" for (op, name), n in rows.items()]
    header = "\t[node type]\t[first]\t[avg ms]\t[%]\t[cdf%]\t[mem KB]\t[times called]\t[Name]"
    return tx.load_profile("\n".join([header, *lines, f"{len(rows)} nodes observed\n"]))


@pytest.mark.parametrize("style", ["LiteRT", "benchmark_model"])
def test_logs_join_the_model_that_they_measured(style):
    in_float, in_int8 = map(tx.load_graph, (tx.examples.classifier_float, tx.examples.classifier_int8))
    whole, split = log_of(in_float, style), log_of(in_int8, style)
    assert tx.link(in_float, log_of(in_float, style, delegate=False)).ops["node"].notna().all()
    assert set(in_float.flops) <= tx.link(in_float, whole).by_node().keys()
    link = tx.link(in_int8, split)
    assert (link.joined, len(link.delegation.partitions)) == (1, litert_partitions(in_int8.packaging.file.data))
    assert link.ops["node"].isna().any()
    assert any("merge" in note for note in split.notes)
    assert not tx.link(lite_models.int8_input(), whole).is_same_model
    assert "both" not in set(tx.compare(whole, split, by="name").ops["presence"])
    assert set(tx.compare(split, split, by="name").ops["presence"]) == {"both"}
