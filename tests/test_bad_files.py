import pytest

import tfexplore as tx

LOADERS = [tx.load_graph, tx.load_pipeline, tx.load_profile, tx.view]


@pytest.mark.parametrize("load", LOADERS)
def test_missing_and_empty_files(load, tmp_path):
    with pytest.raises(tx.TfExploreError, match=r"no file .*absent\.pb"):
        load(tmp_path / "absent.pb")
    (tmp_path / "empty.pb").touch()
    with pytest.raises(tx.TfExploreError, match=r"empty\.pb is empty"):
        load(tmp_path / "empty.pb")


@pytest.mark.parametrize(
    ("load", "example", "message"),
    [
        (tx.load_graph, "detector_log", "is a benchmark log.*load_profile"),
        (tx.load_graph, "cat", "is an image"),
        (tx.load_profile, "detector_input", "is a graph.*load_graph"),
        (tx.load_profile, "detector", "is a graph.*load_graph"),
        (tx.load_pipeline, "detector", "has no augmentation"),
        (tx.load_pipeline, "regression", "has no augmentation"),
    ],
)
def test_the_wrong_kind_of_file_is_named(load, example, message):
    with pytest.raises(tx.TfExploreError, match=message):
        load(tx.examples[example])


@pytest.mark.parametrize("example", ["detector", "detector_input"])
def test_a_truncated_graph(example):
    with pytest.raises(tx.TfExploreError, match="truncated"):
        tx.load_graph(tx.examples[example].read_bytes()[:100_001])


def test_a_log_cut_before_its_timings():
    with pytest.raises(tx.TfExploreError, match="ends before any timings"):
        tx.load_profile(tx.examples.detector_log.read_bytes()[:150])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.decode(errors="replace").encode(),
        lambda data: data.decode("latin-1").encode(),
        lambda data: data.replace(b"\n", b"\r\n"),
    ],
)
def test_a_binary_graph_saved_as_text(damage):
    with pytest.raises(tx.TfExploreError, match=r"damaged by being saved.*as text.*binary"):
        tx.load_graph(damage(tx.examples.regression.read_bytes()))


def test_the_damaged_corpus_graph(corpus):
    with pytest.raises(tx.TfExploreError, match="binary graph that was damaged"):
        tx.load_graph(corpus / "core/regression_damaged.txt")
