"""The Plan, which holds everything that is needed to run one pipeline, as plain data that any worker can receive.

Steps and decisions are identified by their ids, which are node names. Their titles are only for display.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from tfexplore.augment.step_kinds import Change, Effect, Quantity, StepKind
from tfexplore.graph.tensors import Array, Shape, Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.arithmetic import Arithmetic, Variate
from tfexplore.program.branches import Condition, Selector
from tfexplore.program.distributions import branch_number
from tfexplore.program.program import Op, Program

When: TypeAlias = frozenset[Condition]
Picks: TypeAlias = dict[str, int]  # A path, as the index of an option for each decision id.
Choices: TypeAlias = dict[str, str]  # A path, as the label of an option for each decision name.

BOXES = "boxes"  # Labels and audits depend on this annotation in particular.
KEYPOINTS = "keypoints"


class Collected(NamedTuple):
    """The value that a loop adds to a list for each image, and the tensor that is stacked from that list."""

    each: Tensor
    stacked: Tensor


class RandomParameter(NamedTuple):
    """A random op that sets a parameter of a step, and the arithmetic that scales the value to its range."""

    quantity: Quantity
    draw: str
    amount: Tensor
    operands: tuple[Tensor, ...] = ()
    collected: Collected | None = None  # set if the random op is inside a loop


class Corner(NamedTuple):
    """The vector that holds a crop's offset, and the indices of the top and the left in that vector."""

    tensor: Tensor
    top: int | None
    left: int | None


@dataclass(eq=False)
class PlannedStep:
    """Everything that is known about a step before it runs."""

    id: str
    effect: Effect
    source: Tensor  # the image before the step
    tensor: Tensor  # the image after the step
    layout: str
    node: str  # in the user's graph
    function: str | None
    when: When = frozenset()
    parameters: tuple[RandomParameter, ...] = ()
    corner: Corner | None = None
    # For each annotation, the tensors that may hold it after this step, starting with the most likely.
    annotations: dict[str, tuple[Tensor, ...]] = field(default_factory=dict)
    draws: tuple[str, ...] = ()  # the random ops and Python callbacks that set its parameters or choose its branch
    fixed_draws: tuple[str, ...] = ()  # the random ops whose seed is a constant
    cached_by: str | None = None  # the tf.data stage that caches its result
    takes_batch: bool = False  # whether it is applied to a batch that the data set formed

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
    """One outcome of a decision."""

    branches: dict[Selector, int]
    probability: float | None = None
    examples: Array | None = None  # random values that lead here; without any, forcing overrides the selectors
    label: str = ""
    plain_label: str = ""
    contents: list[Item] = field(default_factory=list)

    def agrees_with(self, branches: Mapping[Selector, int]) -> bool:
        return all(self.branches.get(selector, branch) == branch for selector, branch in branches.items())


@dataclass(eq=False)
class Decision:
    """All the forks that depend on one random value, or on one test of the data."""

    id: str
    is_chance: bool
    cases: dict[Selector, int | None]  # the selectors, each with its number of cases if it is a case index
    guard: When
    position: int
    options: list[Option] = field(default_factory=list)
    variate: Variate | None = None
    question: str = ""  # a description of the predicate, such as "Taller than wide"
    name: str = ""
    plain_name: str = ""  # the name according to the ops alone, which force= also accepts
    is_yes_or_no: bool = False  # If so, "yes" is the first option.
    parent: Decision | None = None

    def options_under(self, when: When) -> list[Option] | None:
        """Return the options that the conditions allow, or None if no condition concerns this decision."""
        relevant = {selector: branch for selector, branch in when if selector in self.cases}
        if not relevant:
            return None
        return [option for option in self.options if relevant.items() <= option.branches.items()]

    def option_for(self, draw: Array, arithmetic: Arithmetic) -> Option | None:
        """Return the option that a random value leads to."""
        given = arithmetic.given(lambda _: draw)
        values = {selector: given.value(*selector) for selector in self.cases}
        return self.option_at({selector: value for selector, value in values.items() if value is not None})

    def option_at(self, values: Mapping[Selector, Array]) -> Option | None:
        """Return the option that these values of the selectors choose."""
        if not values:
            return None
        branches = {selector: branch_number(value.flat[0], self.cases[selector]) for selector, value in values.items()}
        return next((option for option in self.options if option.agrees_with(branches)), None)


