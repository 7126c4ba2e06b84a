"""Test pipelines with keypoints, target images and mixed labels, and with mistakes in the order of their stages."""

import keras
import numpy as np
import tensorflow as tf

from tests.augment.checks.more_pipelines import CASES
from tests.augment.checks.pipelines import (
    BOXES,
    COLUMNS,
    FLOATS,
    MASKS,
    PHOTOS,
    ROWS,
    XYXY,
    case,
    coin,
    files,
    flip_both,
    image_ops,
    layers,
    rows,
)

__all__ = ["CASES"]

POINTS = np.float32([[[0.3, 0.2], [0.35, 0.4], [0.6, 0.3]]] * 3)  # (y, x) of a left point, a right one and a middle one
ONE_HOT = np.eye(3, dtype="float32")


def flip_with_points(image, points, order=(1, 0, 2)):
    mirrored = tf.gather(tf.stack([points[:, 0], 1 - points[:, 1]], -1), order)
    return tf.cond(coin(), lambda: (image[:, ::-1], mirrored), lambda: (image, points))


def crop_with_points(sign):
    def crop(image, points):
        top, left = (tf.random.uniform([], 0, 20, tf.int32) for _ in range(2))
        moved = points - sign * tf.cast([left, top, 0], tf.float32)
        return image_ops.crop_to_bounding_box(image, top, left, ROWS - 20, COLUMNS - 20), moved

    in_pixels = np.concatenate([POINTS[..., ::-1] * (COLUMNS, ROWS), np.full((3, 3, 1), 2)], -1)
    return rows(PHOTOS, np.float32(in_pixels)).map(crop)


@case()
def keypoints_flipped():
    return rows(PHOTOS, POINTS).map(flip_with_points)


@case()
def keypoints_with_visibility_cropped():
    return crop_with_points(sign=1)


@case("keypoints-adrift")
def keypoints_moved_the_wrong_way():
    return crop_with_points(sign=-1)


@case("keypoints-adrift")
def keypoints_not_flipped():
    return rows(PHOTOS, POINTS).map(lambda image, points: (image_ops.random_flip_up_down(image), points))


@case("not-checked")
def an_output_of_an_unknown_kind():
    camera = np.float32(np.random.default_rng(0).normal(size=(3, 7, 7)))
    return rows(PHOTOS, camera).map(lambda x, c: {"image": image_ops.random_flip_left_right(x), "camera": c})


def halves(augment):
    def split(image):
        width = tf.shape(image)[1] // 2
        return (image_ops.resize(half, (72, 72)) for half in (image[:, width:], image[:, :width]))

    return files().map(lambda image: augment(*split(image)))


@case()
def halves_cropped_together():
    return halves(lambda given, target: tuple(tf.unstack(image_ops.random_crop([given, target], (2, 56, 56, 3)))))


@case("target-adrift")
def halves_cropped_separately():
    return halves(lambda *pair: tuple(image_ops.random_crop(each, (56, 56, 3)) for each in pair))


@case()
def two_views_of_one_image():
    def view(image):
        return image_ops.random_flip_left_right(image_ops.random_crop(image, (64, 64, 3)))

    return files().map(lambda image: (view(image), view(image)))


