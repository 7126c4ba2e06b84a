"""A frozen detector in the style of SSD-MobileNet, with seeded weights that were never trained."""

import numpy as np
import tensorflow.compat.v1 as tf

OUTPUTS = ["detection_boxes", "detection_scores"]
CLASSES, ANCHORS = 20, 3
BLOCKS = [
    (32, 1),
    (64, 2),
    (64, 1),
    (96, 2),
    (96, 1),
    (128, 2),
    (128, 1),
    (128, 1),
    (192, 2),
    (192, 1),
    (256, 2),
]
PREDICTOR_BLOCKS = (8, 10, 11)


def build(folded: bool) -> tf.GraphDef:
    """Return the graph. With `folded`, each batch norm is folded into the preceding weights and a bias."""
    layers = _Layers(folded)
    with tf.Graph().as_default() as graph:
        image = tf.placeholder(tf.uint8, [1, 480, 640, 3], "image_tensor")
        with tf.name_scope("Preprocessor"):
            features = tf.image.resize_bilinear(tf.cast(image, tf.float32), [300, 300]) * (2 / 255) - 1
        maps = {}
        with tf.name_scope("FeatureExtractor"):
            features = layers.convolve(features, "Conv2d_0", 3, 16, stride=2)
            for number, (channels, stride) in enumerate(BLOCKS, start=1):
                with tf.name_scope(f"block_{number}"):
                    features = layers.convolve(features, "depthwise", 3, None, stride)
                    features = maps[number] = layers.convolve(features, "pointwise", 1, channels)
        predictions = []
        for index, number in enumerate(PREDICTOR_BLOCKS):
            with tf.name_scope(f"BoxPredictor_{index}"):
                heads = (("BoxEncodingPredictor", 4), ("ClassPredictor", CLASSES))
                predictions.append([layers.predict(maps[number], name, width) for name, width in heads])
        for name, tensor in zip(OUTPUTS, _postprocess(*zip(*predictions, strict=True)), strict=True):
            tf.identity(tensor, name)
    return graph.as_graph_def(add_shapes=True)


class _Layers:
    def __init__(self, folded: bool) -> None:
        self.folded, self.random = folded, np.random.default_rng(0)

    def weights(self, *shape: int, fan_in: int) -> np.ndarray:
        return self.random.normal(0, np.sqrt(2 / fan_in), shape).astype(np.float32)

    def convolve(self, features, name: str, size: int, channels: int | None, stride: int = 1):
        """Add a convolution with its batch norm and activation. It is depthwise if `channels` is None."""
        depth = features.shape[-1]
        weights = self.weights(size, size, depth, channels or 1, fan_in=size * size * (depth if channels else 1))
        scale = self.random.uniform(0.8, 1.2, channels or depth).astype(np.float32)
        offset = self.random.normal(0, 0.1, channels or depth).astype(np.float32)
        if self.folded:
            weights *= scale if channels else scale[:, None]
        with tf.name_scope(name):
            convolution = tf.nn.conv2d if channels else tf.nn.depthwise_conv2d_native
            features = convolution(features, tf.constant(weights, name="weights"), [1, stride, stride, 1], "SAME")
            if self.folded:
                return tf.nn.relu6(tf.nn.bias_add(features, offset))
            with tf.name_scope("BatchNorm"):
                features = features * scale + offset
            return tf.nn.relu6(features)

    def predict(self, features, name: str, width: int):
        depth = features.shape[-1]
        with tf.name_scope(name):
            weights = tf.constant(self.weights(1, 1, depth, ANCHORS * width, fan_in=8 * depth), name="weights")
            values = tf.nn.conv2d(features, weights, [1, 1, 1, 1], "SAME")
            return tf.reshape(tf.nn.bias_add(values, np.zeros(ANCHORS * width, np.float32)), [-1, width])


def _postprocess(encodings, logits):
    with tf.name_scope("Postprocessor"):
        centres, sizes = tf.split(tf.sigmoid(tf.concat(encodings, 0)), 2, axis=1)
        boxes = tf.clip_by_value(tf.concat([centres - sizes / 2, centres + sizes / 2], 1), 0.0, 1.0)
        scores = tf.reduce_max(tf.sigmoid(tf.concat(logits, 0)), axis=1)
        kept = tf.image.non_max_suppression(boxes, scores, max_output_size=20, iou_threshold=0.6)
        return tf.gather(boxes, kept), tf.gather(scores, kept)
