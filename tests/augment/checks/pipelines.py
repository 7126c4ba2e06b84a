"""Typical pipelines, each with the rules that it breaks. Most faulty pipelines have a correct counterpart."""

import os
import random

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import tfexplore as tx
from tests.truth import building, v1

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Otherwise the import checks the network for a newer version.

layers, image_ops = keras.layers, tf.image
ROWS, COLUMNS = 90, 140
PHOTOS = np.stack([Image.open(tx.examples[name]).resize((COLUMNS, ROWS)) for name in ("cat", "coffee", "rocket")])
FLOATS = PHOTOS.astype("float32")
BOXES = np.float32([[[0.1, 0.55, 0.4, 0.8], [0.5, 0.1, 0.9, 0.35]]] * 3)
XYXY = BOXES[..., [1, 0, 3, 2]] * np.float32([COLUMNS, ROWS] * 2)
MASKS = np.zeros((3, ROWS, COLUMNS, 1), "int32")
MASKS[:, 10:40, 70:110], MASKS[:, 50:80, 15:50] = 2, 5
CASES = {}


def case(*rules):
    def register(build):
        CASES[build.__name__] = build, " ".join(rules)
        return build

    return register


def rows(*arrays):
    return tf.data.Dataset.from_tensor_slices(arrays if arrays[1:] else arrays[0])


def files(mask=False):
    def read(path):
        image = tf.io.decode_jpeg(tf.io.read_file(path), 3)
        return (image, tf.io.decode_png(tf.io.read_file(path + ".png"), 1)) if mask else image

    return rows(["a.jpg", "b.jpg"]).map(read)


def generated(*specs):
    """Return a data set whose graph contains none of its values."""
    return tf.data.Dataset.from_generator(lambda: iter(()), output_signature=specs)


def with_seeds(data):
    return tf.data.Dataset.zip(data, tf.data.Dataset.random().batch(2, drop_remainder=True))


def network(*first):
    return keras.Sequential([keras.Input((ROWS, COLUMNS, 3)), *first, layers.Conv2D(4, 3), layers.Dropout(0.1)])


def detection(boxes, *steps):
    data = rows(FLOATS, boxes, np.ones((3, 2), "float32"))
    data = data.map(
        lambda image, boxes, labels: {"images": image, "bounding_boxes": {"boxes": boxes, "labels": labels}}
    )
    data = data.batch(3)
    for step in steps:
        data = data.map(step)
    return data


def coin(chance=0.5):
    return tf.random.uniform([]) < chance


def mirror(boxes):
    return tf.stack([boxes[..., 0], 1 - boxes[..., 3], boxes[..., 2], 1 - boxes[..., 1]], -1)


def flip_both(image, boxes):
    return tf.cond(coin(), lambda: (image[..., ::-1, :], mirror(boxes)), lambda: (image, boxes))


def shifted(image, boxes, sign):
    by = tf.random.uniform([], -25, 25, tf.int32)
    canvas = image_ops.pad_to_bounding_box(image, 0, 25 + by, ROWS, COLUMNS + 50)
    return canvas[:, 25:-25], boxes + sign * tf.cast(by, tf.float32) * [1.0, 0, 1, 0]


@case()
def flip_in_relative_units():
    return rows(PHOTOS, BOXES).map(flip_both)


@case("boxes-adrift", "boxes-not-flipped")
def flip_of_the_image_alone():
    return rows(PHOTOS, BOXES).map(lambda image, boxes: (image_ops.random_flip_up_down(image), boxes))


@case("boxes-adrift", "boxes-not-flipped")
def boxes_on_a_coin_of_their_own():
    def augment(image, boxes):
        return image_ops.random_flip_left_right(image), tf.cond(coin(), lambda: mirror(boxes), lambda: boxes)

    return rows(PHOTOS, BOXES).map(augment)


@case("boxes-adrift")
def corners_mirrored_but_not_swapped():
    def augment(image, boxes):
        return tf.cond(coin(), lambda: (image[:, ::-1], tf.abs([0.0, 1, 0, 1] - boxes)), lambda: (image, boxes))

    return rows(PHOTOS, BOXES).map(augment)


