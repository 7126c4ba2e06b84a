"""Tests of edited settings. The reference is the edited graph, run by TensorFlow with its own randomness."""

import re
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from pytest import approx  # noqa: PT013

import tfexplore as tx
from tests.augment.checks.pipelines import files, layers, network
from tests.truth import graph_around, graph_def_of, session_for

ONES = np.ones((8, 8, 3), "float32")


def ids(pipeline, name, step=""):
    table = pipeline.settings
    return table[table["name"].str.contains(name) & table["step"].str.contains(step)].set_index("id")["value"]


def with_one(pipeline, name, value, step=""):
    return pipeline.with_settings({ids(pipeline, name, step).index[0]: value})


def results(edited, tmp_path, runs=1500):
    saved = tx.load_graph(edited.graph.save(tmp_path / "edited.pbtxt"))
    with session_for(graph_def_of(saved)) as session:
        return np.array([session.run("result:0", {"image:0": ONES})[0, 0, 0] for _ in range(runs)])


def sometimes(test):
    return lambda image: tf.cond(test(), lambda: image * 2, lambda: image)


@pytest.mark.parametrize("old_control_flow", [False, True])
@pytest.mark.parametrize(
    "test",
    [
        lambda: tf.random.uniform([]) < 0.25,
        lambda: tf.random.uniform([]) > 0.75,
        lambda: tf.greater(25.0, tf.random.uniform([], 0, 100)),
        lambda: tf.logical_not(tf.random.uniform([], -1, 1) >= -0.5),
    ],
)
def test_a_probability_can_be_changed_however_it_is_written(test, old_control_flow, tmp_path):
    pipeline = tx.load_pipeline(graph_around(sometimes(test), old_control_flow=old_control_flow))
    assert ids(pipeline, "probability").tolist() == [0.25]
    edited = with_one(pipeline, "probability", 0.9)
    assert edited.decisions["probabilities"][0] == approx([0.9, 0.1], abs=1e-4)
    assert (results(edited, tmp_path) == 2).mean() == approx(0.9, abs=0.04)
    assert ids(pipeline, "probability").tolist() == [0.25]


def test_a_probability_that_is_stored_as_its_complement_reports_both_numbers():
    pipeline = tx.load_pipeline(graph_around(sometimes(lambda: tf.random.uniform([]) > 0.75)))
    [in_code] = with_one(pipeline, "probability", 0.9).changes["in_code"]
    assert re.search("0.75.*0.1.*0.25.*0.9", in_code)


def test_both_ends_of_a_range_can_be_changed(tmp_path):
    pipeline = tx.load_pipeline(graph_around(lambda image: tf.image.random_brightness(image, 0.5)))
    assert pipeline.settings[["name", "value"]].to_numpy().tolist() == [["lowest delta", -0.5], ["highest delta", 0.5]]
    edited = with_one(with_one(pipeline, "lowest", -0.1), "highest", 0.2)
    values = results(edited, tmp_path)
    assert (values.min(), values.max()) == approx((0.9, 1.2), abs=0.01)
    assert edited.changes[["before", "after"]].to_numpy().tolist() == [[-0.5, -0.1], [0.5, 0.2]]
    lowest, highest = edited.changes["in_code"]
    assert re.search("minval.*-0.5.*-0.1", lowest)
    assert re.search("maxval.*0.5.*0.2", highest)


def test_a_shared_constant_changes_for_one_step_only(tmp_path):
    def augment(image):
        half = tf.constant(0.5)
        for factor in (2, 3):
            image = tf.cond(
                tf.random.uniform([]) < half, partial(tf.multiply, image, factor), partial(tf.identity, image)
            )
        return image

    values = results(with_one(tx.load_pipeline(graph_around(augment)), "probability", 1), tmp_path)
    assert set(values) == {2, 6}
    assert (values == 6).mean() == approx(0.5, abs=0.06)


