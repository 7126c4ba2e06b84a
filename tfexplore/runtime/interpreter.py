"""Walks a Program op by op, keeping every value. Only control flow is ours. Belongs in the worker."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime import kernels, sampling
from tfexplore.runtime.allowed import refusal
from tfexplore.runtime.kernels import Kernel, Value
from tfexplore.runtime.program import FED, SWITCHES, Op, Program
from tfexplore.runtime.schedule import Loop, schedule
from tfexplore.runtime.tensor_arrays import tensor_array_kernel

_PASSING = frozenset({"Identity", "Enter", "Exit", "NextIteration", "LoopCond", "PlaceholderWithDefault"})
_KEPT_ITERATIONS = 32

Values: TypeAlias = dict[str, Sequence[Value]]  # an op that is absent, or a port that is None, is dead
Steering: TypeAlias = Callable[[Op, Array, np.random.Generator], Array]


class Blocked(NamedTuple):
    """Stands for the value of an op that could not run, and of all that depend on it."""

    node: str
    reason: str


@dataclass
class Chance:
    """Where a run's randomness comes from: `pinned` values, else the seed; `steer` may change an op's first draw."""

    seed: int
    pinned: Mapping[str, Array] = field(default_factory=dict)
    steer: Steering | None = None


@dataclass
class Execution:
    values: Values = field(default_factory=dict)
    iterations: list[tuple[Loop, Values]] = field(default_factory=list)  # the first few of each loop
    draws: dict[str, Array] = field(default_factory=dict)


def draw_key(tensor: Tensor, firing: int = 0) -> str:
    """The name of a draw. In a loop, the second and later ones are numbered."""
    return f"{tensor}#{firing + 1}" if firing else str(tensor)


class Interpreter:
    """Prepares a Program once, to run it many times."""

    def __init__(self, program: Program) -> None:
        self.block = schedule(program)
        self.kernels = {op.name: _prepare(op) for op in program if not op.stream}
        self.samplers = {op.name: sampling.sampler(op) for op in program if op.stream}

    def run(self, feeds: Mapping[Tensor, Array], chance: Chance) -> Execution:
        walk = _Walk(self, feeds, chance)
        walk.run(self.block)
        return walk.execution


def _prepare(op: Op) -> Kernel:
    def blocked(reason: str) -> Kernel:
        return lambda _: _Poison(Blocked(op.name, reason))

    if op.kind in _PASSING:
        return lambda inputs: inputs[:1]
    if op.kind in SWITCHES:
        return lambda inputs: _switch(op, *inputs)
    if op.kind in ("NoOp", FED):
        return lambda _: ()
    if reason := refusal(op.kind):
        return blocked(f"its op {op.kind} {reason}")
    try:
        if op.kind == "Const":
            value = [kernels.constant(op.attr("value"))]
            return lambda _: value
        return tensor_array_kernel(op.kind) or kernels.kernel(op)
    except (TfExploreError, *kernels.KERNEL_ERRORS) as error:
        return blocked(kernels.plain_message(error))


def _switch(op: Op, data: Value, choice: Value) -> list[Value]:
    count = 2 if op.kind == "Switch" else op.attr("num_outs")
    if isinstance(choice, Blocked):
        return [choice] * count
    taken = int(np.asarray(choice).all()) if op.kind == "Switch" else int(choice)
    return [data if port == (taken if 0 <= taken < count else count - 1) else None for port in range(count)]


class _Poison(list[Value]):
    """The outputs of a blocked op, however many are asked for."""

    def __init__(self, cause: Blocked) -> None:
        super().__init__([cause] * 64)


class _Walk:
    def __init__(self, interpreter: Interpreter, feeds: Mapping[Tensor, Array], chance: Chance) -> None:
        self.interpreter, self.chance = interpreter, chance
        self.execution = Execution()
        self.values = self.execution.values
        self.firings: Counter[str] = Counter()
        self.fed: dict[str, dict[int, Value]] = {}
        for tensor, value in feeds.items():
            self.fed.setdefault(tensor.node, {})[tensor.port] = kernels.constant(value)

    def run(self, block: list[Op | Loop]) -> None:
        for item in block:
            if isinstance(item, Loop):
                self.repeat(item)
            elif item.kind == "Merge":
                self.merge(item)
            elif (inputs := self.live_inputs(item)) is not None:
                self.values[item.name] = self.fire(item, inputs)

    def value(self, tensor: Tensor) -> Value | None:
        outputs = self.values.get(tensor.node, ())
        return outputs[tensor.port] if tensor.port < len(outputs) else None

    def live_inputs(self, op: Op) -> list[Value] | None:
        for name in op.controls:
            if name not in self.values:
                return None
        inputs = []
        for tensor in op.inputs:
            if (value := self.value(tensor)) is None:
                return None
            inputs.append(value)
        return inputs

    def merge(self, op: Op) -> None:
        live = [value for value in map(self.value, op.inputs) if value is not None]
        if live and op.name in self.fed:
            self.values[op.name] = self.fire(op, live)
        elif live:
            self.values[op.name] = [next((value for value in live if isinstance(value, Blocked)), live[0])]

    def fire(self, op: Op, inputs: list[Value]) -> Sequence[Value]:
        if given := self.fed.get(op.name):
            return [given.get(port) for port in range(max(given) + 1)]
        # A blocked value may pass through a Switch, which keeps the untaken branch dead.
        cause = None if op.kind in SWITCHES else next((v for v in inputs if isinstance(v, Blocked)), None)
        if cause := cause or self.failed_check(op):
            return _Poison(cause)
        try:
            return self.draw(op, inputs) if op.stream else self.interpreter.kernels[op.name](inputs)
        except kernels.KERNEL_ERRORS as error:
            return _Poison(Blocked(op.name, f"its op {op.kind} failed: {kernels.plain_message(error)}"))

    def failed_check(self, op: Op) -> Blocked | None:
        for name in op.controls:
            if isinstance(outputs := self.values.get(name), _Poison):
                cause: Blocked = outputs[0]
                return cause
        return None

    def draw(self, op: Op, inputs: list[Value]) -> list[Value]:
        firing, stream = self.firings[op.name], op.stream or op.name
        self.firings[op.name] += 1
        random = sampling.generator(self.chance.seed, stream, firing)
        drawn = self.interpreter.samplers[op.name](random, inputs)
        for port, value in enumerate(drawn):
            key = draw_key(Tensor(op.name, port), firing)
            pinned = self.chance.pinned.get(key, self.chance.pinned.get(draw_key(Tensor(stream, port), firing)))
            if pinned is not None:
                value = np.broadcast_to(np.asarray(pinned, value.dtype), value.shape).copy()
            if self.chance.steer and not firing:
                value = self.chance.steer(op, value, random)
            self.execution.draws[key] = drawn[port] = value
        return [kernels.constant(value) for value in drawn]

    def repeat(self, loop: Loop) -> None:
        for iteration in range(limits.LOOP_ITERATIONS + 1):
            # From the second iteration on, a variable's NextIteration is live, and comes before its Enter.
            carried = {merge.name: self.latest(merge) for merge in loop.variables}
            for name in loop.members:
                self.values.pop(name, None)
            self.values |= {name: [value] for name, value in carried.items() if value is not None}
            self.run(loop.body)
            goes_on = self.value(Tensor(loop.condition))
            if goes_on is None or isinstance(goes_on, Blocked) or not goes_on:
                return
            if iteration < _KEPT_ITERATIONS:
                self.execution.iterations.append((loop, {n: self.values[n] for n in loop.members if n in self.values}))
        raise TfExploreError(
            f"The loop at {loop.condition!r} is still going after the limit of {limits.LOOP_ITERATIONS:,} "
            "iterations. Try another image or seed, or raise tfexplore.limits.LOOP_ITERATIONS."
        )

    def latest(self, merge: Op) -> Value | None:
        return next((v for v in map(self.value, reversed(merge.inputs)) if v is not None), None)
