"""A common mistake in a call raises a TfExploreError that identifies the mistake."""

import pytest

import tfexplore as tx

GRAPH, PROFILE = tx.load_graph(tx.examples.regression), tx.load_profile(tx.examples.detector_log)
# Each key is a pattern for the argument, value or command that the message must mention.
BAD_CALLS = {
    "shapes=.*tuple": lambda: tx.measure(GRAPH, shapes=(1, 2)),
    "feeds=.*list": lambda: tx.Session(GRAPH).run("prediction", [1, 2]),
    "draws=.*list": lambda: tx.load_pipeline(tx.examples.detector_input).run(tx.examples.cat, draws=[1]),
    "1,2": lambda: tx.measure(GRAPH, shapes={"x": "1,2"}),
    "None": lambda: GRAPH.search(None),
    "Profile": lambda: tx.link(PROFILE, GRAPH),
    "tfexplore diff": lambda: tx.compare(tx.examples.detector, tx.examples.detector),
    "absent/graph.pb": lambda: GRAPH.save("absent/graph.pb"),
    "'dog'": lambda: tx.examples["dog"],
}


@pytest.mark.parametrize("mentioned", BAD_CALLS)
def test_the_error_mentions_the_bad_argument(mentioned):
    with pytest.raises(tx.TfExploreError, match=mentioned):
        BAD_CALLS[mentioned]()


def test_all_inputs_without_a_shape_are_named_at_once(corpus):
    with pytest.raises(tx.TfExploreError, match=r"'input'.*'min_size'.*shapes=\{'input': \(224, 224, 3\)"):
        tx.measure(corpus / "graphs/frozen/mtcnn.pb")


def test_the_op_filter_takes_a_list_and_ignores_case():
    assert set(PROFILE.filter(op=["conv2d", "Mul"]).ops["op"]) == {"Conv2D", "Mul"}
