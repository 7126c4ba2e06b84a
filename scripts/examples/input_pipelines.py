"""Two input pipelines: one for a detector, in the style of TensorFlow 1, and one for a classifier, in tf.data."""

import tensorflow.compat.v1 as tf

COVERAGES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
CORNERS = ("ymin", "xmin", "ymax", "xmax")


def detector_input() -> tf.GraphDef:
    """Return a graph with a flip, one of seven crops selected by Switch and Merge ops, and a batching queue."""
    tf.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        records = tf.data.TFRecordDataset("train.record").repeat().shuffle(256).map(_parse_detection)
        image, boxes, labels = tf.data.make_initializable_iterator(records).get_next()
        example = _one_of_the_crops(*_maybe_flip(tf.cast(image, tf.float32), boxes), labels)
        for tensor, shape in zip(example, ([None, None, 3], [None, 4], [None]), strict=True):
            tensor.set_shape(shape)
        tf.train.batch(example, batch_size=8, dynamic_pad=True)
    tf.enable_control_flow_v2()
    return graph.as_graph_def(add_shapes=True)


def _parse_detection(record):
    keys = {f"image/object/bbox/{corner}": tf.VarLenFeature(tf.float32) for corner in CORNERS}
    keys["image/object/class/label"] = tf.VarLenFeature(tf.int64)
    features = tf.parse_single_example(record, keys | {"image/encoded": tf.FixedLenFeature([], tf.string)})
    *corners, labels = (features[key].values for key in keys)
    return tf.image.decode_jpeg(features["image/encoded"], 3), tf.stack(corners, axis=1), labels


def _maybe_flip(image, boxes):
    def flip():
        top, left, bottom, right = tf.unstack(boxes, axis=1)
        return tf.reverse(image, [1]), tf.stack([top, 1 - right, bottom, 1 - left], axis=1)

    with tf.name_scope("flip"):
        return tf.cond(tf.random.uniform([], name="draw") > 0.5, flip, lambda: (image, boxes))


def _one_of_the_crops(*example):
    with tf.name_scope("crop"):
        case = tf.random.uniform([], maxval=len(COVERAGES), dtype=tf.int32, name="case")
        results = []
        for index, coverage in enumerate(COVERAGES):
            with tf.name_scope(f"case_{index}"):
                chosen = tf.equal(case, index)
                live = [tf.raw_ops.Switch(data=tensor, pred=chosen).output_true for tensor in example]
                results.append(_maybe_crop(live, coverage))
        return [tf.raw_ops.Merge(inputs=list(tensors)).output for tensors in zip(*results, strict=True)]


def _maybe_crop(example, coverage):
    return tf.cond(tf.random.uniform([], name="draw") > 0.15, lambda: _crop(*example, coverage), lambda: tuple(example))


def _crop(image, boxes, labels, coverage):
    """Crop the image, and keep the boxes that are still visible enough."""
    corner, size, window = tf.image.sample_distorted_bounding_box(
        tf.shape(image),
        boxes[None],
        min_object_covered=coverage,
        aspect_ratio_range=(0.5, 2.0),
        area_range=(0.1, 1.0),
        use_image_if_no_bounding_boxes=True,
    )
    origin, extent = window[0, 0, :2], window[0, 0, 2:] - window[0, 0, :2]
    moved = (boxes - tf.tile(origin, [2])) / tf.tile(extent, [2])
    visible = tf.clip_by_value(moved, 0.0, 1.0)
    kept = tf.where(_area(visible) >= max(coverage, 0.01) * _area(moved))[:, 0]
    return tf.slice(image, corner, size), tf.gather(visible, kept), tf.gather(labels, kept)


def _area(boxes):
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def imagenet_input() -> tf.GraphDef:
    with tf.Graph().as_default() as graph:
        files = tf.data.Dataset.list_files("train-*", shuffle=False).shuffle(1024)
        records = files.interleave(tf.data.TFRecordDataset, cycle_length=8).shuffle(2048)
        batches = records.map(_classification_example, num_parallel_calls=16).batch(64).prefetch(2)
        tf.data.make_initializable_iterator(batches).get_next()
    return graph.as_graph_def(add_shapes=True)


def _classification_example(record):
    keys = {
        "image/encoded": tf.FixedLenFeature([], tf.string),
        "image/class/label": tf.FixedLenFeature([], tf.int64),
    }
    features = tf.parse_single_example(record, keys)
    image = tf.image.convert_image_dtype(tf.image.decode_jpeg(features["image/encoded"], 3), tf.float32)
    corner, size, _ = tf.image.sample_distorted_bounding_box(
        tf.shape(image), [[[0.0, 0.0, 1.0, 1.0]]], area_range=(0.08, 1.0), max_attempts=1
    )
    crop = tf.slice(image, corner, size)
    crop_failed = tf.reduce_all(tf.equal(tf.shape(image), tf.shape(crop)))
    image = tf.cond(crop_failed, lambda: _centre_crop(image), lambda: tf.image.resize_bilinear([crop], [224, 224])[0])
    image = tf.image.random_flip_left_right(tf.ensure_shape(image, [224, 224, 3]))
    image = tf.clip_by_value(tf.image.random_brightness(image, 0.125), 0.0, 1.0)
    return (image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], features["image/class/label"] - 1


def _centre_crop(image):
    height, width = tf.shape(image)[0], tf.shape(image)[1]
    size = tf.cond(
        height > width,
        lambda: tf.stack([224 * height // width, 224]),
        lambda: tf.stack([224, 224 * width // height]),
    )
    top, left = tf.unstack((size - 224) // 2)
    return tf.slice(tf.image.resize_bilinear([image], size)[0], [top, left, 0], [224, 224, 3])