def test_a_function_that_is_called_twice_changes_at_one_call(tmp_path):
    inner = tf.function(sometimes(lambda: tf.random.uniform([]) < 0.5))
    outer = tf.function(lambda image: inner(image))
    edited = with_one(tx.load_pipeline(graph_around(lambda image: outer(outer(image)))), "probability", 0)
    assert sorted(chances[0] for chances in edited.decisions["probabilities"]) == [0, 0.5]
    assert set(results(edited, tmp_path, 100)) == {1, 2}


def test_a_setting_inside_a_tf1_loop_can_be_changed(tmp_path):
    def augment(image):
        most = tf.constant(0.5)
        return tf.map_fn(lambda one: one + tf.random.uniform([], -most, most), image[None])[0]

    edited = with_one(tx.load_pipeline(graph_around(augment, (8, 8, 3), old_control_flow=True)), "highest", 0)
    values = results(edited, tmp_path, 300)
    assert (values.min(), values.max()) == approx((0.5, 1), abs=0.03)


def test_a_live_data_set_is_not_modified():
    layers = keras.Sequential([keras.layers.RandomBrightness(0.2), keras.layers.RandomRotation(0.1)])
    dataset = tf.data.Dataset.from_tensors(100 * ONES).repeat().map(lambda image: layers(image, training=True))
    pipeline = tx.load_pipeline(dataset)
    edited = pipeline.with_settings(dict.fromkeys(ids(pipeline, "lowest|highest", "Brightness").index, 0))
    assert len(ids(pipeline, "angle")) == 2
    assert edited.run(100 * ONES, seed=1).image == approx(100)
    rebuilt = tf.raw_ops.DatasetFromGraph(graph_def=edited.graph.proto.SerializeToString())
    assert next(iter(tf.data.experimental.from_variant(rebuilt, dataset.element_spec))).numpy() == approx(100)
    assert np.ptp([image[0, 0, 0] for image in dataset.take(20)]) > 10


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("probability", 1.5, "probability of .*1.5.* 0 to 1"),
        ("probability", "high", "probability of .*'high'"),
        ("attempts", 2.5, "attempts of .*2.5"),
        ("attempts", 0, "attempts = 0 .*ttempts"),
        ("smallest area", 0, "smallest area = 0 "),
        ("lowest aspect", 3, "lowest aspect ratio .*highest aspect ratio"),
    ],
)
def test_a_bad_value_is_rejected_with_the_name_of_the_setting(detector_pipeline, name, value, message):
    with pytest.raises(tx.TfExploreError, match=message):
        with_one(detector_pipeline, name, value)


@pytest.fixture(scope="module")
def ssd_audit(ssd_pipeline):
    return ssd_pipeline.audit(tx.examples.boxes, runs=150)


@pytest.mark.parametrize(
    ("name", "change", "lost"),
    [
        ("coverage", partial(max, 0.5), 0.338),
        ("smallest area", partial(max, 0.5), 0.236),
        ("overlap", partial(min, 0.3), 0.218),
    ],
)
def test_gentler_crops_lose_fewer_boxes(ssd_pipeline, ssd_audit, name, change, lost):
    edited = ssd_pipeline.with_settings(ids(ssd_pipeline, name).map(change).to_dict())
    row = ssd_audit.compare(edited.audit(tx.examples.boxes, runs=150)).set_index("measure").loc["boxes_lost"]
    assert (row["before"], row["after"]) == approx((0.355, lost), abs=0.001)
    assert row["low"] < row["delta"] < row["high"]
    assert edited.settings["id"].equals(ssd_pipeline.settings["id"])


@pytest.mark.slow
def test_the_interval_covers_what_other_seeds_give(detector_pipeline):
    edited = detector_pipeline.with_settings(dict.fromkeys(ids(detector_pipeline, "smallest area").index, 0.6))
    rows = [
        detector_pipeline.audit(tx.examples.boxes, 25, seed).compare(edited.audit(tx.examples.boxes, 25, seed)).iloc[0]
        for seed in range(12)
    ]
    mean = np.mean([row["delta"] for row in rows])
    assert sum(row["low"] <= mean <= row["high"] for row in rows) >= 10
    assert np.mean([row["high"] - row["low"] for row in rows]) < 8 * np.std([row["delta"] for row in rows])


