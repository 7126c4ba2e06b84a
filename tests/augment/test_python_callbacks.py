import random

import cv2
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.augment.checks import pipelines


def with_callback(function, wrap=tf.numpy_function):
    return pipelines.rows(pipelines.PHOTOS).map(lambda image: wrap(function, [image], tf.uint8))


@pytest.mark.parametrize("wrap", [tf.numpy_function, tf.py_function])
def test_a_live_callback_is_a_step_that_follows_the_seed(wrap):
    pipeline = tx.load_pipeline(
        with_callback(lambda x: np.roll(x, random.randrange(99) + np.random.randint(9), 1), wrap)
    )
    states = random.getstate(), np.random.get_state()[1].tolist()
    first, again, other = (pipeline.run(pipelines.PHOTOS[0], seed=seed) for seed in (1, 1, 2))
    assert [step.title for step in first.steps] == ["Input", "Python callback"]
    np.testing.assert_array_equal(first.image, again.image)
    assert (first.image != other.image).any()
    assert states == (random.getstate(), np.random.get_state()[1].tolist())
    assert "cannot be replayed" in " ".join(pipeline.notes)


def test_a_callback_that_edits_in_place_does_not_change_the_previous_step():
    def blacken(image):
        image[:] = 0
        return image

    before, after = tx.load_pipeline(with_callback(blacken)).run(pipelines.PHOTOS[0]).steps
    assert (before.image == pipelines.PHOTOS[0]).all()
    assert not after.image.any()


@pytest.mark.parametrize("wrap", [tf.numpy_function, tf.py_function])
def test_text_numbers_and_several_results_pass_as_in_tensorflow(wrap):
    def shift(image, side, by):
        return np.roll(image, int(by), int(side == b"across")), "done", np.int32(by)

    def step(image):
        image, word, by = wrap(shift, [image, "across", 7], [tf.uint8, tf.string, tf.int32])
        return tf.roll(tf.ensure_shape(image, [None, None, 3]), by + tf.strings.length(word), 0)

    data = pipelines.rows(pipelines.PHOTOS).map(step)
    np.testing.assert_array_equal(tx.load_pipeline(data).run(pipelines.PHOTOS[0]).image, next(iter(data)))


@pytest.mark.parametrize(
    ("function", "reason"),
    [(lambda image: {}["size"], "KeyError: 'size'"), (lambda image: image / 2, "float64.*Tout.*uint8")],
)
def test_a_callback_that_fails_in_tensorflow_fails_here_and_logs_nothing(function, reason, capfd):
    data = with_callback(function)
    with pytest.raises(tf.errors.OpError):
        next(iter(data))
    pipeline = tx.load_pipeline(data)
    capfd.readouterr()
    with pytest.raises(tx.TfExploreError, match=reason):
        pipeline.run(pipelines.PHOTOS[0])
    assert capfd.readouterr().err == ""


def test_a_callback_from_a_file_never_runs(tmp_path):
    calls = []
    data = with_callback(lambda image: calls.append(1) or image)
    saved = tx.load_graph(data).save(tmp_path / "data.pb")
    with pytest.raises(tx.TfExploreError, match="Python code"):
        tx.load_pipeline(saved).run(pipelines.PHOTOS[0])
    assert not calls


def test_albumentations_moves_boxes_with_their_objects():
    image = np.full((pipelines.ROWS, pipelines.COLUMNS, 3), 40, np.uint8)
    image[27:54, 84:112] = 250
    pipeline = tx.load_pipeline(
        pipelines.albumented(lambda a: [a.HorizontalFlip(p=1), a.Affine(translate_px=(-9, 9))], True)
    )
    trace = pipeline.run(image, [[0.3, 0.6, 0.6, 0.8]])
    top, left, bottom, right = np.rint(trace.boxes[0] * (image.shape[:2] * 2)).astype(int)
    assert (trace.image[top:bottom, left:right] == 250).all()
    assert (trace.image == 250).sum() == (image == 250).sum()
    assert pipeline.audit(tx.Sample(image, [[0.3, 0.6, 0.6, 0.8]]), runs=5).runs["boxes_out"].tolist() == [1] * 5


def test_an_objects_reflection_keeps_the_box_that_albumentations_gives_it():
    image = np.full((pipelines.ROWS, pipelines.COLUMNS, 3), 40, np.uint8)
    image[27:54, 14:28] = 250
    shift = {"x": (42, 42), "y": (0, 0)}
    data = pipelines.albumented(lambda a: [a.Affine(translate_px=shift, border_mode=cv2.BORDER_REFLECT, p=1)], True)
    trace = tx.load_pipeline(data).run(image, [[0.3, 0.1, 0.6, 0.2]])
    assert (trace.image[27:54, 14:28] == 250).all()
    np.testing.assert_allclose(sorted(trace.boxes.tolist()), [[0.3, 0.1, 0.6, 0.2], [0.3, 0.4, 0.6, 0.5]], atol=0.01)
