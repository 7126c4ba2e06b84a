"""The Plan: all that is needed to run one pipeline, as plain data that any worker can take.

Steps and decisions are told apart by their ids, which are names of nodes. Their titles are only for people.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from tfexplore.augment.step_kinds import Change, Effect, Quantity, StepKind
from tfexplore.graph.tensors import Array, Shape, Tensor
from tfexplore.program.arithmetic import Arithmetic, Variate
from tfexplore.program.branches import Condition, Selector
from tfexplore.program.distributions import branch_number
from tfexplore.program.program import Op, Program

When: TypeAlias = frozenset[Condition]
Picks: TypeAlias = dict[str, int]  # a path: for each decision's id, the index of an option
Choices: TypeAlias = dict[str, str]  # the same in words: for each decision's name, the label of an option

BOXES = "boxes"  # Labels and audits depend on this annotation in particular.


class Collected(NamedTuple):
    """What a loop puts in a list for each image, and the tensor that is made of that list."""

    each: Tensor
    stacked: Tensor


class RandomParameter(NamedTuple):
    """A draw that sets an amount, and the arithmetic that scales it to its range."""

    quantity: Quantity
    draw: str
    amount: Tensor
    operands: tuple[Tensor, ...] = ()
    collected: Collected | None = None  # if a loop draws it


class Corner(NamedTuple):
    """Where a crop begins: a vector, and the positions in it of the top and the left."""

    tensor: Tensor
    top: int | None
    left: int | None


@dataclass(eq=False)
class PlannedStep:
    """What is known of a step before it runs."""

    id: str
    effect: Effect
    source: Tensor  # the image before it
    tensor: Tensor  # and after it
    layout: str
    node: str  # in the user's graph
    function: str | None
    when: When = frozenset()
    parameters: tuple[RandomParameter, ...] = ()
    corner: Corner | None = None
    # For each annotation, the tensors that may hold it after this step, starting with the most likely.
    annotations: dict[str, tuple[Tensor, ...]] = field(default_factory=dict)
    draws: tuple[str, ...] = ()  # the ops that set it or choose it: random ones, and Python callbacks
    fixed_draws: tuple[str, ...] = ()  # and those whose seed is a constant
    cached_by: str | None = None  # the stage of a data set that stores its result

    @property
    def kind(self) -> StepKind:
        return self.effect.kind

    @property
    def title(self) -> str:
        return self.effect.title

    @property
    def is_random(self) -> bool:
        return bool(self.draws)


@dataclass(eq=False)
class Option:
    """One way that a decision can go."""

    branches: dict[Selector, int]
    probability: float | None = None
    examples: Array | None = None  # draws that lead here; without any, the selectors are overridden to force it
    label: str = ""
    plain_label: str = ""
    contents: list[Item] = field(default_factory=list)

    def agrees_with(self, branches: Mapping[Selector, int]) -> bool:
        return all(self.branches.get(selector, branch) == branch for selector, branch in branches.items())


@dataclass(eq=False)
class Decision:
    """All the forks on one draw, or on one test of the data."""

    id: str
    is_chance: bool
    cases: dict[Selector, int | None]  # its selectors; for a case index, the number of cases
    guard: When
    position: int
    options: list[Option] = field(default_factory=list)
    variate: Variate | None = None
    question: str = ""  # what its predicate asks
    name: str = ""
    plain_name: str = ""  # from the plain titles of its steps
    is_yes_or_no: bool = False  # if so, "yes" is the first option
    parent: Decision | None = None

    def options_under(self, when: When) -> list[Option] | None:
        """The options that these conditions allow; None if they say nothing of this decision."""
        relevant = {selector: branch for selector, branch in when if selector in self.cases}
        if not relevant:
            return None
        return [option for option in self.options if relevant.items() <= option.branches.items()]

    def option_for(self, draw: Array, arithmetic: Arithmetic) -> Option | None:
        """The option that this value of the decision's draw leads to."""
        given = arithmetic.given(lambda _: draw)
        values = {selector: given.value(*selector) for selector in self.cases}
        return self.option_at({selector: value for selector, value in values.items() if value is not None})

    def option_at(self, values: Mapping[Selector, Array]) -> Option | None:
        """The option that these values of the selectors mean."""
        if not values:
            return None
        branches = {selector: branch_number(value.flat[0], self.cases[selector]) for selector, value in values.items()}
        return next((option for option in self.options if option.agrees_with(branches)), None)


