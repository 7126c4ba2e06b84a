import pytest

import tfexplore as tx


@pytest.fixture(scope="module")
def core(corpus):
    return tx.load_profile(corpus / "core/ssd_benchmark.log")


def test_bars_add_up_to_the_op_time(core):
    assert sum(core.chart("op").data[0].x) == pytest.approx(230.697)


def test_the_slowest_node_leads_with_its_cumulative_share(core):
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


@pytest.mark.parametrize(("kind", "message"), [("timeline", "no start times"), ("pie", "Choose from")])
def test_a_chart_that_cannot_be_drawn_says_why(kind, message):
    with pytest.raises(tx.TfExploreError, match=message):
        tx.load_profile(tx.examples.detector_log).chart(kind)