@case()
def shift_in_pixels():
    return rows(PHOTOS, XYXY).map(lambda image, boxes: shifted(image, boxes, 1))


@case("boxes-adrift")
def shift_the_wrong_way():
    return rows(PHOTOS, XYXY).map(lambda image, boxes: shifted(image, boxes, -1))


@case("boxes-adrift")
def resize_that_forgets_pixel_boxes():
    def augment(image, boxes):
        return image_ops.random_brightness(image_ops.resize(image, [224, 224]), 10), boxes

    return rows(PHOTOS, XYXY).map(augment)


@case("boxes-adrift")
def rare_turn_that_forgets_the_boxes():
    def augment(image, boxes):
        image, boxes = flip_both(image, boxes)
        return tf.cond(coin(0.02), lambda: image_ops.rot90(image, 2), lambda: image), boxes

    return rows(PHOTOS, BOXES).map(augment)


@case()
def jitter_then_centres_in_pixels():
    def augment(image, boxes):
        image, boxes = flip_both(image, boxes)
        side = tf.random.uniform([], 100, 160, tf.int32)
        image = image_ops.pad_to_bounding_box(image_ops.resize(image, [side, side]), 0, 0, 160, 160)
        corners = tf.gather(boxes, [1, 0, 3, 2], axis=1) * tf.cast(side, tf.float32)
        return image, tf.concat([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]], 1)

    return generated(tf.TensorSpec([None, None, 3]), tf.TensorSpec([None, 4])).map(augment)


@case()
def boxes_encoded_against_anchors():
    anchors = np.random.default_rng(0).random((50, 4), "float32") + np.float32([0, 0, 1, 1])

    def encode(image, boxes):
        nearest = tf.argmin(tf.reduce_sum(tf.abs(anchors[:, None] - boxes[None]), 2), 1)
        return image, (tf.gather(boxes, nearest) - anchors) * 10

    return rows(PHOTOS, BOXES).map(flip_both).map(encode)


@case()
def padded_batches():
    data = generated(tf.TensorSpec([ROWS, COLUMNS, 3]), tf.TensorSpec([None, 4]))
    return data.padded_batch(4, ([ROWS, COLUMNS, 3], [20, 4]), drop_remainder=True).map(flip_both)


@case()
def padding_after_the_flip():
    def pad(image, boxes):
        return image, tf.pad(boxes, [[0, 10 - tf.shape(boxes)[0]], [0, 0]], constant_values=-1)

    return rows(PHOTOS, BOXES).map(flip_both).map(pad)


def ragged_rows(rank):
    return rows(PHOTOS, tf.ragged.constant([BOXES[0].tolist(), BOXES[1, :1].tolist(), []], ragged_rank=rank))


@case()
def ragged_in_both_axes():
    return ragged_rows(2).map(lambda image, boxes: flip_both(image, boxes.to_tensor(shape=[None, 4])))


@case("boxes-adrift")
def ragged_boxes_left_by_a_crop():
    return ragged_rows(1).map(lambda image, boxes: (image_ops.random_crop(image, [60, 90, 3]), boxes))


@case()
def one_box_an_image():
    return rows(PHOTOS, BOXES[:, 0]).map(flip_both)


@case()
def four_classes_are_no_box():
    return rows(PHOTOS, np.eye(3, 4, dtype="float32")).batch(2).map(lambda x, y: (layers_flip(x), y))


layers_flip = layers.RandomFlip()


@case()
def class_in_a_fifth_column():
    def augment(image, rows):
        image, boxes = flip_both(image, rows[:, :4])
        return image, tf.concat([boxes, rows[:, 4:]], 1)

    return rows(PHOTOS, np.pad(BOXES, [(0, 0), (0, 0), (0, 1)], constant_values=3)).map(augment)


@case()
def keras_flip_and_zoom():
    options = {"bounding_box_format": "xyxy"}
    return detection(XYXY, layers.RandomFlip(**options), layers.RandomZoom(0.2, **options))


@case()
def keras_two_rotations():
    return detection(XYXY, *(layers.RandomRotation(0.08, bounding_box_format="xyxy") for _ in range(2)))