Item: TypeAlias = PlannedStep | Decision


class Port(NamedTuple):
    """The tensors where a value enters and leaves the pipeline, and the form in which it must enter."""

    entry: Tensor
    output: Tensor
    dtype: str
    shape: Shape | None
    layout: str = ""
    output_layout: str = ""
    is_ragged: bool = False  # If so, the entry holds the values, and the op's earlier outputs hold the row splits.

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


class NamedOutput(NamedTuple):
    tensor: Tensor
    name: str  # such as "output 'depth'"


class SecondImage(NamedTuple):
    """Another output that is made from the same image."""

    output: NamedOutput
    layout: str
    is_independent: bool  # Both outputs have random geometric steps, and none of their random values are shared.
    is_target: bool  # The two images are the only outputs, so by Keras's convention this one is the target.


class MixedLabels(NamedTuple):
    """The tensors through which the images and their labels enter a mixing step, in corresponding order."""

    output: NamedOutput
    images: list[Tensor]
    labels: list[Tensor]


class OtherOutputs(NamedTuple):
    """The outputs that are neither the image nor an annotation. Only the checks compute them."""

    program: Program  # the plan's ops, and those that these outputs need
    missing_inputs: list[Port]
    batching: list[str]
    second_images: list[SecondImage]
    mixed_labels: MixedLabels | None
    unfollowed: list[NamedOutput]


@dataclass
class Plan:
    program: Program
    image: Port
    annotations: dict[str, AnnotationPlan]  # by name
    labels: Port | None
    partners: list[Port]  # the inputs for other images that are mixed with this one
    missing_inputs: list[Port]  # other inputs, which receive synthetic values
    white: float  # the value of a white pixel at the entry
    input_step: PlannedStep
    steps: list[PlannedStep]
    outline: list[Item]  # the steps and decisions as a tree
    decisions: list[Decision]
    decoder: Op | None  # set if the decoder's settings change the pixels that it returns
    batching: list[str]  # the ops that represent a batch() stage
    runs_python: bool  # True if it has live callbacks, which can run only in the user's own process.
    repeats: bool  # True if a loop processes the same image repeatedly, rather than each image of a batch.
    other_outputs: OtherOutputs

    @property
    def ports(self) -> list[Port]:
        """The ports through which the sample passes."""
        return [port for port in (self.image, *(each.port for each in self.annotations.values()), self.labels) if port]

    @property
    def boxes(self) -> Port | None:
        return self.annotations[BOXES].port if BOXES in self.annotations else None

    @property
    def is_batched(self) -> bool:
        return "N" in self.image.layout or bool(self.batching and "N" in self.image.output_layout)

    def streams_behind(self, tensors: Iterable[Tensor]) -> set[str]:
        """Return the sources of randomness on which the tensors depend, other than through the image's pixels."""

        def inputs(name: str) -> list[str]:
            op = self.program.ops[name]
            return [] if op.stream or op.type == "Shape" else op.needs

        return {
            chance for name in reach((t.node for t in tensors), inputs) if (chance := self.program.ops[name].chance)
        }

    def streams_of(self, steps: Iterable[PlannedStep]) -> set[str]:
        return {self.program.ops[draw].chance or "" for step in steps for draw in step.draws}

    @property
    def geometric_steps(self) -> list[PlannedStep]:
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
        """Return the options that directly contain a step. There are none if every run takes the step."""
        return [(d, option) for d in self.decisions for option in d.options if step in option.contents]

    def picks_leading_to(self, step: PlannedStep) -> Picks:
        return {decision.id: decision.options.index(option) for decision, option in self.options_containing(step)[:1]}

    def takes(self, step: PlannedStep, picks: Picks) -> bool:
        holding = self.options_containing(step)
        return not holding or any(picks.get(d.id) == d.options.index(option) for d, option in holding)

    def choices(self, picks: Picks) -> Choices:
        return {d.name: d.options[picks[d.id]].label for d in self.decisions if d.id in picks}


class TimedPath(NamedTuple):
    """The path of one run, and the time of each op."""

    picks: Picks
    op_ms: dict[str, float]
    notes: list[str]


class Serving(NamedTuple):
    """A signature whose outputs depend on random steps."""

    signature: str
    nodes: list[str]
