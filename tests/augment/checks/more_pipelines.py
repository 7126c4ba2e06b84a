"""More test pipelines, which use records, nested dicts, stateless seeds and subclassed models."""

import random

import keras
import numpy as np
import tensorflow as tf

from tests.augment.checks.pipelines import (
    BOXES,
    CASES,
    FLOATS,
    MASKS,
    PHOTOS,
    XYXY,
    case,
    coin,
    files,
    image_ops,
    layers,
    rows,
)

__all__ = ["CASES"]


def records(parse):
    def decoded(record):
        row = tf.io.parse_single_example(
            record,
            {
                "image": tf.io.FixedLenFeature([], tf.string),
                **{k: tf.io.VarLenFeature(tf.float32) for k in ("x0", "y0", "x1", "y1")},
            },
        )
        corners = [tf.sparse.to_dense(row[k]) for k in ("x0", "y0", "x1", "y1")]
        return parse(tf.io.decode_jpeg(row["image"], 3), tf.stack(corners, -1))

    return tf.data.TFRecordDataset("train.tfrecord").map(decoded)


def letterboxed(adds_offset):
    def augment(image, boxes):
        size = tf.cast(tf.shape(image)[:2], tf.float32)
        scaled = tf.cast(size * 128 / tf.reduce_max(size) * tf.random.uniform([], 0.6, 1), tf.int32)
        corner = (128 - scaled) // 2
        image = image_ops.pad_to_bounding_box(image_ops.resize(image, scaled), corner[0], corner[1], 128, 128)
        boxes *= tf.tile(tf.cast(scaled[::-1], tf.float32), [2])
        return image, boxes + tf.tile(tf.cast(corner[::-1], tf.float32), [2]) if adds_offset else boxes

    return records(augment)


@case()
def letterbox_from_records():
    return letterboxed(True)


@case("boxes-adrift")
def letterbox_without_its_offset():
    return letterboxed(False)


def transposed(order):
    def augment(example):
        image, boxes = example["image"], example["objects"]["bbox"]
        if coin():
            image, boxes = image_ops.transpose(image), tf.gather(boxes, order, axis=-1)
        return {"image": image, "objects": {"bbox": boxes}}

    return rows({"image": PHOTOS, "objects": {"bbox": BOXES}}).map(augment)


@case()
def transpose_in_nested_dicts():
    return transposed([1, 0, 3, 2])


@case("boxes-adrift")
def transpose_that_keeps_the_axes():
    return transposed([0, 1, 2, 3])


@case("boxes-adrift")
def flip_about_the_height():
    def augment(image, boxes):
        side = tf.cast(tf.shape(image)[0], tf.float32)
        x0, y0, x1, y1 = tf.split(boxes, 4, -1)
        flips = coin()
        return tf.where(flips, tf.reverse(image, [1]), image), tf.where(
            flips, tf.concat([side - x1, y0, side - x0, y1], -1), boxes
        )

    return rows(PHOTOS, XYXY).map(augment)


@case()
def searched_crop_with_filtered_boxes():
    def augment(image, boxes):
        begin, size, window = image_ops.sample_distorted_bounding_box(
            tf.shape(image), boxes[None], min_object_covered=0.5, area_range=[0.4, 1]
        )
        window = window[0, 0]
        boxes = (boxes - tf.tile(window[:2], [2])) / tf.tile(window[2:] - window[:2], [2])
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        boxes = tf.boolean_mask(boxes, tf.reduce_all((centres > 0) & (centres < 1), 1))
        return image_ops.resize(tf.slice(image, begin, size), [64, 64]), tf.clip_by_value(boxes, 0, 1)

    return rows(PHOTOS, BOXES).map(augment)


def quarter_turns(turns_for_mask):
    def augment(image, mask):
        turns = tf.random.uniform([], 0, 4, tf.int32)
        return {"pixels": image_ops.rot90(image, turns), "target": image_ops.rot90(mask, turns_for_mask(turns))}

    return files(mask=True).map(augment)


