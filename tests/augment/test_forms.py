"""Tests of each way to write a random choice in TensorFlow, compared with the same operation in NumPy."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import building, graph_around, v1


def random_choice(chance=0.25):
    return tf.random.uniform([]) < chance


def flip(image):
    return tf.reverse(image, [1])


def blend(image):
    weight = tf.cast(random_choice(), tf.float32)
    return weight * flip(image) + (1 - weight) * image


def maybe_flip(image):
    return tf.cond(random_choice(), lambda: flip(image), lambda: image)


def in_a_loop(image):
    return tf.while_loop(lambda n, _: n < 1, lambda n, x: (n + 1, maybe_flip(x)), (0, image))[1]


FLIPS = {
    "cond": maybe_flip,
    "case": lambda x: tf.switch_case(tf.cast(random_choice(), tf.int32), [lambda: x, lambda: flip(x)]),
    "select": lambda x: tf.where(random_choice(), flip(x), x),
    "masked reverse": lambda x: tf.raw_ops.Reverse(tensor=x, dims=tf.stack([1.0, tf.random.uniform([]), 1.0]) < 0.25),
    "blend": blend,
    "call": lambda x: tf.function(tf.function(maybe_flip))(x),
    "while": in_a_loop,
    "map_fn": lambda x: tf.map_fn(maybe_flip, x[None])[0],
    "element of a vector": lambda x: tf.cond(tf.random.uniform([3])[2] < 0.25, lambda: flip(x), lambda: x),
    "categorical": lambda x: tf.cond(
        tf.equal(tf.random.categorical(tf.math.log([[0.25, 0.75]]), 1)[0, 0], 0), lambda: flip(x), lambda: x
    ),
}


@pytest.mark.parametrize("old_control_flow", [False, True])
@pytest.mark.parametrize("form", FLIPS)
def test_a_flip_in_any_form(photo, form, old_control_flow):
    pipeline = tx.load_pipeline(graph_around(FLIPS[form], old_control_flow=old_control_flow))
    assert pipeline.decisions.iloc[:, :4].to_numpy().tolist() == [
        ["Flip left-right", "chance", ["yes", "no"], pytest.approx([0.25, 0.75])]
    ]
    for option, expected in (("yes", photo[:, ::-1]), ("no", photo)):
        trace = pipeline.run(photo, force={"Flip left-right": option})
        np.testing.assert_array_equal(trace.image, expected)
        assert trace.choices == {"Flip left-right": option}
        assert [step.title for step in trace.steps] == ["Input", "Flip left-right"][: 1 + (option == "yes")]


@pytest.mark.parametrize("old_control_flow", [False, True])
def test_nested_conds_on_one_random_value_are_one_decision(photo, old_control_flow):
    def augment(image):
        return tf.image.rot90(image, tf.random.uniform([], 0, 4, tf.int32))

    pipeline = tx.load_pipeline(graph_around(augment, old_control_flow=old_control_flow))
    assert pipeline.decisions["probabilities"].tolist() == [[0.25] * 4]
    assert pipeline.decisions["options"][0][1] == "Rotate 90° anticlockwise"
    for turns, choices in enumerate(pipeline.paths["choices"]):
        np.testing.assert_array_equal(pipeline.run(photo, force=choices).image, np.rot90(photo, turns))


def test_a_loop_on_one_image_shows_each_pass_and_replays(photo):
    def augment(image):
        return tf.while_loop(lambda n, _: n < 3, lambda n, x: (n + 1, tf.image.random_brightness(x, 9)), (0, image))[1]

    pipeline = tx.load_pipeline(graph_around(augment))
    trace = pipeline.run(photo)
    np.testing.assert_allclose(trace.image, photo + sum(step.params["delta"] for step in trace.steps[1:]), atol=1e-3)
    assert len({step.params["delta"] for step in trace.steps[1:]}) == 3
    np.testing.assert_array_equal(pipeline.run(photo, draws=trace.draws).image, trace.image)


def test_parameters_have_their_range_and_can_be_pinned(photo):
    def augment(image):
        return tf.image.random_contrast(tf.image.random_crop(image, [50, 60, 3]), 0.5, 1.5)

    pipeline = tx.load_pipeline(graph_around(augment))
    dials = [dial for step in pipeline.run(photo).steps for dial in step.dials]
    assert [(dial.name, dial.low, dial.high) for dial in dials] == [
        ("top", 0, 30),
        ("left", 0, 60),
        ("factor", 0.5, 1.5),
    ]
    trace = pipeline.run(photo, draws=dials[0].pinned(7) | dials[2].pinned(1.25))
    crop = photo[7:57, int(dials[1].value) :][:, :60].astype(np.float32)
    np.testing.assert_allclose(trace.image, tf.image.adjust_contrast(crop, 1.25), atol=1e-3)


def noisy_model(image):
    weights = v1.get_variable("w", [3, 3, 3, 8], initializer=v1.truncated_normal_initializer())
    return tf.nn.dropout(tf.nn.conv2d(image[None], weights, 1, "SAME"), 0.5)


@pytest.mark.parametrize(
    "build",
    [
        noisy_model,
        lambda image: tf.nn.dropout(image, 0.2),
        tf.random.shuffle,
        lambda image: tf.gather(image, tf.random.shuffle(tf.range(4))),
        lambda image: tf.cond(tf.shape(image)[0] > 9, lambda: tf.image.resize(image, [9, 9]), lambda: image),
    ],
    ids=["initialiser", "dropout", "shuffle", "sampling", "no chance"],
)
def test_other_uses_of_randomness_are_not_augmentation(build):
    assert tx.find_pipelines(graph_around(build)) == []


def test_copies_are_listed_once():
    with building() as graph:
        towers = [tf.image.random_flip_left_right(v1.placeholder(tf.float32, [8, 8, 3])) for _ in range(4)]
        tf.stack(towers)
    [pipeline] = tx.find_pipelines(graph)
    assert len(pipeline.paths) == 2


def test_pipelines_that_differ_only_in_a_size_are_not_copies():
    with building() as graph:
        for size in ([16, 16], [24, 24]):
            tf.image.resize(tf.image.random_flip_left_right(v1.placeholder(tf.float32, [8, 8, 3])), size)
    assert len(tx.find_pipelines(graph)) == 2


def test_twenty_flips_are_counted_not_listed(photo):
    def augment(image):
        for _ in range(20):
            image = maybe_flip(image)
        return image

    pipeline = tx.load_pipeline(graph_around(augment))
    assert pipeline.path_count == 2**20
    assert len(pipeline.run(photo).choices) == 20
    with pytest.raises(tx.TfExploreError, match="1,048,576 paths"):
        _ = pipeline.paths


@pytest.mark.parametrize("shape", [(4, 32, 32, 3), (3, 32, 32), (None, 3, 32, 32), (32, 32, 1)])
def test_the_sample_is_fitted_to_the_input(photo, shape):
    width_axis = len(shape) - 1 - (shape[-1] <= 3)
    pipeline = tx.load_pipeline(
        graph_around(lambda x: tf.where(random_choice(), tf.reverse(x, [width_axis]), x), shape)
    )
    trace = pipeline.run(photo, force={"Flip left-right": "yes"})
    assert trace.image.shape == shape[-3:]
    assert "resized to fit" in trace.notes[0]
    np.testing.assert_array_equal(trace.steps[-1].picture, trace.steps[0].picture[:, ::-1])


@pytest.mark.parametrize("stateless", [False, True])
def test_a_mask_flipped_by_its_own_op_with_the_same_seed_stays_aligned(photo, stateless):
    @tf.function
    def augment(image, mask, seed):
        if stateless:
            return [tf.image.stateless_random_flip_left_right(each, seed) for each in (image, mask)]
        return [tf.image.random_flip_left_right(each, seed=1) for each in (image, mask)]

    pipeline = tx.load_pipeline(augment)
    for choices in pipeline.paths["choices"]:
        trace = pipeline.run(photo, masks=photo[..., 0] > 150, force=choices)
        np.testing.assert_array_equal(trace.masks[0], trace.image[..., 0] > 150)


def test_chained_maps_are_one_pipeline_with_its_stages(photo):
    dataset = (
        tf.data.Dataset.from_tensor_slices(["a.jpg", "b.jpg"])
        .shuffle(2)
        .map(lambda path: tf.io.decode_jpeg(tf.io.read_file(path), 3))
        .map(tf.image.random_flip_left_right)
        .batch(8)
        .map(tf.image.random_flip_up_down)
        .prefetch(tf.data.AUTOTUNE)
    )
    [pipeline] = tx.find_pipelines(dataset)
    assert pipeline.stages["stage"].tolist() == ["files", "shuffle", "map", "map", "batch", "map", "prefetch"]
    assert pipeline.stages["settings"][4]["batch_size"] == 8
    trace = pipeline.run(photo, force={"Flip left-right": "yes", "Flip up-down": "yes"})
    np.testing.assert_array_equal(trace.image, photo[::-1, ::-1])


def test_keras_layers_are_one_pipeline_and_agree_with_keras(photo):
    layers = [
        keras.layers.RandomFlip("horizontal"),
        keras.layers.RandomRotation(0.1),
        keras.layers.RandomBrightness(0.2),
    ]
    model = keras.Sequential([keras.Input((80, 120, 3)), *layers, keras.layers.Conv2D(8, 3), keras.layers.Dropout(0.5)])
    [pipeline] = tx.find_pipelines(model)
    trace = pipeline.run(photo, seed=1, force={"Flip left-right": "yes"})
    steps = {step.title: step for step in trace.steps}
    angle, delta = steps["Rotate"].params["angle (°)"], steps["Brightness"].params["delta"]
    assert (steps["Rotate"].dials[0].low, steps["Rotate"].dials[0].high) == pytest.approx((-36, 36), abs=1e-3)
    fixed = [keras.layers.RandomRotation((angle / 360,) * 2), keras.layers.RandomBrightness((delta / 255,) * 2)]
    expected = keras.Sequential(fixed)(photo[None, :, ::-1].astype(np.float32), training=True)[0]
    np.testing.assert_allclose(trace.image, expected, atol=0.05)


def test_a_keras_layer_in_a_dataset(photo):
    layer = keras.layers.RandomFlip("vertical")
    dataset = tf.data.Dataset.from_tensors(tf.zeros([80, 120, 3])).map(lambda image: layer(image, training=True))
    for source in (layer, dataset):
        np.testing.assert_array_equal(
            tx.load_pipeline(source).run(photo, force={"Flip up-down": True}).image, photo[::-1]
        )


def test_python_code_stops_only_its_own_path(photo):
    def augment(image):
        image = tf.image.random_brightness(image, 9)
        return tf.cond(random_choice(), lambda: v1.py_func(np.sqrt, [image], tf.float32, name="mine"), lambda: image)

    pipeline = tx.load_pipeline(graph_around(augment, old_control_flow=True))
    assert pipeline.run(photo, force={"Python callback": "no"}).image.shape == photo.shape
    with pytest.raises(tx.TfExploreError, match=r"cond/mine.*Python code") as stopped:
        pipeline.run(photo, force={"Python callback": "yes"})
    assert [step.title for step in stopped.value.trace.steps] == ["Input", "Brightness"]


@pytest.mark.parametrize("damage", ["no value", "no inputs"])
def test_a_damaged_node_stops_the_run_with_an_error(photo, damage):
    graph_def = graph_around(FLIPS["select"])
    nodes = {node.op: node for node in graph_def.node}
    axis = next(node for node in graph_def.node if node.name == nodes["ReverseV2"].input[1])
    axis.attr.pop("value") if damage == "no value" else nodes["ReverseV2"].input.pop()
    with pytest.raises(tx.TfExploreError, match="stops at node"):
        tx.load_pipeline(graph_def).run(photo)


def test_jpeg_quality_is_one_step(photo):
    pipeline = tx.load_pipeline(graph_around(lambda x: tf.image.random_jpeg_quality(x, 20, 60), dtype=tf.uint8))
    trace = pipeline.run(photo)
    [quality] = [step.params["quality"] for step in trace.steps if step.title == "JPEG quality"]
    np.testing.assert_array_equal(trace.image, tf.image.adjust_jpeg_quality(photo, quality))


def test_a_crop_made_while_decoding(photo):
    def load(jpeg):
        corner, size, _ = tf.image.sample_distorted_bounding_box(tf.image.extract_jpeg_shape(jpeg), [[[0.0, 0, 1, 1]]])
        return tf.image.decode_and_crop_jpeg(jpeg, tf.concat([corner[:2], size[:2]], 0), channels=3)

    trace = tx.load_pipeline(graph_around(load, (), tf.string)).run(photo)
    top, left, height, width = (trace.steps[-1].params[name] for name in ("top", "left", "height", "width"))
    assert np.abs(trace.image - photo[top : top + height, left : left + width].astype(int)).mean() < 2  # JPEG is lossy
