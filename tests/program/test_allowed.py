import re

import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import graph_around
from tfexplore.program.allowed import refusal
from tfexplore.protos import op_definitions


def test_no_allowed_op_is_about_files_python_or_the_network():
    risky = re.compile("File|Save|Restore|Reader|Dataset|Summary|PyFunc|Debug|Abort|Print|Rpc|Send|Recv|Immutable|Load")
    assert [op for op in op_definitions() if risky.search(op) and not refusal(op)] == []


def test_a_pipeline_cannot_read_a_file(tmp_path, photo):
    (tmp_path / "secret").write_text("3")

    def augment(image):
        return tf.image.random_flip_left_right(image) * tf.strings.to_number(tf.io.read_file(str(tmp_path / "secret")))

    with pytest.raises(tx.TfExploreError, match="ReadFile"):
        tx.load_pipeline(graph_around(augment)).run(photo)


def test_a_pipeline_cannot_write_a_file(tmp_path, photo):
    def augment(image):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "text")]):
            return tf.image.random_flip_left_right(image)

    assert tx.load_pipeline(graph_around(augment)).run(photo).image.shape == photo.shape
    assert not (tmp_path / "written").exists()
