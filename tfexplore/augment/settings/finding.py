"""Finds a pipeline's settings, from the ops that read each constant."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tfexplore.augment.model import Decision, Item, Plan, PlannedStep
from tfexplore.augment.paths import steps_of_ops
from tfexplore.augment.settings.setting import Setting, Slot, plain
from tfexplore.augment.step_kinds import Quantity
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Distribution
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.arithmetic import Arithmetic, Variate
from tfexplore.program.distributions import sweep
from tfexplore.program.program import Op, Program

_UNIT, _POSITIVE = (0.0, 1.0), (0.0, math.inf)
_SEARCH = "tf.image.sample_distorted_bounding_box"
_ANGLE_UNITS = {"radians": 1, "degrees": math.pi / 180, "turns of 360°": 2 * math.pi, "turns of 180°": math.pi}
_FIXED_AMOUNTS = {
    op_types.OpSet(r"Mul|AdjustContrast(v2)?|AdjustSaturation"): {0: "factor", 1: "factor"},
    op_types.OpSet(r"Add(V2)?|AdjustHue"): {0: "amount added", 1: "amount added"},
    op_types.OpSet("Sub"): {1: "amount subtracted"},
    op_types.OpSet("RealDiv"): {1: "divisor"},
    op_types.OpSet("Pow"): {1: "exponent"},
}
_BETWEEN_RATIO_AND_TEST = (
    op_types.REDUCTIONS | op_types.RESHAPES | op_types.SELECTS | op_types.OpSet("Transpose|Identity")
)


def settings_of(plan: Plan, program: Program) -> list[Setting]:
    """Return the settings in outline order. `program` is the plan's host program, which knows the graph's nodes."""
    found: dict[str, Setting] = {}
    for setting in _Finder(plan, program).among(plan.outline):
        if all(slot.op.node for slot in setting.slots):
            found.setdefault(setting.id, setting)
    return list(found.values())


class _Finder:
    def __init__(self, plan: Plan, program: Program) -> None:
        self.plan, self.program, self.constants = plan, program, Arithmetic(program)
        self.ops: dict[PlannedStep, list[Op]] = defaultdict(list)
        for op, step in sorted(steps_of_ops(plan, program).items(), key=lambda pair: program.position[pair[0].name]):
            self.ops[step].append(op)
        selectors = [selector.tensor.node for decision in plan.decisions for selector in decision.cases]
        self.choice_streams = {each.stream for name in selectors for each in self.constants.variates(Tensor(name))}
        self.boxes = program.wiring.downstream([plan.boxes.entry.node]) if plan.boxes else set()

    def among(self, items: Sequence[Item]) -> Iterator[Setting]:
        for item in items:
            if isinstance(item, PlannedStep):
                yield from self.of_step(item)
            else:
                yield from self.of_decision(item)
                for option in item.options:
                    yield from self.among(option.contents)

    def slot(self, op: Op, index: int, element: int = 0) -> Slot | None:
        """Return the slot for an input of the op, or None if that input is not a numeric constant."""
        value = self.constants.value(op.inputs[index])
        is_plain = value is not None and value.dtype.kind in "fiu" and value.size > element
        return Slot(op, index, np.asarray(value), element) if is_plain else None

    def of_decision(self, decision: Decision) -> Iterator[Setting]:
        steps = (item for option in decision.options for item in option.contents if isinstance(item, PlannedStep))
        make = partial(_setting, decision.id, next(steps, None), decision.name)
        variates = [decision.variate] if decision.variate else self.constants.variates(*next(iter(decision.cases)))
        draws = [self.program.ops[variate.stream] for variate in variates]
        thresholds = self.thresholds(decision.variate) if decision.variate else []
        for position, slots in enumerate(thresholds, start=1):
            in_code = "the threshold for the random value"
            setting = make(f"{decision.id}:threshold_{position}", f"threshold {position}", slots, in_code)
            slope = self.threshold_slope(decision, slots) if len(thresholds) == 1 else None
            if slope and (probability := decision.options[0].probability) is not None:
                setting = replace(setting, id=f"{decision.id}:probability", name="probability", value=probability)
                setting = replace(setting, bounds=_UNIT, slope=slope, limits_strength=True)
            yield setting
        for draw in draws:
            if draw.distribution is Distribution.CATEGORICAL and (logits := self.slot(draw, 0)):
                for case in range(logits.stored.size):
                    slots = [logits._replace(element=case)]
                    yield make(f"{draw.name}:logit_{case}", f"log weight of case {case}", slots, f"logits[{case}]")
            elif draws[1:] and not self.is_unit_range(draw):  # In Keras, the probability is random too.
                yield from self.range_of(draw, "probability", make)

    def thresholds(self, variate: Variate) -> list[list[Slot]]:
        """Return the constants that a random value is compared with, grouped by value."""
        by_value: dict[float, list[Slot]] = defaultdict(list)
        sharing = [op.name for op in self.plan.program if op.stream == variate.stream]
        for name in sorted(self.plan.program.wiring.downstream(sharing), key=self.program.position.__getitem__):
            op = self.program.ops[name]
            for index in (0, 1) if op.type in op_types.ORDERINGS else ():
                slot = self.slot(op, index)
                if slot and slot.stored.size == 1 and self.constants.variates(op.inputs[1 - index]) == [variate]:
                    by_value[slot.stored.item()].append(slot)
        return [by_value[value] for value in sorted(by_value)]

    def threshold_slope(self, decision: Decision, slots: list[Slot]) -> float | None:
        """Return the change in the threshold that adds 1 to the probability of "yes", or None if it is not linear."""
        op, index = slots[0].op, int(slots[0].key)
        swept = sweep(decision.variate, self.constants, points=1000) if decision.variate else None
        if swept is None or len(decision.options) != 2 or slots[0].stored.dtype.kind != "f":
            return None
        drawn = np.asarray(swept.arithmetic.value(op.inputs[1 - index]), float).ravel()
        span = plain(np.float32(round(np.ptp(drawn) * 1000 / 999, 5)))
        taken = []
        for threshold in (drawn.min() - 1, drawn.max() + 1):
            known = {self.program.origin(slot.op.inputs[int(slot.key)]): np.array(threshold) for slot in slots}
            taken.append(decision.option_for(swept.values[:1], Arithmetic(self.program, known)))
        is_even = np.allclose(np.diff(np.sort(drawn)), span / 1000, rtol=0.05)
        if not is_even or taken[0] is taken[1]:
            return None
        return span if taken[1] is decision.options[0] or taken[0] is decision.options[1] else -span

    def of_step(self, step: PlannedStep) -> Iterator[Setting]:
        make = partial(_setting, step.id, step, step.title)
        labels = {parameter.draw: parameter.quantity.noun for parameter in step.parameters}
        causes = [self.program.ops[name] for name in step.draws]
        draws = [op for op in causes if op.stream and op.stream not in self.choice_streams]
        yield from (each for op in draws if op.type in op_types.CROP_SAMPLERS for each in self.of_search(op, make))
        ranged = [op for op in draws if self.range_ends(op) and not (draws[1:] and self.is_unit_range(op))]
        for position, draw in enumerate(ranged, start=1):
            label = labels.get(draw.name, "noise") + (f", draw {position}" if ranged[1:] else "")
            is_angle = labels.get(draw.name) == Quantity.ANGLE.noun
            yield from self.range_of(draw, label + (self.angle_unit(draw) if is_angle else ""), make)
        for op in self.ops[step]:
            if op.name in self.boxes:
                yield from self.box_threshold(op, make)
            if op.output == step.tensor or (step.kind.only_recodes and step.source in op.inputs):
                yield from self.fixed_amounts(op, make)

    def angle_unit(self, draw: Op) -> str:
        """Return text such as " (degrees)", from the factor between the op's range and the sine that reads it."""
        later = self.program.wiring.downstream([draw.name])
        sine = next((op for op in self.plan.program if op.type in ("Sin", "Cos", "Tan") and op.name in later), None)
        ends = {name: slots[0].stored.item() for name, slots in self.range_ends(draw).items()}
        width = ends.get("stddev") or ends.get("span") or ends.get("maxval", 0) - ends.get("minval", 0)
        values = self.constants.given(lambda _: np.zeros(1)), self.constants.given(lambda _: np.ones(1))
        angles = [each.value(sine.inputs[0]) for each in values] if sine else [None]
        if not width or angles[0] is None or angles[1] is None:
            return ""
        radians = float(np.abs(angles[1] - angles[0]).max())
        radians /= 1 if draw.distribution is Distribution.UNIFORM_INT else width
        return next(
            (f" ({unit})" for unit, size in _ANGLE_UNITS.items() if math.isclose(radians, size, rel_tol=0.01)), ""
        )

    def range_ends(self, draw: Op) -> dict[str, list[Slot]]:
        """Return the slots of a random op's range, by the name of the argument.

        TensorFlow computes a random float as value * (maxval - minval) + minval, or as value * stddev + mean.
        """
        if draw.type in op_types.CROP_SAMPLERS:
            return {}
        if draw.distribution is Distribution.UNIFORM_INT:
            low, high = (self.slot(draw, len(draw.inputs) - back) for back in (2, 1))
            return {"minval": [low], "maxval": [high]} if low and high else {}
        product, by = self.only_reader(draw, "Mul")
        if product is None:
            return {}
        total, plus = self.only_reader(product, "Add", "AddV2")
        span, offset = self.program[product.inputs[by]], self.slot(total, plus) if total else None
        if draw.distribution is not Distribution.UNIFORM:
            found = {"stddev": [self.slot(product, by)], "mean": [offset]}
        elif span.type == "Sub" and total and span.inputs[1] == total.inputs[plus]:
            found = {"minval": [self.slot(span, 1), offset], "maxval": [self.slot(span, 0)]}
        else:  # TensorFlow omits a minval of 0, and an optimiser may have folded the subtraction.
            found = {"minval": [offset], "span" if total else "maxval": [self.slot(product, by)]}
        scalars = (name for name, slots in found.items() if all(slot and slot.stored.size == 1 for slot in slots))
        return {name: list(filter(None, found[name])) for name in scalars}

    def only_reader(self, op: Op, *types: str) -> tuple[Op | None, int]:
        """Return the op's only reader if it has one of these types, and the index of that reader's other input."""
        readers = [(reader, index) for reader, index in self.program.readers[op.name] if reader.type != "Shape"]
        return (readers[0][0], 1 - readers[0][1]) if len(readers) == 1 and readers[0][0].type in types else (None, 0)

    def is_unit_range(self, draw: Op) -> bool:
        """Return whether the random op keeps its default range, as it does when later arithmetic scales it."""
        ends = {name: slots[0].stored.item() for name, slots in self.range_ends(draw).items()}
        return ends in ({}, {"minval": 0, "maxval": 1}, {"maxval": 1})

    def range_of(self, draw: Op, label: str, make: Callable[..., Setting]) -> Iterator[Setting]:
        ends = self.range_ends(draw)
        if any(slots[0].stored.item() >= 2**31 - 1 for slots in ends.values()):  # This is a crop's raw offset.
            return
        names = {"minval": f"lowest {label}", "maxval": f"highest {label}", "span": f"span of the {label}"}
        names |= {"stddev": f"deviation of the {label}", "mean": f"mean of the {label}"}
        for end, slots in ends.items():
            setting = make(f"{draw.name}:{end}", names[end], slots, f"the {end} of the random op")
            setting = replace(setting, limits_strength=end != "mean")
            yield replace(setting, below=f"{draw.name}:maxval") if end == "minval" and "maxval" in ends else setting

    def of_search(self, op: Op, make: Callable[..., Setting]) -> Iterator[Setting]:
        def attr(name: str, default: Any, element: int = 0) -> Slot:
            value = op.attr(name, default)
            return Slot(op, name, np.array(value, np.int64 if isinstance(value, int) else np.float32), element)

        covered = self.slot(op, 2) if op.inputs[2:] else attr("min_object_covered", 0.1)
        if covered:
            in_code = f"min_object_covered of {_SEARCH}"
            setting = make(f"{op.name}:min_object_covered", "least coverage of a box", [covered], in_code)
            yield replace(setting, bounds=_UNIT)
        for name, default, words, bounds in (
            ("area_range", [0.05, 1.0], ("smallest area", "largest area"), _UNIT),
            ("aspect_ratio_range", [0.75, 1.33], ("lowest aspect ratio", "highest aspect ratio"), _POSITIVE),
        ):
            for end in (0, 1):
                entry = f"{name}[{end}]"
                setting = make(f"{op.name}:{entry}", words[end], [attr(name, default, end)], f"{entry} of {_SEARCH}")
                setting = replace(setting, limits_strength=entry == "area_range[0]")
                yield replace(setting, bounds=bounds, below=None if end else f"{op.name}:{name}[1]")
        yield make(f"{op.name}:max_attempts", "attempts", [attr("max_attempts", 100)], f"max_attempts of {_SEARCH}")

    def box_threshold(self, op: Op, make: Callable[..., Setting]) -> Iterator[Setting]:
        """Yield the constant that the boxes are tested against.

        It is an overlap if the test is a / b > c or a > c * b.
        """
        make_threshold = partial(make, f"{op.name}:threshold", in_code="the threshold for dropping boxes")
        for index in (0, 1) if op.type in op_types.ORDERINGS else ():
            side, other = (self.program[op.inputs[which]] for which in (index, 1 - index))
            is_product = side.type == "Mul" and side.name in self.boxes and other.name in self.boxes
            slot = self.slot(side, 0) or self.slot(side, 1) if is_product else self.slot(op, index)
            if not slot or slot.stored.size != 1 or slot.stored.dtype.kind != "f":
                continue
            if is_product or self.is_ratio(other):
                yield replace(make_threshold("overlap below which a box is dropped", [slot]), bounds=_UNIT)
            elif slot.stored.item() not in (0, 1):
                yield make_threshold("limit at which a box is dropped", [slot])

    def is_ratio(self, op: Op) -> bool:
        def sources(source: Op) -> list[Op]:
            return [self.program[tensor] for tensor in source.inputs if source.type in _BETWEEN_RATIO_AND_TEST]

        divisions = (each for each in reach([op], sources) if each.type in op_types.DIVISIONS)
        return any(division.inputs[1].node in self.boxes for division in divisions)

    def fixed_amounts(self, op: Op, make: Callable[..., Setting]) -> Iterator[Setting]:
        names = next((names for types, names in _FIXED_AMOUNTS.items() if op.type in types), {})
        for index, name in names.items():
            if (slot := self.slot(op, index)) and slot.stored.size <= 4 and slot.stored.any():
                for element in range(slot.stored.size):
                    words = f"{name}, channel {element}" if slot.stored.size > 1 else name
                    yield make(f"{op.name}:{index}[{element}]", words, [slot._replace(element=element)], f"the {words}")


def _setting(
    owner: str, step: PlannedStep | None, title: str, id_: str, name: str, slots: list[Slot], in_code: str
) -> Setting:
    return Setting(id_, owner, step, title, name, plain(slots[0].stored.flat[slots[0].element]), tuple(slots), in_code)
