"""Properties that must hold for any input. The examples are seeded, so a failure can be reproduced."""

import gzip
import io
import json
from contextlib import suppress

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import tfexplore as tx
from tests.graph.test_pasted import PASTES
from tests.samples import test_folder_layouts as layouts
from tests.samples.test_readers import COCO, CSV, VOC
from tests.timing.generated import CLEAN, log_of
from tests.truth import graph_around
from tfexplore.samples.images import load_image
from tfexplore.timing.saving import as_trace

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), max_size=4)


def use_graph(data):
    graph = tx.load_graph(data)
    return graph.nodes, graph.summary(), tx.view(graph).svg(), tx.find_pipelines(graph)


def use_profile(data):
    profile = tx.load_profile(data)
    return profile.by_scope(), profile.summary(), profile.explanation(), profile.chart("op")


def png():
    Image.new("RGB", (9, 9), "red").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


FILES = {
    "binary graph": (use_graph, tx.examples.regression.read_bytes()),
    "pipeline": (
        use_graph,
        graph_around(lambda x: tf.image.random_flip_left_right(tf.image.random_crop(x, [4, 4, 3]))).SerializeToString(),
    ),
    "gzip": (use_graph, gzip.compress(tx.examples.regression.read_bytes(), mtime=0)),
    "pasted graph": (use_graph, PASTES["patch"].encode()),
    "log": (use_profile, tx.examples.detector_folded_log.read_bytes()[:3000]),
    "trace": (use_profile, as_trace(log_of(CLEAN[:3])).encode()),
    "short table": (use_profile, b"node type;avg ms;%;name\nCONV_2D;7,5;75%;a/b\nADD;2,5;25%;c\n"),
    "TFLite": (use_graph, tx.examples.classifier_int8.read_bytes()),
    "image": (load_image, png()),
}
ANNOTATIONS = {"csv": CSV, "voc": VOC, "coco": json.dumps(COCO)}
FOLDERS = {
    case: layouts.FOLDERS[case] for case in ("Ultralytics", "YOLO polygon", "TFDS ZLIB", "TFDS None")
} | layouts.MASKED


def damage(data, changes, kept_share):
    changed = bytearray(data)
    for place, byte in changes:
        changed[int(place * (len(data) - 1))] = byte
    return bytes(changed if changes else changed[: int(kept_share * len(data))])


@pytest.mark.parametrize("kind", FILES)
@quick
@given(edits, st.floats(0, 1))
@pytest.mark.slow
def test_a_damaged_file_gives_a_result_or_our_error(kind, changes, kept_share):
    use, data = FILES[kind]
    with suppress(tx.TfExploreError):
        assert use(damage(data, changes, kept_share)) is not None


@pytest.mark.parametrize("kind", ANNOTATIONS)
@quick
@given(edits, st.floats(0, 1))
def test_damaged_annotations_give_valid_boxes_or_our_error(tmp_path_factory, kind, changes, kept_share):
    file = tmp_path_factory.getbasetemp() / "labels"
    file.write_bytes(damage(ANNOTATIONS[kind].encode(), changes, kept_share))
    with suppress(tx.TfExploreError):
        assert all(((sample.boxes >= 0) & (sample.boxes <= 1)).all() for sample in tx.load_samples(file))


@pytest.mark.parametrize("case", FOLDERS)
@quick
@given(edits, st.floats(0, 1), st.integers(0, 2))
def test_a_damaged_data_set_gives_valid_samples_or_our_error(tmp_path_factory, case, changes, share, which):
    files = {name: data.encode() if isinstance(data, str) else data for name, data in FOLDERS[case].items()}
    name = list(files)[which % len(files)]
    folder = layouts.write_files(tmp_path_factory.mktemp("set"), files | {name: damage(files[name], changes, share)})
    with suppress(tx.TfExploreError):
        for sample in (each.loaded() for each in tx.load_samples(folder)):
            assert sample.masks is None or sample.masks.shape[1:] == sample.image.shape[:2]


@quick
@given(
    st.dictionaries(st.from_regex(r"[ab](/[ab]){0,3}", fullmatch=True), st.integers(1, 999), min_size=1),
    st.integers(1, 4),
)
def test_scope_totals_add_up(times, depth):
    scopes = log_of([("Add", float(ms), name) for name, ms in times.items()]).by_scope(depth)
    assert (scopes["time_ms"].sum(), scopes["share"].sum()) == pytest.approx((sum(times.values()), 1))


trees = st.recursive(
    st.sampled_from([0, 1]),
    lambda inner: st.tuples(st.integers(1, 99), inner, inner) | st.lists(inner, min_size=2, max_size=2),
    max_leaves=5,
)


def apply_tree(tree, image):
    """Apply a tree of steps: a number flips an axis, a tuple is a random choice, and a list is a sequence."""
    if isinstance(tree, tuple):
        return tf.cond(
            tf.random.uniform([]) < tree[0] / 100,
            lambda: apply_tree(tree[1], image),
            lambda: apply_tree(tree[2], image),
        )
    return apply_tree(tree[1], apply_tree(tree[0], image)) if isinstance(tree, list) else tf.reverse(image, [tree])


@settings(quick, max_examples=25)
@given(st.tuples(st.integers(1, 99), trees, trees), st.booleans())
def test_probabilities_add_up_and_a_forced_path_is_taken(tree, old_control_flow):
    pipeline = tx.load_pipeline(graph_around(lambda image: apply_tree(tree, image), old_control_flow=old_control_flow))
    assert pipeline.paths["probability"].sum() == pytest.approx(1)
    assert len(pipeline.decisions) == str(tree).count("(")
    for choices in pipeline.paths["choices"]:
        assert pipeline.run(np.zeros((5, 5, 3), np.uint8), force=choices).choices == choices
