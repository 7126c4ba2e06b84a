"""Folding by network structure, for graphs whose names are not informative: into stages, repeated units and layers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, compress
from os.path import commonprefix
from typing import TypeVar

import numpy as np

from tfexplore.drawing.descriptions import BoxDescriber
from tfexplore.drawing.hierarchy import Box, Grouping, enclose
from tfexplore.drawing.level import Level
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.wiring import reach
from tfexplore.utils.formatting import shape_text

_MAX_SKIP_LAYERS = 12  # A skip connection over this many layers connects stages, and is not part of one unit.
_MIN_STAGES = 4  # This includes the boxes before the first convolution and after the last.
_MAX_REPEAT_UNITS = 4  # The longest repeating pattern of units to look for.
_UPSAMPLINGS = OpSet(r"(?i:Resize.*|Depth_?To_?Space|Conv\dDBackpropInput(V2)?|Transpose_Conv)")
_PADS, _POOLS = OpSet(r"(?i:.*Pad(V2)?)"), OpSet(r"(?i:.*Pool.*|Mean)")
_SUMS = OpSet(r"(?i:Add(V2|_?N)?|Sum)")
_JOINS = op_types.CONCATS | OpSet("CONCATENATION")
_MERGES = _SUMS | _JOINS
# These ops decode a model's outputs, so a run that has one is not a block of layers.
_SELECTIONS = OpSet(r"(?i:Where|Gather_?Nd|Non_?Max_?Suppression.*|Top_?K.*)")

Run = list[Box]
Item = TypeVar("Item")


class Blocks:
    """Folding of one level into blocks. Each block is a run of the level's topological order, so it adds no cycle."""

    def __init__(self, level: Level, describer: BoxDescriber) -> None:
        self.level, self.describer, self.graph = level, describer, describer.graph
        self.layers = {box: describer.layers(box) for box in level.boxes}

    def folded(self, max_boxes: int) -> list[Box]:
        """Return the level's stages if it has several, otherwise its units, and otherwise its layers."""
        if not any(self.layers.values()):
            return self.level.boxes
        units = self._units()
        stages, repeats = self._stages(units), self._repeats(units)
        if len(stages) >= _MIN_STAGES or (len(stages) > 1 and len(repeats) > max_boxes):
            return stages
        return repeats if repeats[1:] else self._boxes(_split_before(self.level.boxes, self.layers.__getitem__))

    def _units(self) -> list[Run]:
        """Split the level into units, which start at a layer, padding or pooling and never cut a skip connection."""
        pieces = _split_before(self.level.boxes, self._split_points().__contains__)
        units: list[Run] = []
        for before, piece in zip([[], *pieces], pieces, strict=False):
            begins = any(map(self.layers.get, piece)) or self._only(piece, _PADS) or self._only(piece, _POOLS)
            if not units or (begins and not self._only(before, _PADS)) or self._role(before) != self._role(piece):
                units.append([])
            units[-1] += piece
        return units

    def _split_points(self) -> set[Box]:
        """Return the boxes at which the level can be split without cutting a skip connection.

        Skip connections that are long, or that pass an upsampling as in a U-Net, connect stages and are ignored.
        """
        boxes = self.level.boxes
        place = {box: index for index, box in enumerate(boxes)}
        lengths = (len(self.layers[box]) + _MAX_SKIP_LAYERS * self._upsamples(box) for box in boxes)
        depth = [0, *accumulate(lengths)]
        readers = {-1: self.level.flow.sharing_first_input(boxes)}
        readers |= {place[box]: [place[target] for target in self.level.targets[box]] for box in boxes}
        changes = np.zeros(len(boxes) + 1, int)  # The change in the number of active skip connections at each box.
        for start, ends in readers.items():
            is_side_input = start > 0 and not self.level.sources[boxes[start]] and not self.layers[boxes[start]]
            end = max((end for end in ends if depth[end] - depth[start + 1] < _MAX_SKIP_LAYERS), default=start)
            if end > start + 1 and not is_side_input:
                changes[start + 2] += 1
                changes[end + 1] -= 1
        return set(compress(boxes, np.cumsum(changes) == 0))

    def _upsamples(self, box: Box) -> bool:
        return any(self.describer.op_of(name) in _UPSAMPLINGS for name in box.members)

    def _role(self, run: Run) -> str:
        return self.graph.roles[run[-1].members[-1]]

    def _only(self, run: Run, types: OpSet) -> bool:
        return all(self.describer.op_of(name) in types for box in run for name in box.members)

    def _stages(self, units: list[Run]) -> list[Box]:
        """Group the units into stages of one resolution, plus boxes for the units before and after all convolutions."""
        convolving = [index for index, unit in enumerate(units) if self._convolutions(unit)]
        if not convolving:
            return []
        first, end = convolving[0], convolving[-1] + 1
        *earlier, last = map(_joined, _split_before(units[first:end], self._changes_resolution))
        in_head = self._detection_head(last)
        stages = [*earlier, [box for box in last if box not in in_head]]
        lead, head = _joined(units[:first]), [box for box in last if box in in_head] + _joined(units[end:])
        titles = [self._stage_title(number, stage) for number, stage in enumerate(stages, start=1)]
        titles = [self._title(lead), *titles, "Head" if any(map(self.layers.get, head)) else self._title(head)]
        runs = [lead, *stages, head]
        return self._boxes([run for run in runs if run], list(compress(titles, runs)))

    def _detection_head(self, stage: Run) -> set[Box]:
        """Return the boxes of the last stage that form a detection head, which has a branch for each of several stages.

        The branches of earlier stages are independent of this stage's change of resolution. This stage's own branch is
        assumed to be as long as theirs. Everything after a branch is included, so the head adds no cycle.
        """
        after, before = self.level.targets.__getitem__, self.level.sources.__getitem__
        resizing = [box for box in stage if self._changes_resolution([box])]
        related = reach(resizing, after) | reach(resizing, before)
        convolving = [box for box in stage if self._convolutions([box])]
        branches = [box for box in convolving if box not in related]
        origins = {source for box in branches for source in before(box)} - set(stage)
        if not resizing or len(origins) < 2:
            return set()
        joined = reach(branches, after)
        own = [box for box in convolving if box not in joined]
        own_branch = own[1:][-max(1, len(branches) // len(origins)) :]
        return joined | reach(own_branch, after)

    def _repeats(self, units: list[Run]) -> list[Box]:
        """Return a box for each unit, with repeating patterns grouped, such as a transformer's pairs of units."""
        boxes = self._boxes(units)
        op_counts = [Counter(map(self.describer.op_of, box.members)) for box in boxes]
        folded, start = [], 0
        while start < len(boxes):
            times, period = max(
                ((_times_repeated(op_counts, start, period), period) for period in range(1, _MAX_REPEAT_UNITS + 1)),
                key=lambda found: (found[0] > 1) * found[0] * found[1],
            )
            period = period if times > 1 else 1
            starts = range(start, start + times * period, period)
            blocks = [enclose(Grouping.BLOCK, f"Block {n}", boxes[at : at + period]) for n, at in enumerate(starts, 1)]
            folded.append(enclose(Grouping.SERIES, self._title(units[start]) if period == 1 else "Block", blocks))
            start = starts.stop
        return folded if folded[1:] or not boxes[1:] else blocks

    def _boxes(self, runs: Sequence[Run], titles: Sequence[str] = ()) -> list[Box]:
        """Return a box for each run. Its title describes the contents, and adds their name prefix if that is unique."""
        prefixes = [_shared_prefix(run) for run in runs]
        counts = Counter(prefixes)
        titles = titles or list(map(self._title, runs))
        return [
            enclose(Grouping.BLOCK, f"{title} · {prefix}" if prefix and counts[prefix] == 1 else title, run)
            for run, title, prefix in zip(runs, titles, prefixes, strict=True)
        ]

    def _title(self, run: Run) -> str:
        names = [name for box in run for name in box.members]
        ops = set(map(self.describer.op_of, names))
        layers = sum(len(self.layers[box]) for box in run)
        if layers > 1 and any(op.lower() == "softmax" for op in ops) and any(map(_multiplies_activations, ops)):
            return "Attention"
        if layers > 1 and not any(op in _SELECTIONS for op in ops) and (joins := self._joins(run)):
            if self.describer.op_of(joins[-1]) in _JOINS:
                return "Branches"
            if self._skips_a_layer(joins[-1], set(names)):
                return "Residual unit"
        return self.describer.title(names)

    def _skips_a_layer(self, total: str, names: set[str]) -> bool:
        """Return whether the terms of a sum come through different layers. Those of a PReLU, for example, do not."""
        producers = self.graph.wiring.producers
        paths = (reach({term} & names, lambda name: names.intersection(producers[name])) for term in producers[total])
        return len({frozenset(path & self.describer.kinds.keys()) for path in paths}) > 1

    def _joins(self, run: Run) -> list[str]:
        """Return the sums and concatenations at which two data paths meet, excluding any that belong to a layer."""
        alone = (box for box in run if not self.layers[box] and len(box.members) <= 2)
        names = (name for box in alone for name in box.members if self.describer.op_of(name) in _MERGES)
        is_fed, rows = self.graph.is_fed, self.graph.columns.rows
        return [name for name in names if sum(is_fed[rows[each]] for each in self.graph.wiring.producers[name]) > 1]

    def _stage_title(self, number: int, stage: Run) -> str:
        nodes = [self.graph[name] for name in self._convolutions(stage)]
        shapes = [n.shape[2:] if n.attr("data_format") == "NCHW" else n.shape[1:-1] for n in nodes if n.shape]
        sizes = Counter(size for size in shapes if all(size) and set(size) != {1})
        # A size is shown only if at least two thirds of the stage's convolutions have it.
        usual = [size for size, count in sizes.items() if 3 * count >= 2 * sizes.total()]
        return f"Stage {number} at {shape_text(usual[0])}" if usual else f"Stage {number}"

    def _convolutions(self, run: Run) -> list[str]:
        names = (name for box in run for name in self.layers[box])
        return [name for name in names if self.describer.kinds[name] is Category.CONVOLUTION]

    def _changes_resolution(self, unit: Run) -> bool:
        def is_strided(name: str) -> bool:
            if op_category(self.describer.op_of(name)) not in (Category.CONVOLUTION, Category.POOLING):
                return False
            node = self.graph[name]
            strides = [node.attr(key) for key in node.proto.attr if key.lower().startswith("stride")]
            # Depending on the format, strides are stored as lists, numbers or text.
            return bool(set(re.findall(r"\d+", str(strides))) - {"1"})

        return any(self._upsamples(box) or any(map(is_strided, box.members)) for box in unit)


def _multiplies_activations(op: str) -> bool:
    return op == "Einsum" or op.lower().replace("_", "").startswith("batchmatmul")


def _split_before(items: Iterable[Item], begins: Callable[[Item], object]) -> list[list[Item]]:
    """Split the items into runs, starting a new run at each item for which `begins` is true."""
    runs: list[list[Item]] = []
    for item in items:
        if begins(item) or not runs:
            runs.append([])
        runs[-1].append(item)
    return runs


def _joined(runs: list[Run]) -> Run:
    return [box for run in runs for box in run]


def _times_repeated(op_counts: list[Counter[str]], start: int, period: int) -> int:
    times = 1
    while op_counts[start + times * period : start + (times + 1) * period] == op_counts[start : start + period]:
        times += 1
    return times


def _shared_prefix(run: Run) -> str:
    """Return the common prefix of the labels, such as "conv3" for conv3_block1_1_conv to conv3_block4_out.

    The prefix must end with a complete number, or a number and one letter. Return "" if there is no such prefix.
    """
    labels = [box.label for box in run]
    found = re.match(r".*\d[a-z]?(?![a-z])", commonprefix(labels))  # noqa: RUF071
    return found[0] if found and not any(label[found.end() :][:1].isdigit() for label in labels) else ""
