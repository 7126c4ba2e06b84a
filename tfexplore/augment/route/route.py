"""The route of one image through a Program: the ops that it passes, and under which conditions."""

from functools import cached_property

import numpy as np

from tfexplore.augment.model import Port, When
from tfexplore.augment.route.axes import contradicts, layout_after
from tfexplore.augment.route.image_inputs import ImageInput
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, Distribution, OpSet, op_category
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.arithmetic import Arithmetic, is_per_pixel
from tfexplore.program.branches import Condition, Selector
from tfexplore.program.distributions import branch_numbers, sweep
from tfexplore.program.flow import SINKS, SOURCES, Flow, is_flag
from tfexplore.program.program import Op
from tfexplore.samples.axis_order import layout_of

_TRAILING = OpSet(r"Identity|ExpandDims|Reshape|EnsureShape|CheckNumerics")
_MOVING_EXAMPLES = op_types.GATHERS | op_types.TENSOR_LISTS | op_types.JOINS | OpSet("Reshape")


class Route:
    """The ops between an image's entry and its output. `when` has the conditions under which each result is used."""

    def __init__(self, flow: Flow, entry: ImageInput, foreign: set[str], output: Tensor | None = None) -> None:
        self.flow, self.program, self.entry = flow, flow.program, entry
        self.reached = flow.downstream(entry.tensor)
        self.pixels = self.reached | {entry.tensor.node}
        self.randomised = {
            name for name in self.reached & flow.random_dependent if self._is_randomised(self.program.ops[name])
        }
        self.foreign = foreign - self.reached  # the ops that carry other inputs
        self.partner_pixels: set[str] = set()  # the ops that carry images that are mixed with this one
        self.when: dict[str, When] = {}
        self.layouts: dict[str, str] = {}
        self.constants = flow.constants
        self.output = output or (self._find_output() if self.randomised else None)
        if self.output:
            self._end_at(self.output)

    def extend_to_output(self) -> "Route":
        """Find the route's output even if nothing on the route is random, and return the route."""
        if self.output is None:
            self._end_at(self._find_output() or self.entry.tensor)
        return self

    @property
    def port(self) -> Port:
        entry, output = self.entry, self.output or self.entry.tensor
        layouts = self.layouts[entry.tensor.node], self.layouts.get(output.node, "HWC")
        return Port(entry.tensor, output, entry.dtype, entry.shape, *layouts)

    @cached_property
    def ops(self) -> list[Op]:
        return self.flow.in_order(self.when)

    @cached_property
    def streams(self) -> set[str]:
        """The random streams that affect the image."""
        return {draw.chance or "" for op in self.ops for draw in self.own_draws(op)}

    def has_pixels(self, tensor: Tensor) -> bool:
        return tensor == self.entry.tensor or tensor.node in self.reached

    def image_inputs(self, op: Op) -> list[Tensor]:
        return [tensor for tensor in self.flow.carried(op) if self.has_pixels(tensor)]

    def settings(self, op: Op) -> list[Tensor]:
        return [tensor for tensor in op.inputs if not self.has_pixels(tensor)]

    def ops_behind(self, settings: list[Tensor]) -> list[Op]:
        """Return the ops that compute these tensors, excluding the ops that carry the image."""
        return self.flow.in_order(self.flow.upstream(settings, stop_at=self.pixels))

    def own_draws(self, op: Op) -> list[Op]:
        """Return the random ops that affect the op other than through the image."""
        return self.flow.upstream_random_ops(self.settings(op), stop_at=self.pixels)

    def direct_draws(self, op: Op) -> list[Op]:
        """Return the random ops that set the op's parameters, but not those that only choose its branch."""
        return self.draws_setting(self.settings(op))

    def draws_setting(self, tensors: list[Tensor]) -> list[Op]:
        def sources(name: str) -> list[str]:
            source = self.program.ops[name]
            if source.chance or source.type == "Shape":
                return []
            inputs = source.inputs[:1] if source.type in op_types.SWITCHES else source.inputs
            return [tensor.node for tensor in inputs if tensor.node not in self.pixels]

        behind = reach((tensor.node for tensor in tensors), sources)
        return [source for source in self.flow.in_order(behind) if source.stream]

    def layout_before(self, op: Op) -> str:
        known = (self.layouts.get(tensor.node) for tensor in self.image_inputs(op))
        return next((layout for layout in known if layout), "HWC")

    @property
    def is_augmentation(self) -> bool:
        """Whether a random op affects the route, and the route evidently carries an image."""
        return bool(self.randomised & self.when.keys()) and self.is_image

    @property
    def is_image(self) -> bool:
        has_image_op = any(op_category(op.type) is Category.IMAGE for op in self.ops)
        slices = (op for op in self.ops if op.type in ("Slice", "StridedSlice"))
        is_cropped = any(draw.type in op_types.CROP_SAMPLERS for op in slices for draw in self.direct_draws(op))
        return self.entry.decoded or _has_image_shape(self.entry) or has_image_op or is_cropped

    def is_mixed_with(self, other: "Route") -> bool:
        """Return whether another image of the same form is blended with, pasted into or placed beside this one."""
        if (self.entry.dtype, self.entry.shape) != (other.entry.dtype, other.entry.shape):
            return False
        mixing = (op for op in self.ops if op.name in other.reached and self.could_mix(op))
        return any(other.has_pixels(t) and not self.has_pixels(t) for op in mixing for t in self.flow.carried(op))

    def could_mix(self, op: Op) -> bool:
        return op.type in op_types.SUMS or op.type in op_types.SELECTS or self.joins_side_by_side(op)

    def joins_side_by_side(self, op: Op) -> bool:
        if op.type != "ConcatV2" or (axis := self.flow.constants.number(op.inputs[-1])) is None:
            return False
        layout = self.layout_before(op) if self.layouts else self._entry_layouts()[0]
        return layout[axis % len(layout)] in "HW"

    def end_at_other_output(self, image: "Route") -> None:
        """End at a result other than the image's. A mask that is stacked on its image and split off reaches both."""
        if not image.output or self.output != image.output:
            return
        taken = self.flow.downstream(image.output) | {image.output.node}
        results = (tensor for op in self.program if op.type in SINKS for tensor in op.inputs)
        if own := next((t for t in results if t.node in self.reached and t.node not in taken), None):
            self._end_at(own)

    def _is_randomised(self, op: Op) -> bool:
        if op.type in _MOVING_EXAMPLES and not (self.picks_channels(op) or self.picks_pixels(op)):
            return False
        adds_noise = op.type in op_types.SUMS
        draws = [draw for draw in self.own_draws(op) if op.type == "Switch" or not self._shuffles_data(draw)]
        return any(adds_noise or not is_per_pixel(draw, self.flow.constants) for draw in draws)

    def picks_channels(self, op: Op) -> bool:
        return op.type == "GatherV2" and self.flow.constants.number(op.inputs[2]) == -1

    def picks_pixels(self, op: Op) -> bool:
        """Return whether the op gathers pixels by position, as a hand-written warp does."""
        axis = self.flow.constants.number(op.inputs[2]) if op.type == "GatherV2" else None
        return op.type == "GatherNd" or axis in (1, -2, -3)

    def _shuffles_data(self, draw: Op) -> bool:
        """Return whether the op shuffles data, rather than a list of settings such as scales."""
        behind = self.flow.upstream(draw.inputs) if draw.distribution is Distribution.SHUFFLE else ()
        return any(self.program.ops[name].type in SOURCES for name in behind)

    def _find_output(self) -> Tensor | None:
        """Return the last tensor before the image reaches a queue, the model, or a batch of other images."""
        flow, wiring = self.flow, self.program.wiring
        leading_to_randomised = wiring.upstream(self.randomised)
        joins = {
            op.name
            for op in flow.in_order(self.reached - leading_to_randomised)
            if any(tensor.node in self.foreign and tensor != self.entry.tensor for tensor in flow.carried(op))
            and not self.joins_side_by_side(op)
        }
        own = flow.downstream(self.entry.tensor, stop_at=joins)
        changed = own & wiring.downstream(self.randomised) if self.randomised else own

        randomised_behind = flow.upstream_among(self.randomised)

        def rank(op: Op) -> tuple[int, int, int]:
            readers = self.program.readers[op.name]
            taken = [(r, index) for r, index in readers if r.type in SINKS or r.name in joins | flow.model_ops]
            taken = [(r, index) for r, index in taken if r.type not in op_types.SUMMARIES]
            use = 2 if taken else int(not readers)
            first_among_results = -min((index for _, index in taken), default=0)
            return len(randomised_behind[op.name]), use, first_among_results

        ends = [op for op in flow.in_order(changed) if flow.runs_once(op.output) and op.type != "Switch"]
        if not ends:
            return None
        last = max(reversed(ends), key=rank)
        while last.type in _TRAILING and last.inputs[0].node in changed and last.inputs[0].port == 0:
            last = self.program[last.inputs[0]]
        return last.output

    def _end_at(self, output: Tensor) -> None:
        """Trace the route to this output, in the declared layout or else the one that the fewest ops contradict."""
        self.output = output
        self._try_layout(min(self._entry_layouts(), key=lambda layout: self._try_layout(layout, output)), output)

    def _entry_layouts(self) -> list[str]:
        shape = self.entry.shape
        return [self.entry.layout or layout_of(shape)] if shape and len(shape) >= 2 else ["HWC", "NHWC"]

    def _try_layout(self, layout: str, output: Tensor) -> int:
        """Trace the route with this input layout, and return the number of ops that contradict the layout."""
        self.layouts = {self.entry.tensor.node: layout}
        for op in self.flow.in_order(self.reached):
            self.layouts[op.name] = layout_after(op, self.layout_before(op), self.flow.constants)
        flags = {op.output: np.array(True) for op in self.program if is_flag(op)}
        self.constants = Arithmetic(self.program, flags, {name: len(axes) for name, axes in self.layouts.items()})
        self._trace_back(output)
        return sum(contradicts(op, self.layout_before(op), self.constants) for op in self.flow.in_order(self.when))

    def _trace_back(self, output: Tensor) -> None:
        self.when = {output.node: frozenset()} if output.node in self.reached else {}
        pending = list(self.when)
        while pending:
            op = self.program.ops[pending.pop()]
            for index in self.flow.carriers(op):
                source = op.inputs[index]
                conditions = self.variable_conditions(
                    [*self.flow.branches.of(source), *self.conditions_to_pass(op, index)]
                )
                if conditions is None or source.node not in self.reached:
                    continue
                # An op that is used in several branches keeps only the conditions that they have in common.
                when = self.when[op.name] | conditions
                # The ops before a Case with a single branch are not part of that branch.
                if op.type in op_types.SWITCHES:
                    when -= self.flow.branches.only_cases.intersection(self.flow.branches.of(Tensor(op.name, 1))[-1:])
                when &= self.when.get(source.node, when)
                if when != self.when.get(source.node):
                    self.when[source.node] = when
                    pending.append(source.node)

    def variable_conditions(self, conditions: list[Condition]) -> When | None:
        """Return the conditions that are not constant, or None if one of them is always false."""
        variable = set()
        for condition in conditions:
            value = self.constants.value(*condition.selector)
            if value is None or value.size != 1:
                variable.add(condition)
            elif branch_numbers(value, self.flow.branches.widths.get(condition.selector)).item() != condition.branch:
                return None
        return frozenset(variable)

    def conditions_to_pass(self, op: Op, index: int) -> list[Condition]:
        """Return the condition under which a Select, or a product with a random 0 or 1, passes this input on."""
        if op.type in op_types.SELECTS and self._is_random_choice(op.inputs[0]):
            return [Condition(Selector(self.program.origin(op.inputs[0])), int(index == 1))]
        if op.type == "Mul" and len(op.inputs) == 2 and self._is_random_choice(op.inputs[1 - index]):
            return [Condition(Selector(self.program.origin(op.inputs[1 - index])), 1)]
        return []

    def _is_random_choice(self, tensor: Tensor) -> bool:
        """Return whether the tensor is a random true or false (or 1 or 0) that applies to the whole image."""
        variates = [] if self.has_pixels(tensor) else self.constants.variates(tensor)
        if not variates or any(is_per_pixel(self.program.ops[v.stream], self.constants) for v in variates):
            return False
        if self.program.dtype(self.program.origin(tensor)) == "bool":
            return True
        swept = sweep(variates[0], self.constants, points=1000) if len(variates) == 1 else None
        values = swept.arithmetic.value(tensor) if swept else None
        return values is not None and bool(np.isin(values, (0, 1)).all())


def _has_image_shape(entry: ImageInput) -> bool:
    shape, channels = entry.shape or (), entry.channels
    if len(shape) < 3 or channels is None:
        return False
    sides = [size for axis, size in zip(layout_of(shape), shape, strict=True) if axis in "HW"]
    # With other channel counts, only the side lengths distinguish an image from a batch of sequences or boxes.
    are_sides = all(side and side >= max(channels, 8) for side in sides) or (len(shape) == 4 and sides == [None, None])
    return channels in (1, 3) or are_sides
