"""Fused kernels, with oneDNN on and off. TensorFlow reads that setting at start-up, so each case has a new worker."""

import platform

import keras
import numpy as np
import pytest
from PIL import Image

import tfexplore as tx
from tfexplore.worker import worker

HAS_ONEDNN = platform.machine() == "x86_64"


@pytest.fixture(scope="module", params=[False, True], ids=["off", "on"])
def onednn(request):
    worker.stop()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_ENABLE_ONEDNN_OPTS", str(int(request.param)))
        yield request.param
    worker.stop()


@pytest.mark.parametrize("optimize", [False, True])
def test_every_convolution_has_its_time(onednn, optimize):
    graph = tx.load_graph(tx.examples.detector_folded)
    profile = tx.measure(graph, runs=2, optimize=optimize)
    times = profile.ops.set_index("name")["time_ms"]
    assert (times[graph.of_op("Conv2D", "DepthwiseConv2dNative")] > 0).all()
    assert profile.op_time_ms == pytest.approx(times.sum())
    assert profile.settings["onednn"] == onednn == any("oneDNN" in note for note in profile.notes)
    assert bool(profile.fused) == any("fused" in note for note in profile.notes)
    if optimize or (onednn and HAS_ONEDNN):
        assert profile.fused["FeatureExtractor/Conv2d_0/BiasAdd"] == "FeatureExtractor/Conv2d_0/Conv2D"
    assert times.reindex(profile.fused).isna().all()


def test_a_fused_node_keeps_its_row_through_saving_and_charts(onednn, tmp_path):
    graph = tx.load_graph(tx.examples.detector_folded)
    profile = tx.measure(graph, runs=2)
    assert set(graph.nodes["name"]) - set(profile.ops["name"]) == {"image_tensor"}
    assert tx.load_profile(profile.save(tmp_path / "run.json")).fused == profile.fused
    for kind in ("op", "nodes", "scope", "timeline"):
        assert "nan ms" not in profile.chart(kind).to_json()
    assert "nan ms" not in tx.view(graph, profile).preview()


def test_mtcnn_shows_its_convolutions(onednn, corpus):
    graph = tx.load_graph(corpus / "graphs/frozen/mtcnn.pb")
    face = np.asarray(Image.open(tx.examples.astronaut), np.float32)[:256, 128:384, ::-1]
    feeds = {"input": face, "min_size": 40.0, "thresholds": [0.6, 0.7, 0.7], "factor": 0.709}
    timed = tx.measure(graph, feeds, runs=2).ops.dropna(subset="time_ms")
    assert sorted(timed["name"][timed["op"] == "Conv2D"]) == sorted(graph.of_op("Conv2D"))


def test_layers_fused_inside_a_saved_models_function(onednn, tmp_path):
    layers = [keras.layers.Conv2D(8, 3, activation="relu"), keras.layers.Flatten(), keras.layers.Dense(5, "relu")]
    keras.Sequential([keras.Input((32, 32, 3)), *layers]).export(tmp_path, verbose=False)
    timed = tx.measure(tmp_path, runs=2).ops.dropna(subset="time_ms")
    assert {"Conv2D", "MatMul"} <= set(timed["op"])
    assert not timed["name"].str.endswith("Relu").any()
