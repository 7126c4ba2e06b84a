"""What `measure` reports for data sets that hide their work, or that it cannot repeat."""

import tempfile

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx


def test_the_stages_before_a_large_shuffle_buffer_are_timed(capfd):
    slow = tf.data.Dataset.range(500).map(lambda index: tf.numpy_function(lambda i: i, [index], tf.int64))
    profile = tx.measure(slow.shuffle(10_000).batch(2), runs=10)
    assert profile.stages.set_index("stage").filter(like="map", axis=0)["calls"].sum() > 0
    assert "sustained" in " ".join(profile.notes)
    assert profile.unit_name == "batch"
    assert "first_element_ms" in profile.summary()
    assert "rofiler" not in capfd.readouterr().err


def test_the_copying_of_a_parallel_batch_is_its_own_work():
    large = tf.data.Dataset.from_tensors(np.zeros((512, 512, 3), "float32")).repeat()
    stages = tx.measure(large.batch(16, num_parallel_calls=2), runs=8).stages.set_index("stage")["time_ms"]
    assert stages["batch"] > stages["repeat"]


def test_steps_are_listed_in_the_order_in_which_they_run():
    def load(path):
        return tf.image.random_flip_left_right(tf.io.decode_jpeg(tf.io.read_file(path), 3))

    scopes = tx.measure(tf.data.Dataset.from_tensors(str(tx.examples.cat)).repeat().map(load), runs=10).ops["scope"]
    assert [scope for scope in scopes.unique() if "/" in scope] == ["map/Decode", "map/Flip left-right"]


def test_a_generator_that_measuring_uses_up_is_not_called_empty():
    once = iter(range(5))
    dataset = tf.data.Dataset.from_generator(lambda: once, output_signature=tf.TensorSpec([], tf.int32))
    with pytest.raises(tx.TfExploreError, match="used it up: it gave 5 elements"):
        tx.measure(dataset)


def test_a_missing_temporary_folder_is_explained(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(tx.TfExploreError, match="temporary folder"):
        tx.measure(tf.data.Dataset.range(9), runs=1e1)
