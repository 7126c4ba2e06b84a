import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.timing.test_findings import log_of
from tests.truth import building, v1
from tfexplore.utils.formatting import milliseconds


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    layers = [keras.layers.Conv2D(4, 3, name="first"), keras.layers.Conv2D(2, 3, name="second")]
    model = keras.Sequential([keras.Input((20, 30, 3)), *layers])
    model.export(folder := tmp_path_factory.mktemp("export"), verbose=False)
    return model, folder


@pytest.mark.parametrize("signature", [None, "serve"])
def test_one_signature_runs_and_no_call_is_counted(exported, signature):
    profile = tx.measure(exported[1], runs=3, signature=signature)
    assert profile.settings["signature"] == (signature or "serving_default")
    assert profile.filter(op="Conv2D").ops["calls"].tolist() == [1, 1]
    assert not profile.ops["op"].str.contains("Call").any()


def test_a_wrong_signature_lists_the_right_ones(exported):
    with pytest.raises(tx.TfExploreError, match="serve"):
        tx.measure(exported[1], signature="serv")
    with pytest.raises(tx.TfExploreError, match=r"signature=.*outputs="):
        tx.measure(exported[1], signature="serve", outputs=["StatefulPartitionedCall"])


@pytest.mark.parametrize("optimize", [False, True])
def test_a_measured_name_works_in_a_probe(exported, photo, optimize):
    model, folder = exported
    image = photo[:20, :30]
    [name] = tx.measure(folder, runs=1, optimize=optimize).filter("first").ops.query("op.str.contains('Conv')")["name"]
    expected = tf.nn.conv2d(image[None].astype("float32"), model.layers[0].kernel, 1, "VALID")
    np.testing.assert_allclose(tx.Probe(folder, image).tensor(name), expected, rtol=1e-4, atol=1e-3)


def test_samples_are_fed_and_nan_is_noted(photo):
    with building() as graph:
        tf.sqrt(tf.reduce_mean(v1.placeholder(tf.float32, [1, 8, 8, 3], "image")) - 2, "root")
    assert any("root" in note and "NaN" in note for note in tx.measure(graph, runs=2).notes)
    fed = tx.measure(graph, runs=4, samples=[photo, tx.examples.cat])
    assert fed.iterations == 4
    assert not any("NaN" in note or "Synthetic" in note for note in fed.notes)


def test_tables_and_strings_run_and_prints_are_dropped(tmp_path):
    module, written = tf.Module(), tmp_path / "printed.txt"
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["cat", "dog"], [1, 2]), 0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")])
    def serve(words):
        tf.print(words, output_stream=f"file://{written}")
        return module.table.lookup(tf.strings.lower(tf.strings.regex_replace(words, "s$", "")))

    tf.saved_model.save(module, str(tmp_path / "model"), signatures=serve)
    with tx.Session(tmp_path / "model") as session:
        feeds = {session.graph.inputs[0]: [b"DOGs", b"Cat", b"eel"]}
        assert session.run(session.graph.outputs[0], feeds).tolist() == [2, 1, 0]
    assert not written.exists()


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("signature", ["serving_default", "serve"])
def test_times_are_on_the_layers_of_the_signature_that_ran(exported, signature, optimize):
    graph = tx.load_graph(exported[1])
    profile = tx.measure(graph, runs=2, signature=signature, optimize=optimize)
    [row] = tx.link(graph, profile).ops.query("op.str.contains('Conv') and name.str.contains('second')").itertuples()
    assert [f"{row.node}:0"] == list(graph.signatures[signature]["outputs"].values())
    assert row.gflop_per_s * row.call_ms * 1e6 == pytest.approx(2 * 16 * 26 * 2 * 3 * 3 * 4)
    workbench = tx.view(graph, profile)
    picture, timings = workbench["Graph"], workbench["Timings"]
    assert picture.shown.of_op("Conv2D")
    timings.choose_node(row.name)
    assert row.name.endswith(f"/{picture.selection}")
    assert ("time", milliseconds(row.time_ms)) in picture.details()["facts"]
    picture.select(picture.shown.of_op("Conv2D")[0], picture.shown.name)
    assert ["first" in name for name in timings.selection["name"]] == [True]


def test_a_call_counts_with_its_critical_path(tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(2.0)
    serve = tf.function(lambda x: tf.add(tf.exp(x, "slow"), tf.multiply(x, module.scale, "fast"), "sum"))
    tf.saved_model.save(module, str(tmp_path), serve.get_concrete_function(tf.TensorSpec([4])))
    rows = [("Exp", 5.0, "slow"), ("Mul", 2.0, "fast"), ("AddV2", 1.0, "sum")]
    link = tx.link(tmp_path, log_of([(op, ms, f"StatefulPartitionedCall/{name}") for op, ms, name in rows]))
    assert link.critical_path.to_numpy().tolist() == [["StatefulPartitionedCall", pytest.approx(6)]]


@pytest.mark.parametrize("optimize", [False, True])
def test_each_grouped_convolution_has_its_row(tmp_path, optimize):
    layers = [keras.layers.Conv2D(8, 3, groups=2, name=name) for name in ("first", "second")]
    keras.Sequential([keras.Input((32, 32, 8)), *layers]).export(tmp_path, verbose=False)
    profile = tx.measure(tmp_path, runs=3, optimize=optimize)
    rows = tx.link(tmp_path, profile).ops.query("op.str.contains('Conv')").sort_values("start_ms")
    assert [("first" in name, "second" in name) for name in rows["name"]] == [(True, False), (False, True)]
    assert rows["gflop_per_s"].notna().all()
    assert any("without XLA" in note for note in profile.notes)


def timeline(*events):
    spans = [
        {
            "ph": "X",
            "cat": "Op",
            "pid": 0,
            "tid": 0,
            "ts": start,
            "dur": us,
            "name": op,
            "args": {"name": name, "op": op},
        }
        for name, op, start, us in events
    ]
    return tx.load_profile(json.dumps({"traceEvents": spans}).encode())


@pytest.mark.parametrize(
    ("during", "op_time_ms"),
    [(["other/Shape"], 1.1), (["rnn/while/add"], 0.1), (["add", "add"], 0.2)],
    ids=["an op beside it", "one turn", "two turns"],
)
def test_a_loop_is_left_out_only_if_its_own_body_has_rows(during, op_time_ms):
    inner = [(name, "AddV2", 100 + 200 * turn, 100) for turn, name in enumerate(during)]
    assert timeline(("call/rnn/while", "While", 0, 1000), *inner).op_time_ms == pytest.approx(op_time_ms)
