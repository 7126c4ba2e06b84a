"""Folds a level by its structure, where names say little: into stages, repeated units, and layers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, compress, takewhile
from typing import TypeVar

import numpy as np

from tfexplore.drawing.hierarchy import Box, Grouping, holding
from tfexplore.drawing.holdings import Holdings
from tfexplore.drawing.level import Level
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.utils.formatting import shape_text

_LONGEST_SKIP = 12  # layers
_FEWEST_STAGES = 4  # with what comes before and after
_LONGEST_REPEAT = 4  # units
_UPSAMPLINGS = OpSet(r"(?i:Resize.*|Depth_?To_?Space|Conv\dDBackpropInput(V2)?|Transpose_Conv)")
_PADS, _POOLS = OpSet(r"(?i:.*Pad(V2)?)"), OpSet(r"(?i:.*Pool.*|Mean)")
_SUMS = OpSet(r"(?i:Add(V2|_?N)?|Sum)")
_JOINS = op_types.CONCATS | OpSet("CONCATENATION")
_MEETINGS = _SUMS | _JOINS

Run = list[Box]
Item = TypeVar("Item")


class Blocks:
    """Every box made here is a run of the level's order, and so makes no cycle."""

    def __init__(self, level: Level, holdings: Holdings) -> None:
        self.level, self.holdings, self.graph = level, holdings, holdings.graph
        self.layers = {box: holdings.layers(box) for box in level.boxes}

    def folded(self, comfortable: int) -> list[Box]:
        """Stages if there are several; within a stage, its units; and within a unit, its layers."""
        if not any(self.layers.values()):
            return self.level.boxes
        units = self._units()
        stages, repeats = self._stages(units), self._repeats(units)
        if len(stages) >= _FEWEST_STAGES or (stages[1:] and len(repeats) > comfortable):
            return stages
        return repeats if repeats[1:] else self._boxes(_split_before(self.level.boxes, self.layers.__getitem__))

    def _units(self) -> list[Run]:
        """Runs that begin with a layer or its padding, and that no skip connection leaves or enters midway."""
        pieces = _split_before(self.level.boxes, self._not_skipped_to().__contains__)
        units: list[Run] = []
        for before, piece in zip([[], *pieces], pieces, strict=False):
            begins = any(map(self.layers.get, piece)) or self._only(piece, _PADS) or self._only(piece, _POOLS)
            if not units or (begins and not self._only(before, _PADS)) or self._role(before) != self._role(piece):
                units.append([])
            units[-1] += piece
        return units

    def _not_skipped_to(self) -> set[Box]:
        """The boxes that no skip connection passes over the start of.

        One that is long, or passes an upsampling as in a U-Net, joins stages and does not count.
        """
        boxes = self.level.boxes
        place = {box: index for index, box in enumerate(boxes)}
        lengths = (len(self.layers[box]) + _LONGEST_SKIP * self._upsamples(box) for box in boxes)
        depth = [0, *accumulate(lengths)]
        readers = {-1: self.level.flow.entered(boxes)}
        readers |= {place[box]: [place[target] for target in self.level.targets[box]] for box in boxes}
        changes = np.zeros(len(boxes) + 1, int)  # in the number of skips, from each box to the next
        for start, ends in readers.items():
            is_side_input = start > 0 and not self.level.sources[boxes[start]] and not self.layers[boxes[start]]
            end = max((end for end in ends if depth[end] - depth[start + 1] < _LONGEST_SKIP), default=start)
            if end > start + 1 and not is_side_input:
                changes[start + 2] += 1
                changes[end + 1] -= 1
        return set(compress(boxes, np.cumsum(changes) == 0))

    def _upsamples(self, box: Box) -> bool:
        return any(self.holdings.op_of(name) in _UPSAMPLINGS for name in box.members)

    def _role(self, run: Run) -> str:
        return self.graph.roles[run[-1].members[-1]]

    def _only(self, run: Run, types: OpSet) -> bool:
        return all(self.holdings.op_of(name) in types for box in run for name in box.members)

    def _stages(self, units: list[Run]) -> list[Box]:
        """The units from one change of resolution to the next; and what comes before and after all convolutions."""
        convolving = [index for index, unit in enumerate(units) if self._convolutions(unit)]
        if not convolving:
            return []
        first, end = convolving[0], convolving[-1] + 1
        stages = list(map(_joined, _split_before(units[first:end], self._changes_resolution)))
        lead, head = _joined(units[:first]), _joined(units[end:])
        titled = [
            (lead, self._title(lead)),
            *((stage, self._stage_title(number, stage)) for number, stage in enumerate(stages, start=1)),
            (head, "Head" if any(map(self.layers.get, head)) else self._title(head)),
        ]
        return self._boxes(*zip(*(each for each in titled if each[0]), strict=True))

    def _repeats(self, units: list[Run]) -> list[Box]:
        """The units, with those that repeat folded together. A transformer's block is a repeat of two."""
        boxes = self._boxes(units)
        builds = [Counter(map(self.holdings.op_of, box.members)) for box in boxes]
        folded, start = [], 0
        while start < len(boxes):
            times, period = max(
                ((_times_repeated(builds, start, period), period) for period in range(1, _LONGEST_REPEAT + 1)),
                key=lambda found: (found[0] > 1) * found[0] * found[1],
            )
            period = period if times > 1 else 1
            starts = range(start, start + times * period, period)
            blocks = [holding(Grouping.BLOCK, f"Block {n}", boxes[at : at + period]) for n, at in enumerate(starts, 1)]
            folded.append(holding(Grouping.SERIES, self._title(units[start]) if period == 1 else "Block", blocks))
            start = starts.stop
        return folded if folded[1:] or not boxes[1:] else blocks

    def _boxes(self, runs: Sequence[Run], titles: Sequence[str] = ()) -> list[Box]:
        """Titled by what they hold, and by how their names begin where that tells them apart."""
        prefixes = [_shared_prefix(run) for run in runs]
        counts = Counter(prefixes)
        titles = titles or list(map(self._title, runs))
        return [
            holding(Grouping.BLOCK, f"{title} · {prefix}" if prefix and counts[prefix] == 1 else title, run)
            for run, title, prefix in zip(runs, titles, prefixes, strict=True)
        ]

    def _title(self, run: Run) -> str:
        names = [name for box in run for name in box.members]
        ops = set(map(self.holdings.op_of, names))
        layers = sum(len(self.layers[box]) for box in run)
        if layers > 1 and any(op.lower() == "softmax" for op in ops) and any(map(_multiplies_activations, ops)):
            return "Attention"
        joins = [self.holdings.op_of(name) for name in self._joins(run)]
        if layers > 1 and joins and joins[-1] in _SUMS:
            return "Residual unit"
        return "Branches" if layers > 1 and joins and joins[-1] in _JOINS else self.holdings.title(names)

    def _joins(self, run: Run) -> list[str]:
        """The ops at which two paths meet, of the boxes that do nothing else."""
        alone = (box for box in run if not self.layers[box] and len(box.members) <= 2)
        names = (name for box in alone for name in box.members if self.holdings.op_of(name) in _MEETINGS)
        is_fed, rows = self.graph.is_fed, self.graph.columns.rows
        return [name for name in names if sum(is_fed[rows[each]] for each in self.graph.wiring.producers[name]) > 1]

    def _stage_title(self, number: int, stage: Run) -> str:
        nodes = [self.graph[name] for name in self._convolutions(stage)]
        shapes = [n.shape[2:] if n.attr("data_format") == "NCHW" else n.shape[1:-1] for n in nodes if n.shape]
        sizes = Counter(size for size in shapes if all(size) and set(size) != {1})
        usual = [size for size, count in sizes.items() if 3 * count >= 2 * sizes.total()]
        return f"Stage {number} at {shape_text(usual[0])}" if usual else f"Stage {number}"

    def _convolutions(self, run: Run) -> list[str]:
        names = (name for box in run for name in self.layers[box])
        return [name for name in names if self.holdings.kinds[name] is Category.CONVOLUTION]

    def _changes_resolution(self, unit: Run) -> bool:
        def is_strided(name: str) -> bool:
            if op_category(self.holdings.op_of(name)) not in (Category.CONVOLUTION, Category.POOLING):
                return False
            node = self.graph[name]
            strides = [node.attr(key) for key in node.proto.attr if key.lower().startswith("stride")]
            return bool(set(re.findall(r"\d+", str(strides))) - {"1"})  # formats have lists, numbers and text

        return any(self._upsamples(box) or any(map(is_strided, box.members)) for box in unit)


def _multiplies_activations(op: str) -> bool:
    return op == "Einsum" or op.lower().replace("_", "").startswith("batchmatmul")


def _split_before(items: Iterable[Item], begins: Callable[[Item], object]) -> list[list[Item]]:
    """Runs that each begin with such an item. What comes before the first is a run too."""
    runs: list[list[Item]] = []
    for item in items:
        if begins(item) or not runs:
            runs.append([])
        runs[-1].append(item)
    return runs


def _joined(runs: list[Run]) -> Run:
    return [box for run in runs for box in run]


def _times_repeated(builds: list[Counter[str]], start: int, period: int) -> int:
    times = 1
    while builds[start + times * period : start + (times + 1) * period] == builds[start : start + period]:
        times += 1
    return times


def _shared_prefix(run: Run) -> str:
    """Such as "conv3" for conv3_block1_1_conv to conv3_block4_out. It must end in a whole number, or its letter."""
    labels = [box.label for box in run]
    prefix = "".join(letters[0] for letters in takewhile(lambda each: len(set(each)) == 1, zip(*labels, strict=False)))
    found = re.match(r".*\d[a-z]?(?![a-z])", prefix)
    return found[0] if found and not any(label[found.end() :][:1].isdigit() for label in labels) else ""
