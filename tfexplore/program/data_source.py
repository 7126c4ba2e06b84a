"""Describes how the stages of a data set order and combine its elements."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from tfexplore.graph import op_types
from tfexplore.graph.structure import Node
from tfexplore.graph.wiring import in_dependency_order
from tfexplore.program.tf_data import SHUFFLES, inputs_of, scalar_input, stage_name, types_of

GENERATORS = op_types.OpSet("GeneratorDataset")
_REPEATS = ("Repeat", "ShuffleAndRepeat")
_COMPARED_ELEMENTS = 2
_COUNTERS = ("Random", "Range", "Tensor")  # Such a side of a zip supplies seeds, indices or a constant.


class DataSource(NamedTuple):
    """The names of the stages that may be mistakes, and the other facts that the checks need."""

    has_stages: bool = False
    leaking_splits: tuple[str, ...] = ()
    zips_shuffled_apart: tuple[str, ...] = ()
    zips_copies: bool = False  # The sides of a zip read the same data.
    is_python: bool = False  # Python code produces the images, and may augment them.
    pipeline_count: int = 1  # the number of images in each element that are augmented separately

    @property
    def are_paired(self) -> bool:
        return not (self.zips_shuffled_apart or self.zips_copies)


def describe_source(chain: Sequence[Node]) -> DataSource:
    stages = in_dependency_order(chain[-1:], inputs_of)
    zips = [stage for stage in stages if stage_name(stage) == "Zip"]
    sides = {stage.name: [side for side in map(_history, inputs_of(stage)) if not _is_counter(side)] for stage in zips}
    functions = [stage.graph.functions[name] for stage in stages for name in stage.calls]
    return DataSource(
        has_stages=bool(stages),
        leaking_splits=tuple(stage.name for stage in stages if _splits_after_reshuffle(stage)),
        zips_shuffled_apart=tuple(name for name, each in sides.items() if _are_shuffled_apart(each)),
        zips_copies=any(len({_origin(side) for side in each}) < len(each) for each in sides.values()),
        is_python=any(function.runs_any(GENERATORS) for function in functions),
    )


def _history(stage: Node) -> list[Node]:
    """Return a stage, and the stages before it through their first inputs."""
    return in_dependency_order([stage], lambda each: inputs_of(each)[:1])[::-1]


def _is_counter(side: list[Node]) -> bool:
    is_small = all(shape is not None and len(shape) <= 2 for shape in side[0].attr("output_shapes", []))
    return stage_name(side[-1]) in _COUNTERS and is_small and "string" not in types_of(side[0])


def _shuffles(stages: list[Node]) -> list[Node]:
    return [stage for stage in stages if stage_name(stage) in SHUFFLES and scalar_input(stage, 1) != 1]


def _splits_after_reshuffle(stage: Node) -> bool:
    if stage_name(stage) not in ("Take", "Skip") or scalar_input(stage, 1) in (-1, 0):
        return False
    before = _history(stage)
    # After repeat(), take() sets the number of steps and does not select a subset.
    is_repeated = any(stage_name(each) in _REPEATS for each in before)
    return not is_repeated and any(each.attr("reshuffle_each_iteration", True) for each in _shuffles(before))


def _are_shuffled_apart(sides: list[list[Node]]) -> bool:
    def order(side: list[Node]) -> Hashable:
        settings = [
            (scalar_input(s, 2), scalar_input(s, 3), s.attr("reshuffle_each_iteration", True)) for s in _shuffles(side)
        ]
        return tuple(each if any(each[:2]) else id(side) for each in settings)  # No seed gives an order of its own.

    # A side that has both images and labels is a whole data set, as in semi-supervised training.
    shapes = [side[0].attr("output_shapes", []) for side in sides]
    has_whole_side = any(each[1:] and any(len(shape or ()) >= 3 for shape in each) for each in shapes)
    return len(set(map(order, sides))) > 1 and not has_whole_side


def _origin(side: list[Node]) -> Hashable:
    """Return a key that is equal for two sides that read the same files or arrays."""
    first = side[-1]
    inputs = (first.graph.by_name.get(source.node) for source in first.sources)
    constants = [node.value for node in inputs if node and node.op == "Const" and node.dtype != "variant"]
    values = [np.atleast_1d(value) for value in constants if value is not None]
    if not values or len(values) < len(first.sources):
        return first.name
    return first.op, tuple((value.shape, tuple(value[:_COMPARED_ELEMENTS].ravel().tolist())) for value in values)
