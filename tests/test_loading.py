"""tx.view detects what each path is."""

import shutil

import pytest

import tfexplore as tx
from tfexplore.loading import LoadedSources


@pytest.fixture
def logs(tmp_path):
    for name in ("a.log", "b.log", "c.log"):
        shutil.copy(tx.examples.detector_log, tmp_path / name)
    shutil.copy(tx.examples.cat, tmp_path / "plot.jpg")
    return tmp_path


def test_a_folder_of_logs_is_many_runs(logs):
    assert len(tx.view(logs).profiles) == 3


def test_a_glob_is_expanded(logs):
    assert [profile.name for profile in LoadedSources([str(logs / "[ab].log")]).profiles] == ["a.log", "b.log"]


@pytest.mark.parametrize("images", [tx.examples.boxes, tx.examples.boxes.parent, tx.examples.boxes.with_name("*.jpg")])
def test_a_graph_with_a_data_set_opens_the_stepper_on_it(images):
    assert len(tx.view(tx.examples.detector_input, images).samples) == 4


def test_a_graph_with_tfrecords_opens_the_stepper_on_them(corpus):
    file = next((corpus / "graphs/records").iterdir())
    assert len(tx.view(tx.examples.detector_input, file).samples) == len(tx.load_samples(file))


def test_a_folder_without_known_files_is_an_error(tmp_path):
    (tmp_path / "notes.txt").write_text("Buy milk.")
    with pytest.raises(tx.TfExploreError, match=tmp_path.name):
        tx.view(tmp_path)
