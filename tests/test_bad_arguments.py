"""Slips that people make in a call get a message that says what to give."""

import pytest

import tfexplore as tx

GRAPH, PROFILE = tx.load_graph(tx.examples.regression), tx.load_profile(tx.examples.detector_log)
SLIPS = {
    "shapes= takes a dict": lambda: tx.measure(GRAPH, shapes=(1, 2)),
    "feeds= takes a dict": lambda: tx.Session(GRAPH).run("prediction", [1, 2]),
    "draws= takes a dict": lambda: tx.load_pipeline(tx.examples.detector_input).run(tx.examples.cat, draws=[1]),
    "is not whole numbers": lambda: tx.measure(GRAPH, shapes={"x": "1,2"}),
    "is not text": lambda: GRAPH.search(None),
    "A Profile is not a graph. Check the order": lambda: tx.link(PROFILE, GRAPH),
    "diff compares two": lambda: tx.compare(tx.examples.detector, tx.examples.detector),
    "there is no folder absent": lambda: GRAPH.save("absent/graph.pb"),
}


@pytest.mark.parametrize("message", SLIPS)
def test_a_slip_is_explained(message):
    with pytest.raises(tx.TfExploreError, match=message):
        SLIPS[message]()


def test_all_the_inputs_that_lack_a_shape_are_named_at_once(corpus):
    with pytest.raises(tx.TfExploreError, match=r"'input' .*'min_size' .*shapes=\{'input': \(224, 224, 3\)"):
        tx.measure(corpus / "graphs/frozen/mtcnn.pb")


def test_op_types_are_filtered_in_any_letter_case_and_number():
    assert set(PROFILE.filter(op=["conv2d", "Mul"]).ops["op"]) == {"Conv2D", "Mul"}