def cutmix(weight_of):
    def mix(images, labels):
        width = tf.random.uniform([], 10, COLUMNS // 2, tf.int32)
        is_replaced = (tf.range(COLUMNS) < width)[:, None]
        weight = weight_of(tf.cast(width, tf.float32) / COLUMNS)
        mixed = tf.where(is_replaced, tf.roll(images, 1, 0), images)
        return mixed, weight * labels + (1 - weight) * tf.roll(labels, 1, 0)

    return rows(FLOATS, ONE_HOT).batch(3).map(mix)


@case()
def cutmix_labels_by_area():
    return cutmix(lambda replaced: 1 - replaced)


@case("labels-adrift")
def cutmix_labels_reversed():
    return cutmix(lambda replaced: replaced)


def pasted_patch(weight_of):
    def mix(own, other):
        top, left, height, width = (tf.random.uniform([], 5, 45, tf.int32) for _ in range(4))

        def patch(image):
            cropped = image_ops.crop_to_bounding_box(image, top, left, height, width)
            return image_ops.pad_to_bounding_box(cropped, top, left, ROWS, COLUMNS)

        weight = weight_of(tf.cast(height * width, tf.float32) / (ROWS * COLUMNS))
        return own[0] - patch(own[0]) + patch(other[0]), (1 - weight) * own[1] + weight * other[1]

    return tf.data.Dataset.zip(rows(FLOATS, ONE_HOT).shuffle(3), rows(FLOATS, ONE_HOT).shuffle(3)).map(mix)


@case()
def cutmix_of_two_data_sets():
    return pasted_patch(lambda area: area)


@case("labels-adrift")
def cutmix_with_a_weight_of_its_own():
    return pasted_patch(lambda _: tf.random.uniform([]))


def cropped_side(images):
    return rows(images).shuffle(3).map(lambda image: image_ops.random_crop(image, (64, 64, 3)))


@case()
def two_unpaired_domains():
    return tf.data.Dataset.zip(cropped_side(PHOTOS // 64 * 64), cropped_side(PHOTOS // 128 * 99))


@case("pairs-shuffled-apart")
def two_views_shuffled_apart():
    return tf.data.Dataset.zip(cropped_side(PHOTOS), cropped_side(PHOTOS))


@case()
def a_label_from_a_lookup_table():
    lookup = layers.StringLookup(vocabulary=list("abc"))
    data = rows(PHOTOS, ["ab", "bc", "ca"])
    return data.map(lambda x, text: (image_ops.random_flip_up_down(x), lookup(tf.strings.bytes_split(text))))


def five_columns(augment):
    def parse(record):
        features = dict.fromkeys("abcde", tf.io.VarLenFeature(tf.float32)) | {"x": tf.io.FixedLenFeature([], tf.string)}
        row = tf.io.parse_single_example(record, features)
        return tf.io.decode_png(row["x"], 3), tf.stack([tf.sparse.to_dense(row[key]) for key in "abcde"], 1)

    return tf.data.TFRecordDataset("boxes.tfrecord").map(parse).map(augment)


@case()
def boxes_with_a_class_column_flipped():
    def augment(image, table):
        image, boxes = flip_both(image, table[:, :4])
        return image, tf.concat([boxes, table[:, 4:]], 1)

    return five_columns(augment)


@case("boxes-adrift", "boxes-not-flipped")
def boxes_with_a_class_column_forgotten():
    return five_columns(lambda image, table: (image_ops.random_flip_left_right(image), table))


def flipped(data):
    return data.map(lambda image, label: (image_ops.random_flip_left_right(image), label))


@case("split-leaks")
def skip_after_a_shuffle():
    return flipped(rows(PHOTOS, [0, 1, 2]).shuffle(3, seed=1).skip(1))


@case()
def skip_after_a_fixed_shuffle():
    return flipped(rows(PHOTOS, [0, 1, 2]).shuffle(3, seed=1, reshuffle_each_iteration=False).skip(1))


@case("pairs-shuffled-apart")
def images_shuffled_without_their_labels():
    return flipped(tf.data.Dataset.zip(rows(PHOTOS).shuffle(3), rows([0, 1, 2])))


@case()
def images_and_labels_shuffled_with_one_seed():
    return flipped(tf.data.Dataset.zip(rows(PHOTOS).shuffle(3, seed=5), rows([0, 1, 2]).shuffle(3, seed=5)))


@case()
def mixup_of_two_shuffled_data_sets():
    def mix(first, second):
        weight = tf.random.uniform([])
        return tuple(weight * a + (1 - weight) * b for a, b in zip(first, second, strict=True))

    return tf.data.Dataset.zip(rows(FLOATS, ONE_HOT).shuffle(3), rows(FLOATS, ONE_HOT).shuffle(3)).map(mix)


@case("one-draw-per-batch")
def one_crop_for_a_batch():
    data = rows(FLOATS).map(lambda image: image / 255).batch(3)
    return data.map(lambda images: image_ops.random_crop(images, (3, 64, 64, 3)))


@case("wrapped-values")
def brightness_cast_without_clipping():
    return files().map(lambda x: tf.cast(tf.cast(x, tf.int32) + tf.random.uniform([], -40, 40, tf.int32), tf.uint8))


@case()
def gain_cast_with_saturation():
    def gain(image):
        return tf.saturate_cast(tf.cast(image, tf.float32) * tf.random.uniform([], 1, 2.5), tf.uint8)

    return files().map(gain).map(gain)


@case("never-scaled")
def unit_statistics_on_bytes():
    return rows(FLOATS).map(lambda image: (image_ops.random_flip_left_right(image) - 0.5) / 0.25)


@case()
def resized_and_truncated_to_bytes():
    return files().map(lambda x: tf.cast(image_ops.resize(image_ops.random_flip_up_down(x), (50, 70)), tf.uint8))


@case("channels-reversed")
def flip_of_two_axes():
    return files().map(lambda image: tf.cond(coin(), lambda: image[:, ::-1, ::-1], lambda: image))


@case("boxes-adrift", "boxes-not-flipped")
def a_mistake_before_a_cast_to_bfloat16():
    data = rows(FLOATS, BOXES).map(lambda image, boxes: (image_ops.random_flip_left_right(image), boxes))
    return data.map(lambda image, boxes: (tf.cast(image, tf.bfloat16), boxes))


@case("boxes-adrift")
def a_mild_crop_that_forgets_its_boxes():
    return rows(PHOTOS, BOXES).map(lambda image, boxes: (image_ops.random_crop(image, (82, 128, 3)), boxes))


@case()
def reshaped_to_the_known_size():
    return files().map(lambda image: image_ops.random_flip_up_down(tf.reshape(image, (33, 47, 3))))


@case()
def ragged_boxes_padded_after_the_batch():
    boxes = tf.ragged.constant([each[: 1 + index % 2].tolist() for index, each in enumerate(BOXES)], ragged_rank=1)
    data = rows(PHOTOS, boxes).map(lambda image, boxes: (image, boxes)).ragged_batch(2, drop_remainder=True)
    return data.map(lambda images, boxes: flip_both(images, boxes.to_tensor(0, shape=(2, 5, 4))))


@case()
def keras_flip_after_a_padded_batch():
    def named(image, boxes):
        boxes = tf.boolean_mask(boxes, boxes[:, 0] >= 0)
        return {"images": image, "bounding_boxes": {"boxes": boxes, "labels": boxes[:, 0] * 0}}

    data = rows(FLOATS, XYXY).map(named).padded_batch(3, drop_remainder=True)
    return data.map(layers.RandomFlip("horizontal", bounding_box_format="xyxy"))


@case("not-checked")
def a_generator_that_flips_in_python():
    def images():
        return (image[:, :: np.random.choice([1, -1])] for image in PHOTOS)

    return tf.data.Dataset.from_generator(images, output_signature=tf.TensorSpec(PHOTOS.shape[1:], tf.uint8))


class Batches(keras.utils.PyDataset):
    def __init__(self, *arrays):
        super().__init__()
        self.arrays = arrays

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return tuple(each[index : index + 2] for each in self.arrays)


def python_batches(scale=1.0):
    return Batches(FLOATS * scale, XYXY, MASKS)
