"""The graph viewer's actions, called as the browser calls them."""

from xml.etree import ElementTree

import numpy as np
import pytest

import tfexplore as tx
from tests.truth import graph_from_nodes
from tfexplore.viewers.graph.inputs import parse_shapes, parse_values
from tfexplore.viewers.graph.statistics import statistics


def boxes_in(viewer):
    """Return the key of each box and frame in the drawing, by its full name."""
    groups = ElementTree.fromstring(viewer.svg()).findall(".//*[@data-key]")
    return {group[0].text: group.get("data-key") for group in groups}


@pytest.fixture
def viewer():
    """Return a viewer of x → first → second → third → fourth, where each scope is a chain of eight ops."""
    float32 = {"type": 1}
    shape = {"shape": {"dim": [{"size": -1}, {"size": 3}]}}
    nodes = [{"name": "x", "op": "Placeholder", "attr": {"dtype": float32, "shape": shape}}]
    for scope in ("first", "second", "third", "fourth"):
        for letter in "abcdefgh":
            nodes.append(
                {"name": f"{scope}/{letter}", "op": "Relu", "input": [nodes[-1]["name"]], "attr": {"T": float32}}
            )
    return tx.view(tx.load_graph(graph_from_nodes(nodes, versions={"producer": 27})))


def test_a_box_opens_and_closes(viewer):
    overview = boxes_in(viewer)
    viewer.toggle(overview["second"])
    assert boxes_in(viewer).keys() - overview.keys() == {f"second/{letter}" for letter in "abcdefgh"}
    assert viewer.panel.details["title"] == "second"
    assert dict(viewer.panel.details["facts"])["Ops"] == "Relu 8"
    viewer.toggle(overview["second"])
    assert boxes_in(viewer) == overview


def test_a_breadcrumb_closes_the_boxes_below_it(viewer):
    overview = boxes_in(viewer)
    viewer.selection = "third/c"
    (root, _), (_, scope) = viewer.panel.marks["crumbs"]
    assert scope == "third"
    viewer.close_to(root)
    assert (boxes_in(viewer), viewer.selection) == (overview, None)


@pytest.mark.parametrize(
    ("direction", "expected"), [("upstream", ["x", "first", "second"]), ("downstream", ["second", "third", "fourth"])]
)
def test_tracing_highlights_one_side_of_the_selection(viewer, direction, expected):
    keys = boxes_in(viewer)
    viewer.pick(keys["second"])
    viewer.trace(direction)
    assert set(viewer.panel.marks["lit"]) == {keys[name] for name in expected}


def test_searching_lists_and_selects_nodes(viewer):
    viewer.search("*/c")
    assert [name for name, _, _ in viewer.panel.hits["rows"]] == ["first/c", "second/c", "third/c", "fourth/c"]
    viewer.select_first_hit("third/d")
    assert viewer.selection == "third/d"


def test_shapes_are_inferred_from_the_typed_input_shape(viewer):
    assert [(row["name"], row["takesSize"]) for row in viewer.panel.form["inputs"]] == [("x", True)]
    viewer.selection = "fourth/h"
    assert dict(viewer.panel.details["facts"])["Shape"] == "?×3"
    viewer.infer_shapes({"x": "5, 3"})
    assert dict(viewer.panel.details["facts"])["Shape"] == "5×3"


def test_colouring_by_a_category_lists_it_in_the_legend(viewer):
    viewer.colour_by("dtype")
    assert [name for name, _ in viewer.panel.controls["legend"]] == ["float32"]
    with pytest.raises(tx.TfExploreError, match="'weather'"):
        viewer.colour_by("weather")


def test_a_constant_counts_as_parameters_of_the_node_that_uses_it():
    ones = {"dtype": 1, "tensor_shape": {"dim": [{"size": 3}, {"size": 4}]}, "float_val": [1]}
    weights = {"value": {"tensor": ones}, "dtype": {"type": 1}}
    nodes = [{"name": "x", "op": "Placeholder"}, {"name": "w", "op": "Const", "attr": weights}]
    viewer = tx.view(tx.load_graph(graph_from_nodes([*nodes, {"name": "y", "op": "MatMul", "input": ["x", "w"]}])))
    viewer.colour_by("parameters")
    viewer.selection = "y"
    assert boxes_in(viewer).keys() == {"x", "y"}
    assert dict(viewer.panel.details["facts"])["parameters"].startswith("12 ")


def test_the_viewer_moves_between_a_function_and_the_top_level():
    viewer = tx.view(tx.examples.imagenet_input)
    function = next(iter(viewer.graph.functions))
    viewer.step_into(function)
    assert viewer.panel.controls["function"] == function
    viewer.step_into(None)
    assert viewer.shown is viewer.graph
    with pytest.raises(tx.TfExploreError, match="'absent'"):
        viewer.step_into("absent")


def test_showing_a_role_adds_its_nodes():
    viewer = tx.view(tx.examples.regression)
    assert not any(name.startswith("save") for name in boxes_in(viewer))
    viewer.show_role("saver")
    assert any(name.lower().startswith("save") for name in boxes_in(viewer))


def test_typed_shapes_and_values_are_parsed():
    assert parse_shapes({"a": "1×224×224×3", "b": "(2, 5)", "c": " "}) == {"a": [1, 224, 224, 3], "b": [2, 5]}
    values = parse_values({"flag": "true", "sizes": "[0.5, 2]", "unset": ""})
    assert {name: value.tolist() for name, value in values.items()} == {"flag": True, "sizes": [0.5, 2]}


@pytest.mark.parametrize("parse", [parse_shapes, parse_values])
def test_invalid_text_raises_an_error_that_names_the_input(parse):
    with pytest.raises(tx.TfExploreError, match=r"'large'.*image"):
        parse({"image": "large"})


def test_statistics_match_numpy():
    values = np.random.default_rng(0).normal(3, 2, 1000)
    result = statistics(np.append(values, [np.nan, np.inf]))
    assert result[:4] == pytest.approx([values.min(), values.max(), values.mean(), values.std()])
    assert result.histogram == np.histogram(values, len(result.histogram))[0].tolist()
    assert (result.nans, result.infinities) == (1, 1)
    assert statistics(np.ones(20)).histogram == []
