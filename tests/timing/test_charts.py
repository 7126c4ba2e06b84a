import pytest

import tfexplore as tx
from tests.timing.generated import log_of


@pytest.fixture(scope="module")
def core(corpus):
    return tx.load_profile(corpus / "core/ssd_benchmark.log")


def test_bars_add_up_to_the_op_time(core):
    assert sum(core.chart("op").data[0].x) == pytest.approx(230.697)


def test_the_slowest_node_is_first_and_shares_are_cumulative(core):
    chart = core.chart("nodes")
    assert chart.layout.yaxis.ticktext[0] == "BoxPredictor_1/ClassPredictor/Conv2D"
    assert chart.data[1].x[1] == pytest.approx((29.853 + 26.204) / 230.697)


def test_no_icicle_cell_is_smaller_than_its_children(core):
    icicle = core.chart("scope").data[0]
    room = dict(zip(icicle.ids, icicle.values, strict=True))
    for parent, value in zip(icicle.parents, icicle.values, strict=True):
        if parent:
            room[parent] -= value
    assert min(room.values()) >= 0


def test_the_timeline_puts_overlapping_nodes_in_different_lanes(core):
    bars = core.chart("timeline").data
    lanes = {key["node"]: lane for bar in bars for key, lane in zip(bar.customdata, bar.y, strict=True)}
    assert lanes["BoxPredictor_0/ClassPredictor/Conv2D"] != lanes["BoxPredictor_1/ClassPredictor/Conv2D"]


def test_memory_is_in_megabytes(core):
    assert core.chart("memory").data[0].x[0] == pytest.approx(24.8832)


SMALL_LOG = """
[node type] [start] [first] [avg ms] [%] [cdf%] [mem KB] [times called] [Name]
Conv2D 0.0 6.0 6.0 60.0% 60.0% 2000 1 net/a/conv
Conv2D 1.0 3.0 3.0 30.0% 90.0% 0 1 net/b/conv
Relu 6.0 1.0 1.0 10.0% 100.0% 500 1 relu
"""


def test_each_chart_of_a_small_log():
    profile = tx.load_profile(SMALL_LOG)
    assert profile.chart("op").data[0].x == (9, 1)
    assert profile.chart("nodes").data[1].x == pytest.approx((0.6, 0.9, 1))
    assert profile.chart("memory").data[0].x == (2, 0.5)
    icicle = profile.chart("scope").data[0]
    assert dict(zip(icicle.ids, icicle.values, strict=True))["/net"] == pytest.approx(9)
    bars = profile.chart("timeline").data
    lanes = {key["node"]: lane for bar in bars for key, lane in zip(bar.customdata, bar.y, strict=True)}
    assert lanes == {"net/a/conv": 1, "net/b/conv": 2, "relu": 1}


def test_op_types_beyond_the_first_18_share_one_bar():
    assert log_of([(f"Op{n}", 1.0, f"node{n}") for n in range(21)]).chart("op").data[0].x == (1,) * 18 + (3,)


@pytest.mark.parametrize(("kind", "message"), [("timeline", "start times"), ("pie", "'pie'")])
def test_a_chart_that_cannot_be_drawn_says_why(kind, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.load_profile(tx.examples.detector_log).chart(kind)
