"""Walks a Program op by op, keeping every value. Only control flow is ours."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.allowed import refusal
from tfexplore.program.loops import Loop, loops_by_exit
from tfexplore.program.program import Op, Program
from tfexplore.runtime.tensorflow import kernels, sampling
from tfexplore.runtime.tensorflow.callbacks import callback_kernel
from tfexplore.runtime.tensorflow.kernels import Kernel, Value
from tfexplore.runtime.tensorflow.tensor_arrays import tensor_array_kernel
from tfexplore.worker import Result

_GIVING_THEIR_INPUT = op_types.IDENTITIES | op_types.LOOP_EDGES | OpSet("LoopCond|PlaceholderWithDefault|Merge")
_KEPT_ITERATIONS = 32

Values: TypeAlias = dict[str, Sequence[Value] | None]  # None is a dead op, or a dead port of a live one
Steering: TypeAlias = Callable[[Op, Array, np.random.Generator], Array]


class Blocked(NamedTuple):
    """Stands for the value of an op that could not run, and of all that depend on it."""

    node: str
    reason: str


@dataclass
class Randomness:
    """Where a run's randomness comes from: `pinned` values, else the seed. `steer` may change an op's first draw."""

    seed: int
    pinned: Mapping[str, Array] = field(default_factory=dict)
    steer: Steering | None = None


@dataclass
class Execution:
    """The values that one run of a Program left behind."""

    values: Values = field(default_factory=dict)
    iterations: list[tuple[Loop, Values]] = field(default_factory=list)  # the first few of each loop
    draws: dict[str, Array] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # that each op took


def draw_key(tensor: Tensor, firing: int = 0) -> str:
    """The name of a draw. In a loop, the second and later ones are numbered."""
    return f"{tensor}#{firing + 1}" if firing else str(tensor)


class Interpreter:
    """Prepares a Program once, to run it many times. `runs_python` is only for the user's own live objects."""

    def __init__(self, program: Program, runs_python: bool = False) -> None:
        self.ops = program.ops
        self.loops = loops_by_exit(program)
        self.kernels = {op.name: _prepare(op, runs_python) for op in program if not op.stream}
        self.selects = {op.name for op in program if op.type in op_types.SELECTS}
        self.callbacks = {op.name for op in program if op.type in op_types.PYTHON_CALLBACKS}
        self.samplers = {op.name: sampling.sampler(op) for op in program if op.stream}

    def run(
        self, outputs: Iterable[Tensor], feeds: Mapping[Tensor, Array], randomness: Randomness, is_lazy: bool = False
    ) -> Execution:
        """TensorFlow computes both sides of a Select. A lazy run skips an unused one, with its draws and errors."""
        walk = _Walk(self, feeds, randomness, is_lazy)
        for output in outputs:
            walk.demand(output.node)
        return walk.execution


class _RefusedError(Exception):
    """Raised in place of running an op."""


def _prepare(op: Op, runs_python: bool) -> Kernel:
    if op.type in _GIVING_THEIR_INPUT:
        return lambda inputs: inputs[:1]
    if op.type in op_types.SWITCHES:
        return lambda inputs: _switch(op, *inputs)
    if op.type in ("NoOp", op_types.FED):
        return lambda _: ()
    if op.type == op_types.CALLBACK_RESULT:
        return lambda inputs: inputs[1:]
    if runs_python and op.type in op_types.PYTHON_CALLBACKS:
        return callback_kernel(op)
    if reason := refusal(op.type):
        return _refusing(f"its op {op.type} {reason}")
    try:
        if op.type == "Const":
            value = [kernels.constant(op.attr("value"))]
            return lambda _: value
        return tensor_array_kernel(op.type) or kernels.kernel(op)
    except (TfExploreError, *kernels.KERNEL_ERRORS) as error:
        return _refusing(kernels.plain_message(error))


def _refusing(reason: str) -> Kernel:
    def refuse(_: Sequence[Value]) -> NoReturn:
        raise _RefusedError(reason)

    return refuse


def _switch(op: Op, data: Value, choice: Value) -> list[Value]:
    count = 2 if op.type == "Switch" else op.attr("num_outs")
    if isinstance(choice, Blocked):
        return [choice] * count
    taken = int(choice) if 0 <= int(choice) < count else count - 1
    return [data if port == taken else None for port in range(count)]


class _BlockedOutputs(list[Value]):
    """The outputs of a blocked op."""

    def __init__(self, op: Op, cause: Blocked) -> None:
        super().__init__([cause] * max(8, len(op.dtypes)))  # an unknown op does not say how many it has