def test_audits_with_no_run_in_common_cannot_be_compared(detector_pipeline):
    first, second = (detector_pipeline.audit(tx.examples.boxes, 2, seed) for seed in (0, 1))
    with pytest.raises(tx.TfExploreError, match="no run in common"):
        first.compare(second)


def rotation(angle):
    def rotate(image):
        radians = angle()
        transform = [[tf.cos(radians), -tf.sin(radians), 0, tf.sin(radians), tf.cos(radians), 0, 0, 0]]
        return tf.raw_ops.ImageProjectiveTransformV3(
            images=image[None], transforms=transform, output_shape=[8, 8], fill_value=0, interpolation="NEAREST"
        )[0]

    return rotate


@pytest.mark.parametrize(
    ("step", "unit", "degrees_each"),
    [
        (lambda: rotation(lambda: tf.random.uniform([], -0.5, 0.5)), "radians", 180 / np.pi),
        (lambda: rotation(lambda: tf.random.uniform([], -20, 20) * np.pi / 180), "degrees", 1),
        (lambda: rotation(lambda: tf.random.uniform([], -0.1, 0.1) * 2 * np.pi), "turns of 360°", 360),
    ],
)
def test_an_angle_has_its_unit(step, unit, degrees_each, photo):
    pipeline = tx.load_pipeline(files().map(lambda image: step()(tf.cast(image, tf.float32))))
    [highest] = pipeline.settings[pipeline.settings["name"] == f"highest angle ({unit})"]["value"]
    assert pipeline.run(photo, seed=0).steps[-1].dials[0].high == approx(highest * degrees_each)


def test_the_angle_of_a_keras_layer_has_its_unit():
    pipeline = tx.load_pipeline(network(layers.RandomRotation(0.1)))
    [(name, value)] = pipeline.settings.query("value > 0")[["name", "value"]].to_numpy()
    assert (name, value) in [("highest angle (degrees)", approx(36)), ("highest angle (radians)", approx(0.2 * np.pi))]


def test_the_same_change_to_several_steps_is_one_row():
    pipeline = tx.load_pipeline(graph_around(lambda x: tf.image.random_hue(tf.image.random_hue(x, 0.1), 0.1)))
    [row] = pipeline.with_settings(dict.fromkeys(ids(pipeline, "highest").index, 0.2)).changes.itertuples()
    assert (row.before, row.after, "2 places" in row.in_code) == (0.1, 0.2, True)


def test_changes_to_an_ssd_pipeline_are_text_for_its_config(ssd_pipeline):
    values = dict.fromkeys(ids(ssd_pipeline, "smallest area").index, 0.3)
    values |= {ids(ssd_pipeline, "probability", step).index[0]: 0.6 for step in ("Flip", "anywhere")}
    areas, flip, skipping = ssd_pipeline.with_settings(values).changes["in_code"]
    assert areas == skipping
    config = re.sub(r"#.*", "", areas)
    assert config.split()[:4] == ["data_augmentation_options", "{", "ssd_random_crop", "{"]
    operations = [dict(re.findall(r"(\w+): (\S+)", each)) for each in config.split("operations")[1:]]
    shared = {"min_aspect_ratio": "0.5", "max_aspect_ratio": "2", "min_area": "0.3", "max_area": "1"}
    assert operations == [
        shared | {"min_object_covered": overlap, "overlap_thresh": overlap, "random_coef": skipped}
        for overlap, skipped in zip(["0", "0.1", "0.3", "0.5", "0.7", "0.9", "1"], ["0.4"] + ["0.15"] * 6, strict=True)
    ]
    assert " ".join(re.sub(r"#.*", "", flip).split()) == (
        "data_augmentation_options { random_horizontal_flip { probability: 0.6 } }"
    )
