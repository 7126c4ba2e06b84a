import pytest

import tfexplore as tx
from tfexplore.augment.loading import NoPipelineError

LOADERS = [tx.load_graph, tx.load_pipeline, tx.load_profile, tx.view]


@pytest.mark.parametrize("load", LOADERS)
def test_missing_and_empty_files(load, tmp_path):
    with pytest.raises(tx.TfExploreError, match=r"absent\.pb"):
        load(tmp_path / "absent.pb")
    (tmp_path / "empty.pb").touch()
    with pytest.raises(tx.TfExploreError, match=r"empty\.pb.*empty"):
        load(tmp_path / "empty.pb")


@pytest.mark.parametrize(
    ("load", "example", "message"),
    [
        (tx.load_graph, "detector_log", "detector.log.*load_profile"),
        (tx.load_graph, "cat", "cat.jpg.*image"),
        (tx.load_profile, "detector_input", "load_graph"),
        (tx.load_profile, "detector", "load_graph"),
    ],
)
def test_the_wrong_kind_of_file_is_named(load, example, message):
    with pytest.raises(tx.TfExploreError, match=message):
        load(tx.examples[example])


@pytest.mark.parametrize("example", ["detector", "regression"])
def test_a_graph_without_augmentation_has_no_pipeline(example):
    with pytest.raises(NoPipelineError):
        tx.load_pipeline(tx.examples[example])


@pytest.mark.parametrize("example", ["detector", "detector_input"])
def test_a_truncated_graph(example):
    with pytest.raises(tx.TfExploreError, match="truncated"):
        tx.load_graph(tx.examples[example].read_bytes()[:100_001])


def test_a_log_that_ends_before_its_timings(tmp_path):
    (log := tmp_path / "short.log").write_bytes(tx.examples.detector_log.read_bytes()[:150])
    with pytest.raises(tx.TfExploreError, match=r"short\.log.*timing"):
        tx.load_profile(log)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.decode(errors="replace").encode(),
        lambda data: data.decode("latin-1").encode(),
        lambda data: data.replace(b"\n", b"\r\n"),
    ],
)
def test_a_binary_graph_saved_as_text(damage):
    with pytest.raises(tx.TfExploreError, match=r"text.*binary"):
        tx.load_graph(damage(tx.examples.regression.read_bytes()))


def test_the_damaged_corpus_graph(corpus):
    with pytest.raises(tx.TfExploreError, match=r"regression_damaged\.txt.*binary"):
        tx.load_graph(corpus / "core/regression_damaged.txt")