class _Walk:
    """Works back from the outputs, so that a branch that is not taken costs next to nothing."""

    def __init__(
        self, interpreter: Interpreter, feeds: Mapping[Tensor, Array], randomness: Randomness, is_lazy: bool
    ) -> None:
        self.lazy = interpreter.selects if is_lazy else set()
        self.interpreter, self.randomness = interpreter, randomness
        self.execution = Execution()
        self.values = self.execution.values
        self.has_blocked = False
        self.streams = sampling.Streams(randomness.seed)
        self.firings: Counter[str] = Counter()
        self.fed: dict[str, dict[int, Value]] = {}
        for tensor, value in feeds.items():
            self.fed.setdefault(tensor.node, {})[tensor.port] = kernels.constant(value)

    def demand(self, name: str) -> Value | None:
        """Settle an op and all that it needs, and give its first output."""
        ops, values = self.interpreter.ops, self.values
        pending = [] if name in values else [name]
        while pending:
            if len(pending) > len(ops):
                raise TfExploreError(f"The graph has a cycle at {pending[-1]!r} that is no loop. Export it again.")
            op = ops[pending[-1]]
            if op.type == "Merge":
                needed = self.settle_merge(op)
            else:
                needed = self.settle_select(op) if op.name in self.lazy else self.settle(op)
            if needed is None:
                pending.pop()
            else:
                pending.append(needed)
        return (values[name] or [None])[0]

    def settle(self, op: Op) -> str | None:
        """Give the op its value or mark it dead; or name an op that must be settled first."""
        values, inputs = self.values, []
        if op.type == "Exit" and op.name in self.interpreter.loops:
            self.repeat(self.interpreter.loops[op.name])
        for name, port in op.inputs:
            if name not in values:
                return name
            outputs = values[name]
            if outputs is None or port >= len(outputs) or outputs[port] is None:
                values[op.name] = None
                return None
            inputs.append(outputs[port])
        for name in op.controls:
            if name not in values:
                return name
            if values[name] is None:
                values[op.name] = None
                return None
        values[op.name] = self.fire(op, inputs)
        return None

    def settle_select(self, op: Op) -> str | None:
        test = op.inputs[0]
        if test.node not in self.values:
            return test.node
        if (condition := self.tensor(test)) is None or (flags := condition.numpy()).all() != flags.any():
            return self.settle(op)
        side = op.inputs[1 if flags.all() else 2]
        if side.node not in self.values:
            return side.node
        chosen = self.tensor(side)
        # With a short axis, it might yet be stretched to the other side's shape.
        if chosen is None or chosen.ndim < max(3, flags.ndim) or 1 in chosen.shape[-3:] or op.name in self.fed:
            return self.settle(op)
        self.values[op.name] = [chosen]
        return None

    def tensor(self, wanted: Tensor) -> Value | None:
        """None if it is dead or blocked."""
        outputs = self.values[wanted.node] or ()
        value = outputs[wanted.port] if wanted.port < len(outputs) else None
        return None if isinstance(value, Blocked) else value

    def settle_merge(self, op: Op) -> str | None:
        for name, port in op.inputs:
            if name not in self.values:
                return name
            if (outputs := self.values[name]) and port < len(outputs) and outputs[port] is not None:
                self.values[op.name] = self.fire(op, [outputs[port]])
                return None
        self.values[op.name] = None
        return None

    def fire(self, op: Op, inputs: list[Value]) -> Sequence[Value]:
        if given := self.fed.get(op.name):
            return [given.get(port) for port in range(max(given) + 1)]
        if self.has_blocked and (cause := self.blocked_by(op, inputs)):
            return _BlockedOutputs(op, cause)
        try:
            if op.stream:
                return self.draw(op, inputs)
            if op.name in self.interpreter.callbacks:
                return self.call_python(op, inputs)
            return self.timed(op, self.interpreter.kernels[op.name], inputs)
        except _RefusedError as error:
            reason = str(error)
        except kernels.KERNEL_ERRORS as error:
            reason = f"its op {op.type} failed: {kernels.plain_message(error)}"
        self.has_blocked = True
        return _BlockedOutputs(op, Blocked(op.name, reason))

    def timed(self, op: Op, work: Callable[..., Result], *arguments: object) -> Result:
        start = time.perf_counter()
        result = work(*arguments)
        self.execution.seconds[op.name] += time.perf_counter() - start
        return result

    def blocked_by(self, op: Op, inputs: list[Value]) -> Blocked | None:
        # A blocked value may pass through a Switch, which keeps the untaken branch dead.
        read = [] if op.type in op_types.SWITCHES else inputs
        checks = [outputs[0] for name in op.controls if isinstance(outputs := self.values.get(name), _BlockedOutputs)]
        return next((value for value in (*read, *checks) if isinstance(value, Blocked)), None)

    def call_python(self, op: Op, inputs: list[Value]) -> Sequence[Value]:
        self.firings[op.name] += 1
        with sampling.seeding_python(self.streams.start(op.name, self.firings[op.name])):
            return self.timed(op, self.interpreter.kernels[op.name], inputs)

    def draw(self, op: Op, inputs: list[Value]) -> list[Value]:
        firing, stream = self.firings[op.name], op.stream or op.name
        self.firings[op.name] += 1
        random = self.streams.start(stream, firing)
        drawn = self.timed(op, self.interpreter.samplers[op.name], random, [value.numpy() for value in inputs])
        for port, value in enumerate(drawn):
            key = draw_key(Tensor(op.name, port), firing)
            pinned = self.randomness.pinned.get(key, self.randomness.pinned.get(draw_key(Tensor(stream, port), firing)))
            if pinned is not None:
                value = np.broadcast_to(np.asarray(pinned, value.dtype), value.shape).copy()
            if self.randomness.steer and not firing:
                value = self.randomness.steer(op, value, random)
            self.execution.draws[key] = drawn[port] = value
        return [kernels.constant(value) for value in drawn]

    def repeat(self, loop: Loop) -> None:
        """Run a loop until its condition fails, unless that has been done."""
        if loop.condition in self.values:
            return
        for iteration in range(limits.LOOP_ITERATIONS + 1):
            carried = {merge.name: self.demand(merge.inputs[-1 if iteration else 0].node) for merge in loop.variables}
            if 0 < iteration <= _KEPT_ITERATIONS:
                live = {name: outputs for name in loop.members if (outputs := self.values.get(name))}
                self.execution.iterations.append((loop, dict(live)))
            for name in loop.members:
                self.values.pop(name, None)
            self.values.update({name: None if value is None else [value] for name, value in carried.items()})
            goes_on = self.demand(loop.condition)
            if goes_on is None or isinstance(goes_on, Blocked) or not goes_on:
                return
        raise TfExploreError(
            f"The loop at {loop.condition!r} is still going after the limit of {limits.LOOP_ITERATIONS:,} "
            "iterations. Try another image or seed, or end the pipeline before the loop with output=."
        )