@case()
def quarter_turns_of_both():
    return quarter_turns(lambda turns: turns)


@case("mask-adrift")
def mask_turned_the_other_way():
    return quarter_turns(lambda turns: 4 - turns)


@case("mask-interpolated")
def mask_through_crop_and_resize():
    def augment(images, masks):
        window = tf.concat([tf.random.uniform([3, 2], 0, 0.2), tf.random.uniform([3, 2], 0.8, 1)], 1)
        return tuple(image_ops.crop_and_resize(each, window, tf.range(3), [64, 64]) for each in (images, masks))

    return rows(FLOATS, MASKS).batch(3, drop_remainder=True).map(augment)


@case()
def keras_dict_of_images_and_masks():
    flip = layers.RandomFlip("horizontal")
    return rows({"images": FLOATS, "segmentation_masks": MASKS}).batch(3).map(flip)


@case("mask-adrift")
def one_keras_layer_called_twice():
    zoom = layers.RandomTranslation(0.2, 0.2, interpolation="nearest", seed=1)
    return rows(FLOATS, MASKS).batch(3).map(lambda images, masks: (zoom(images), zoom(masks)))


@case("cached-augmentation")
def cache_in_a_file_far_downstream():
    data = files().map(lambda image: image_ops.random_saturation(image, 0.5, 1.5)).shuffle(8)
    return data.map(lambda image: image_ops.resize(image, [64, 64])).batch(2).cache("train.cache").repeat().prefetch(1)


@case()
def seeds_from_a_counter():
    def augment(image, step):
        first, second = tf.unstack(tf.random.split(tf.stack([step, 7])))
        return image_ops.stateless_random_contrast(
            image_ops.stateless_random_flip_left_right(image, first), 0.7, 1.3, second
        )

    return tf.data.Dataset.zip(files().repeat(), tf.data.Dataset.counter()).map(augment)


@case()
def seeds_from_a_generator():
    generator = tf.random.Generator.from_seed(3)

    def augment(image):
        seeds = generator.make_seeds(2)
        return image_ops.stateless_random_hue(
            image_ops.stateless_random_crop(image, [64, 64, 3], seeds[:, 0]), 0.1, seeds[:, 1]
        )

    return rows(PHOTOS).map(augment)


@case("constant-seed")
def seed_drawn_by_numpy_at_tracing():
    return files().map(
        lambda image: image_ops.stateless_random_saturation(image, 0.5, 1.5, np.random.randint(99, size=2))
    )


@case("no-augmentation")
def python_choice_of_a_step():
    steps = [image_ops.adjust_gamma, image_ops.adjust_contrast]
    return files().map(lambda image: random.choice(steps)(image, 0.8))


@case("scaled-twice")
def preprocess_input_after_dividing():
    data = files().map(lambda image: image_ops.random_flip_left_right(image_ops.resize(image, [64, 64]) * (1 / 255)))
    return data.map(keras.applications.mobilenet_v2.preprocess_input)


@case()
def torch_statistics_after_dividing():
    def augment(image):
        image = image_ops.random_brightness(tf.cast(image, tf.float32) / 255, 0.1)
        return tf.transpose((tf.clip_by_value(image, 0, 1) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], [2, 0, 1])

    return files().map(augment)


@case("live-in-serving")
def subclassed_model_that_forces_training():
    class Classifier(keras.Model):
        def __init__(self):
            super().__init__()
            self.augment, self.head = layers.RandomZoom(0.2), layers.Conv2D(4, 3)

        def call(self, images, training=None):
            return self.head(self.augment(images, training=True) / 255)

    model = Classifier()
    model(FLOATS)
    return model


@case("shared-draw")
def enumerated_seed_for_two_colours():
    def augment(step, image):
        seed = tf.stack([step, step + 1])
        return image_ops.stateless_random_contrast(
            image_ops.stateless_random_brightness(image, 0.2, seed), 0.5, 1.5, seed
        )

    return files().repeat().enumerate().map(augment)