Item: TypeAlias = PlannedStep | Decision


class Port(NamedTuple):
    """Where something enters and leaves the pipeline, and in what form it must enter."""

    entry: Tensor
    output: Tensor
    dtype: str
    shape: Shape | None
    layout: str = ""
    output_layout: str = ""
    is_ragged: bool = False  # then the entry is its values, and the ports before that are its row splits

    @property
    def ragged_rank(self) -> int:
        return self.entry.port if self.is_ragged else 0

    def length(self, axis: str) -> int | None:
        """Return the length that the graph requires for an axis of the layout, or None if it is dynamic."""
        if axis == "C" and axis not in self.layout:
            return 1
        return dict(zip(self.layout, self.shape or (), strict=False)).get(axis)

    def size_for(self, image: Array) -> tuple[int, int]:
        """Return the height and width that an image must have to enter here."""
        return self.length("H") or image.shape[0], self.length("W") or image.shape[1]


@dataclass
class AnnotationPlan:
    """The route of one annotation. `annotations/base.py` adds the behaviour of each type."""

    port: Port
    ends: list[Tensor]  # where it may leave the pipeline, starting with the latest
    carriers: dict[str, list[Tensor]]  # for each op that carries it, the inputs that it comes from


@dataclass
class Plan:
    program: Program
    image: Port
    annotations: dict[str, AnnotationPlan]  # by name
    labels: Port | None
    partners: list[Port]  # other images, which are blended with this one
    missing_inputs: list[Port]  # other inputs, which the file does not hold
    white: float  # the value of a white pixel at the entry
    input_step: PlannedStep
    steps: list[PlannedStep]
    outline: list[Item]  # the steps and decisions as a tree
    decisions: list[Decision]
    decoder: Op | None  # if its settings make it give other pixels than any decoder would
    batching: list[str]  # the ops that stand for a batch() on the way
    runs_python: bool  # whether it has callbacks that may run, which they can only in the user's own process
    repeats: bool  # whether a loop works on the same image again, rather than on the next of a batch
    notes: list[str] = field(default_factory=list)

    @property
    def ports(self) -> list[Port]:
        """Those through which the sample passes."""
        return [port for port in (self.image, *(each.port for each in self.annotations.values()), self.labels) if port]

    @property
    def boxes(self) -> Port | None:
        return self.annotations[BOXES].port if BOXES in self.annotations else None

    @property
    def moving_steps(self) -> list[PlannedStep]:
        return [step for step in self.steps if step.kind.may_move_pixels]

    @cached_property
    def draw_keys(self) -> list[str]:
        """The keys that `draws=` accepts: the outputs of random ops, and the selectors of decisions."""
        random = [tensor for op in self.program if op.stream for tensor in op.outputs]
        selectors = [selector.tensor for decision in self.decisions for selector in decision.cases]
        return list(map(str, random + selectors))

    @property
    def mixes_images(self) -> bool:
        return any(step.kind.change is Change.MIX for step in self.steps)

    def options_containing(self, step: PlannedStep) -> list[tuple[Decision, Option]]:
        """The options that a step is directly in; none for a step that every run takes."""
        return [(d, option) for d in self.decisions for option in d.options if step in option.contents]

    def picks_leading_to(self, step: PlannedStep) -> Picks:
        return {decision.id: decision.options.index(option) for decision, option in self.options_containing(step)[:1]}

    def takes(self, step: PlannedStep, picks: Picks) -> bool:
        holding = self.options_containing(step)
        return not holding or any(picks.get(d.id) == d.options.index(option) for d, option in holding)

    def choices(self, picks: Picks) -> Choices:
        return {d.name: d.options[picks[d.id]].label for d in self.decisions if d.id in picks}


class TimedPath(NamedTuple):
    """What one run cost."""

    picks: Picks
    op_ms: dict[str, float]
    notes: list[str]


class Serving(NamedTuple):
    """A signature whose outputs depend on random steps."""

    signature: str
    nodes: list[str]