@case()
def cutout_over_the_boxes():
    def cut(image, boxes):
        y, x = (tf.range(side) - tf.random.uniform([], 0, side, tf.int32) for side in (ROWS, COLUMNS))
        return tf.where(((abs(y) < 25)[:, None] & (abs(x) < 30))[..., None], 0.0, image), boxes

    return rows(FLOATS, BOXES).map(flip_both).map(cut)


def graph_without_shapes(move):
    with building() as graph:
        image, boxes = v1.placeholder(tf.float32, [None, None, 3]), v1.placeholder(tf.float32)
        image, boxes = tf.cond(coin(), lambda: (image[:, ::-1], move(boxes)), lambda: (image, boxes))
        tf.identity(image), tf.clip_by_value(boxes, 0, 1)
    return graph.as_graph_def()


@case()
def no_recorded_shapes():
    return graph_without_shapes(mirror)


def albumented(transform, takes_boxes):
    import albumentations

    compose = albumentations.Compose(transform(albumentations), albumentations.BboxParams("pascal_voc", ["labels"]))

    def call(image, boxes):
        done = compose(image=image, bboxes=boxes, labels=np.ones(len(boxes)))
        return done["image"], np.float32(done["bboxes"]).reshape(-1, 4) if takes_boxes else boxes

    return rows(PHOTOS, XYXY).map(lambda *pair: tuple(tf.numpy_function(call, pair, [tf.uint8, tf.float32])))


@case()
def albumentations_with_boxes():
    return albumented(lambda a: [a.HorizontalFlip(), a.Affine(rotate=(-20, 20)), a.RandomBrightnessContrast()], True)


@case("boxes-adrift")
def albumentations_whose_boxes_are_thrown_away():
    return albumented(lambda a: [a.HorizontalFlip()], False)


@case()
def albumentations_with_strong_noise():
    return albumented(lambda a: [a.HorizontalFlip(), a.GaussNoise()], True)


@case()
def albumentations_that_equalises():
    return albumented(lambda a: [a.HorizontalFlip(), a.Equalize()], True)


@case()
def python_resize_cached_before_a_flip():
    def shrink(image):
        return tf.ensure_shape(tf.numpy_function(lambda x: x[::2, ::2], [image], tf.uint8), [None, None, 3])

    return rows(PHOTOS).map(shrink).cache().map(image_ops.random_flip_left_right)


@case("cached-augmentation")
def python_flip_cached():
    def flip(image):
        return tf.py_function(lambda x: x[::-1] if random.random() < 0.5 else x, [image], tf.uint8)

    return rows(PHOTOS).map(flip).cache()


@case("cached-augmentation")
def keras_layers_cached_after_batching():
    return (
        files()
        .map(lambda x: image_ops.resize(x, [64, 64]))
        .batch(2)
        .map(layers.RandomRotation(0.1))
        .cache()
        .prefetch(1)
    )


@case()
def stacked_mask():
    def augment(image, mask):
        both = image_ops.random_crop(tf.concat([image, tf.cast(mask, tf.float32)], -1), [70, 110, 4])
        return both[..., :3], both[..., 3:]

    return rows(FLOATS, MASKS).map(augment)


@case("mask-adrift")
def mask_left_as_it_is():
    return files(mask=True).map(lambda image, mask: (image_ops.random_flip_left_right(image), mask))


@case("mask-adrift")
def mask_cropped_on_its_own():
    crop = image_ops.random_crop
    return rows(PHOTOS, MASKS[..., 0]).map(lambda image, mask: (crop(image, [60, 90, 3]), crop(mask, [60, 90])))


def zipped(image_seed, mask_seed):
    images = rows(FLOATS).batch(2).map(layers.RandomFlip("horizontal", seed=image_seed))
    return tf.data.Dataset.zip(
        images, rows(np.float32(MASKS)).batch(2).map(layers.RandomFlip("horizontal", seed=mask_seed))
    )


@case()
def mask_in_a_data_set_of_its_own():
    return zipped(3, 3)


@case("mask-adrift")
def mask_in_a_data_set_with_another_seed():
    return zipped(3, 4)


def resized_pair(method):
    def augment(image, mask):
        image, mask = image_ops.resize(image, [64, 64]), image_ops.resize(mask, [64, 64], method)
        return tf.cond(coin(), lambda: (image[::-1], mask[::-1]), lambda: (image, mask))

    return files(mask=True).map(augment)


