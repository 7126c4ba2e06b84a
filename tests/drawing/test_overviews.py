"""Folding never adds a cycle, and it describes the contents of boxes when the names are not informative."""

import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import keras
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.sparse.csgraph import connected_components

import tfexplore as tx
from tfexplore.drawing.folding import Folding
from tfexplore.drawing.scene import Scene
from tfexplore.protos.messages import GraphDef


def has_cycle(scene):
    arrows = np.zeros((len(scene.leaves),) * 2)
    place = {box: index for index, box in enumerate(scene.leaves)}
    for arrow in scene.arrows:
        arrows[place[arrow.source], place[arrow.target]] = 1
    return connected_components(arrows, connection="strong")[0] < len(arrows)


def scenes(folding, depth):
    """Yield the overview, and then scenes with one more level of boxes open each time."""
    opened = set()
    for _ in range(depth):
        yield (scene := Scene(folding, opened))
        opened = opened | set(scene.leaves)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@example(135, 135, 1, True)  # This has a split scope with hidden nodes.
@given(st.integers(0, 2**32), st.integers(2, 300), st.integers(1, 40), st.booleans())
def test_an_acyclic_graph_is_never_drawn_with_a_cycle(seed, count, reach, shows_all):
    random = np.random.default_rng(seed)
    ops = ["Conv2D", "Relu", "AddV2", "MaxPool", "ResizeBilinear", "VariableV2", "ScalarSummary", "ReluGrad"]
    ops += ["Placeholder", "QueueEnqueueV2", "Const"]
    nodes = []
    for index in range(count):
        scopes = [f"{random.choice(list('abc'))}_{random.integers(reach)}" for _ in range(random.integers(3))]
        sources = {nodes[-1 - random.integers(min(index, reach))]["name"] for _ in range(min(index, 2))}
        op = str(random.choice(ops, p=[0.3, 0.3, 0.24] + [0.02] * 8))
        nodes.append({"name": "/".join([*scopes, f"n_{index}"]), "op": op, "input": sorted(sources)})
    random.shuffle(nodes)
    folding = Folding(tx.load_graph(GraphDef(node=nodes)), () if shows_all else None)
    for scene in scenes(folding, 5):
        assert not has_cycle(scene)
        assert sorted(name for box in scene.leaves for name in box.members) == sorted(folding.root.members)
        held = [name for box in scene.leaves for name in folding.contents(box)]
        assert len(held) == len(set(held))


@pytest.mark.parametrize(
    "path",
    [
        "graphs/augment/cifar10_queue_2017.pbtxt",
        "graphs/augment/carc34_brightness_contrast.pbtxt",
        "graphs/frozen/opencv_face_detector_uint8.pb",
        "modern/yolov8n_full_integer_quant.tflite",
    ],
)
def test_a_feed_forward_network_has_no_loop(corpus, path):
    assert not any(map(has_cycle, scenes(Folding(tx.load_graph(corpus / path)), 4)))


def test_a_real_loop_is_still_drawn(corpus):
    assert any(map(has_cycle, scenes(Folding(tx.load_graph(corpus / "core/ssd_export.meta")), 5)))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("graphs/tflite/vww_96_int8.tflite", "Stage 4 at 6×6"),
        ("graphs/savedmodel/tf1_mlnet_cifar", "OutputConvRelu"),
        ("core/caffe2.pbtxt", "MaxPool"),
        ("graphs/augment/pixel_link_ssd_preprocessing.pbtxt", "Stage 3 at 128×128"),
        ("graphs/augment/estimator_bee_segmentation.meta", "Stage 7 at 256×256"),
        ("graphs/augment/keras_if_potato", "max_pooling2d_3"),
    ],
)
def test_the_overview_shows_the_network(corpus, path, text):
    assert text in tx.view(corpus / path).svg()


def test_a_detection_head_has_its_own_box(corpus):
    folding = Folding(tx.load_graph(corpus / "modern/yolov8n_full_integer_quant.tflite"))
    boxes = {box.label: box for box in Scene(folding, folding.open_at_first()).leaves}
    # YOLOv8's head has two branches of three convolutions at each of three scales, and one more that decodes the boxes.
    assert len(folding.describer.layers(boxes["Head"])) == 19
    assert "Stage 9 at 20×20" in boxes


