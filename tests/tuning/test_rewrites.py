"""The rewrites of a detector's resize and non-max suppression. TensorFlow runs each result on its own."""

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import building, session_for, v1
from tfexplore.tuning.combined_nms import combine_nms
from tfexplore.tuning.late_cast import resize_before_cast

OUTPUTS, CLASSES, ANCHORS = ["boxes", "scores", "classes"], 6, 64
IMAGES = np.random.default_rng(0).integers(0, 256, (5, 40, 50, 3), "uint8")


def filtered_and_clipped(boxes, scores):
    """One class, as the Object Detection API exported it until 2018."""
    kept = tf.reshape(tf.where(scores > 0.6), [-1])
    boxes, scores = tf.clip_by_value(tf.gather(boxes, kept), 0, 1), tf.gather(scores, kept)
    kept = tf.reshape(tf.where((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]) > 0), [-1])
    boxes, scores = tf.gather(boxes, kept), tf.gather(scores, kept)
    limit = tf.minimum(5, tf.shape(boxes)[0])
    chosen = tf.raw_ops.NonMaxSuppressionV2(boxes=boxes, scores=scores, max_output_size=limit, iou_threshold=0.3)
    return tf.gather(boxes, chosen), tf.gather(scores, chosen)


def padded(boxes, scores):
    """One class, as later versions export it."""
    chosen = tf.image.non_max_suppression(boxes, scores, 8, 0.3, 0.7)
    is_valid = tf.range(8) < tf.size(chosen)
    chosen = tf.concat([chosen, tf.zeros([8 - tf.size(chosen)], tf.int32)], 0)
    return tf.gather(boxes, chosen), tf.where(is_valid, tf.gather(scores, chosen), -tf.ones(8))


def detector(one_class, resize=lambda images: tf.map_fn(lambda image: tf.image.resize(image, [8, 8]), images)):
    random = np.random.default_rng(1)
    corners = random.uniform(-0.4, 1, (ANCHORS, 2))
    with building(True) as graph:
        pixels = resize(tf.cast(v1.placeholder(tf.uint8, [1, None, None, 3], "image"), tf.float32)) / 127.5 - 1
        logits = tf.nn.conv2d(pixels, random.normal(size=(1, 1, 3, CLASSES)).astype("float32"), 1, "SAME")
        scores = tf.sigmoid(tf.reshape(logits, [ANCHORS, CLASSES]))
        boxes = np.float32(np.hstack([corners, corners + 0.35])) + scores[:, :1] / 10
        results = []
        for label in range(CLASSES):
            found = one_class(boxes, tf.reshape(tf.slice(scores, [0, label], [ANCHORS, 1]), [-1]))
            results.append([*found, tf.raw_ops.ZerosLike(x=found[1]) + label])
        fields = [tf.concat(parts, 0) for parts in zip(*results, strict=True)]
        order = tf.math.top_k(fields[1], tf.math.count_nonzero(fields[1] > 0, dtype=tf.int32)).indices
        for name, values in zip(OUTPUTS, fields, strict=True):
            tf.identity(tf.gather(values, order), name)
    return v1.graph_util.extract_sub_graph(graph.as_graph_def(), OUTPUTS)


def assert_same_detections(original, rewritten):
    sessions = [session_for(v1.GraphDef.FromString(each.SerializeToString())) for each in (original, rewritten)]
    for image in IMAGES:
        expected, actual = (each.run([f"{n}:0" for n in OUTPUTS], {"image:0": image[None]}) for each in sessions)
        assert len(set(expected[2])) > 2
        for first, second in zip(expected, actual, strict=True):
            np.testing.assert_allclose(second, first, atol=1e-5)


@pytest.mark.parametrize("one_class", [filtered_and_clipped, padded])
def test_one_suppression_gives_the_detections_of_all_classes(one_class):
    original = detector(one_class)
    combined = combine_nms(tx.load_graph(original), OUTPUTS)
    assert [node.op for node in combined.node if "Suppression" in node.op] == ["CombinedNonMaxSuppression"]
    assert_same_detections(original, combined)


def test_classes_with_different_settings_are_not_combined():
    thresholds = iter(np.linspace(0.1, 0.6, CLASSES).tolist())

    def one_class(boxes, scores):
        chosen = tf.image.non_max_suppression(boxes, scores, 8, next(thresholds))
        return tf.gather(boxes, chosen), tf.gather(scores, chosen)

    assert combine_nms(tx.load_graph(detector(one_class)), OUTPUTS) is None


@pytest.mark.parametrize("options", [{}, {"resize": lambda images: tf.image.resize(images, [8, 8])}])
def test_the_integers_are_resized(options):
    original = detector(padded, **options)
    rewritten = resize_before_cast(tx.load_graph(original), OUTPUTS)
    assert [node.attr["T"].type for node in rewritten.node if node.op == "ResizeBilinear"] == [tf.uint8]
    assert_same_detections(original, rewritten)


def test_a_cast_that_arithmetic_needs_is_kept():
    original = detector(padded, lambda images: tf.image.resize(images, [8, 8]) - tf.reduce_mean(images))
    assert resize_before_cast(tx.load_graph(original), OUTPUTS) is None


def test_speed_up_reports_each_rewrite_and_builds_on_it():
    result = tx.speed_up(
        detector(filtered_and_clipped), list(IMAGES), variants=["resize first", "combined NMS", "float32"]
    )
    assert result.table["variant"].tolist() == ["original", "resize first", "combined NMS", "float32"]
    assert result.table["acceptable"].all()
    assert sum("times as fast as without" in note for note in result.notes) == 2