@case()
def mask_resized_to_the_nearest():
    return resized_pair("nearest")


@case("mask-interpolated")
def mask_resized_by_default():
    return resized_pair("bilinear")


@case()
def depths_may_be_interpolated():
    one, other = (layers.RandomZoom(0.2, seed=5) for _ in range(2))
    return rows(FLOATS, FLOATS[..., :1] / 7).batch(2).map(lambda image, depth: (one(image), other(depth)))


@case("target-adrift")
def input_and_target_flipped_separately():
    flip = image_ops.random_flip_left_right
    return rows(PHOTOS, PHOTOS).map(lambda first, second: (flip(first), flip(second)))


@case()
def siamese_pair_flipped_separately():
    flip = image_ops.random_flip_left_right
    return rows(PHOTOS, PHOTOS, [0, 1, 1]).map(lambda first, second, label: ((flip(first), flip(second)), label))


@case()
def seeds_that_are_split():
    def augment(image, seed):
        first, second = tf.unstack(tf.random.split(seed))
        return image_ops.stateless_random_hue(image_ops.stateless_random_flip_up_down(image, first), 0.1, second)

    return with_seeds(files()).map(augment)


@case("constant-seed")
def constant_seed_that_is_split():
    return files().map(lambda x: image_ops.stateless_random_crop(x, [32, 32, 3], tf.random.split([4, 2])[0]))


@case("shared-draw")
def both_flips_on_one_seed():
    return files().map(lambda x: image_ops.random_flip_up_down(image_ops.random_flip_left_right(x, seed=7), seed=7))


@case("shared-draw")
def two_layers_with_one_seed():
    return network(layers.RandomBrightness(0.1, seed=42), layers.RandomContrast(0.2, seed=42))


@case()
def one_coin_for_two_steps():
    return files().map(lambda x: tf.cond(coin(), lambda: image_ops.adjust_gamma(x[::-1], 0.8), lambda: x))


@case("no-augmentation")
def numpy_angle_drawn_at_tracing():
    return files().map(lambda image: image_ops.rot90(image, np.random.default_rng(1).integers(1, 3)))


@case("no-augmentation")
def no_map_at_all():
    return rows(FLOATS, [0, 1, 2]).shuffle(3).batch(2)


@case("scaled-twice")
def converted_then_divided():
    return files().map(lambda x: image_ops.random_flip_left_right(image_ops.convert_image_dtype(x, tf.float32)) / 255)


@case("scaled-twice")
def unit_data_into_a_model_that_scales():
    return rows(FLOATS / 255, [0, 1, 2]).batch(2), network(layers.RandomFlip(), layers.Rescaling(1 / 127.5, -1))


@case()
def scaled_then_normalised_in_the_model():
    data = files().map(lambda x: image_ops.resize(image_ops.random_flip_left_right(x), [ROWS, COLUMNS]) / 255).batch(2)
    return data, network(layers.Normalization(mean=[0.48, 0.45, 0.4], variance=[0.05] * 3))


@case("live-in-serving")
def layer_that_ignores_training():
    return network(layers.RandomRotation(0.1), layers.Lambda(image_ops.random_flip_left_right))


@case()
def layers_that_obey_training():
    return network(layers.RandomFlip(), layers.RandomZoom(0.1), layers.RandomContrast(0.2), layers.Rescaling(1 / 255))


@case("no-effect")
def unit_brightness_on_bytes():
    return rows(FLOATS).map(lambda image: image_ops.random_brightness(image, 0.2))


@case("flat-image")
def unit_clip_on_bytes():
    return rows(FLOATS).map(lambda image: tf.clip_by_value(image_ops.random_contrast(image, 0.8, 1.2), 0, 1))


@case()
def keras_mixup():
    return files().map(lambda x: image_ops.resize(x, [64, 64])).batch(4).map(layers.MixUp())


@case()
def eight_bands():
    return generated(tf.TensorSpec([32, 32, 8]), tf.TensorSpec([])).map(
        lambda x, y: (image_ops.random_crop(x, [24, 24, 8]), y)
    )