def test_a_network_without_skip_connections_has_no_residual_unit(corpus):
    folding = Folding(tx.load_graph(corpus / "graphs/frozen/mtcnn.pb"))
    assert not any("Residual" in box.label for scene in scenes(folding, 5) for box in scene.leaves)


def test_a_frame_is_wide_enough_for_its_title():
    scope = "a_scope_with_a_name_far_wider_than_its_nodes"
    nodes = [{"name": "x", "op": "Placeholder"}]
    for name in (f"{scope}/a", f"{scope}/b", "y"):
        nodes.append({"name": name, "op": "Relu", "input": [nodes[-1]["name"]]})
    svg = ElementTree.fromstring(tx.view(GraphDef(node=nodes)).svg())
    frame, title = (svg.find(f".//*[@class='{kind}']") for kind in ("frame", "frame-title"))
    assert title.find("{*}text").text == f"▾ {scope}"
    assert float(frame.find("{*}rect").get("width")) > float(title.find("{*}rect").get("width"))


def test_every_arrow_of_a_dense_graph_is_drawn_downwards():
    nodes = [{"name": f"n{index}x", "op": "AddN", "input": [f"n{k}x" for k in range(index)]} for index in range(30)]
    svg = ElementTree.fromstring(tx.view(GraphDef(node=nodes)).svg())
    paths = [re.findall(r"[-\d.]+", link.find("{*}path").get("d")) for link in svg.findall("*[@class='link']")]
    assert len(paths) == 30 * 29 / 2
    assert all(float(numbers[1]) < float(numbers[-1]) for numbers in paths)


def labels_of(model, inside=None):
    folding = Folding(tx.load_graph(model))
    boxes = Scene(folding, folding.open_at_first()).leaves
    if inside:
        boxes = folding.children(next(box for box in boxes if box.label.startswith(inside)))
    return [(box.label, len(box.parts or ())) for box in boxes]


def test_residual_units_within_stages():
    features = image = keras.Input((32, 32, 3))
    for _ in range(4):
        features = keras.layers.Conv2D(4, 3, 2, "same")(features)
        for _ in range(5):
            inner = keras.layers.Conv2D(4, 3, padding="same", activation="relu")(features)
            features = keras.layers.Add()([features, keras.layers.Conv2D(4, 1)(inner)])
    assert ("Residual unit", 5) in labels_of(keras.Model(image, features), inside="Stage 2 at 8×8")


def test_a_transformers_repeated_block():
    features = tokens = keras.Input((8, 4))
    for _ in range(6):
        features = keras.layers.LayerNormalization()(
            features + keras.layers.MultiHeadAttention(1, 4)(features, features)
        )
        features = keras.layers.LayerNormalization()(features + keras.layers.Dense(4)(keras.layers.Dense(8)(features)))
    model = keras.Model(tokens, features)
    assert [label for label, _ in labels_of(model)][1:-1] == [f"Block {number}" for number in range(1, 7)]
    assert [label for label, _ in labels_of(model, inside="Block 2")] == ["Attention", "Residual unit"]


@pytest.mark.skipif(not shutil.which("rsvg-convert"), reason="needs librsvg's rsvg-convert")
def test_the_export_is_readable_outside_a_browser():
    svg = tx.view(tx.examples.detector).svg()
    drawn = subprocess.run(["rsvg-convert"], input=svg.encode(), capture_output=True, check=True).stdout
    picture = Image.open(io.BytesIO(drawn))
    grey = np.asarray(picture.convert("L"))
    assert np.asarray(picture.convert("RGBA"))[..., 3].min() == 255
    assert 0.002 < (grey < 80).mean() < 0.05  # Only the text is dark.
    assert svg.count('class="legend"') >= 2


def test_showing_a_role_keeps_boxes_open(ssd_graph):
    viewer = tx.view(ssd_graph)
    viewer.selection = name = ssd_graph.of_op("DepthwiseConv2dNative")[3]
    viewer.show_role("summary")
    assert viewer.selection == name
    assert f"<title>{name}</title>" in viewer.svg()
