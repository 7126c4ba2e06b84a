"""Runs a Program one op at a time, and keeps every value. Only control flow is implemented here.

As in TensorFlow, an op or a tensor is dead if it lies in a branch that was not taken.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np

from tfexplore import limits
from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.allowed import refusal
from tfexplore.program.loops import Loop, loops_by_exit
from tfexplore.program.program import Op, Program
from tfexplore.protos.messages import NodeDef
from tfexplore.runtime.tensorflow import kernels, sampling
from tfexplore.runtime.tensorflow.callbacks import callback_kernel
from tfexplore.runtime.tensorflow.kernels import Kernel, Value
from tfexplore.runtime.tensorflow.tensor_arrays import tensor_array_kernel
from tfexplore.worker import Result

_PASS_THROUGH_OPS = op_types.IDENTITIES | op_types.LOOP_EDGES | OpSet("LoopCond|PlaceholderWithDefault|Merge")
_KEPT_ITERATIONS = 32
_MAX_SHARED_BYTES = 200

Values: TypeAlias = dict[str, Sequence[Value] | None]  # None marks a dead op, or a dead output.
Steering: TypeAlias = Callable[[Op, Array, np.random.Generator], Array]


class Blocked(NamedTuple):
    """Replaces the value of an op that could not run, and of every op that depends on it."""

    node: str
    reason: str


@dataclass
class Randomness:
    """The source of random values: `pinned` if it has them, else the seed. `steer` may replace an op's first value."""

    seed: int
    pinned: Mapping[str, Array] = field(default_factory=dict)
    steer: Steering | None = None


@dataclass
class Execution:
    """The values that one run of a Program computed."""

    values: Values = field(default_factory=dict)
    iterations: list[tuple[Loop, Values]] = field(default_factory=list)  # The first few iterations of each loop.
    draws: dict[str, Array] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # The run time of each op.


def draw_key(tensor: Tensor, repetition: int = 0) -> str:
    """Return the key of a random value in `draws`. In a loop, the second and later values are numbered."""
    return f"{tensor}#{repetition + 1}" if repetition else str(tensor)


class Interpreter:
    """Prepares a Program once and runs it many times. Set `runs_python` only for the user's own live objects."""

    def __init__(self, program: Program, runs_python: bool = False) -> None:
        self.ops = program.ops
        self.loops = loops_by_exit(program)
        self.kernel = cache(partial(_prepare, runs_python=runs_python))  # Many ops are in branches that never run.
        self.selects = {op.name for op in program if op.type in op_types.SELECTS}
        self.callbacks = {op.name for op in program if op.type in op_types.PYTHON_CALLBACKS}
        self.samplers = {op.name: sampling.sampler(op) for op in program if op.stream}

    def run(
        self,
        outputs: Iterable[Tensor],
        feeds: Mapping[Tensor, Array],
        randomness: Randomness,
        is_lazy: bool = False,
        known: Values | None = None,
    ) -> Execution:
        """Run the program, except for the ops whose values are `known` from another run.

        TensorFlow computes both sides of a Select, but a lazy run skips the unused side.
        """
        run = _Run(self, feeds, randomness, is_lazy, known or {})
        for output in outputs:
            run.evaluate(output.node)
        return run.execution


class _RefusedError(Exception):
    """Raised instead of running an op that is not allowed or not supported."""


def _prepare(op: Op, runs_python: bool) -> Kernel:
    if op.type in _PASS_THROUGH_OPS:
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
        proto = op.proto.SerializeToString(deterministic=True)
        # A short proto may still describe a large constant, which the cache must not keep alive.
        is_small = op.type != "Const" or not op.proto.attr["value"].tensor.tensor_shape.dim
        return _shared_kernel(op.type, proto) if is_small and len(proto) <= _MAX_SHARED_BYTES else _kernel(op)
    except (TfExploreError, *kernels.KERNEL_ERRORS) as error:
        return _refusing(kernels.plain_message(error))


@lru_cache(maxsize=4096)
def _shared_kernel(op_type: str, proto: bytes) -> Kernel:
    """Return one kernel for all identical ops, of which an unrolled loop has thousands."""
    return _kernel(Op("", op_type, proto=NodeDef.FromString(proto)))


def _kernel(op: Op) -> Kernel:
    if op.type == "Const":
        value = [kernels.constant(op.attr("value"))]
        return lambda _: value
    return tensor_array_kernel(op.type) or kernels.kernel(op)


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
        super().__init__([cause] * max(8, len(op.dtypes)))  # The number of outputs of an unknown op is not known.


class _Run:
    """One run. It works backwards from the outputs, so a branch that is not taken costs almost nothing."""

    def __init__(
        self,
        interpreter: Interpreter,
        feeds: Mapping[Tensor, Array],
        randomness: Randomness,
        is_lazy: bool,
        known: Values,
    ) -> None:
        self.lazy = interpreter.selects if is_lazy else set()
        self.interpreter, self.randomness = interpreter, randomness
        self.execution = Execution(known)
        self.values = self.execution.values
        self.may_be_blocked = bool(known)
        self.streams = sampling.Streams(randomness.seed)
        self.run_counts: Counter[str] = Counter()
        self.fed: dict[str, dict[int, Value]] = {}
        for tensor, value in feeds.items():
            self.fed.setdefault(tensor.node, {})[tensor.port] = kernels.constant(value)

    def evaluate(self, name: str) -> Value | None:
        """Evaluate an op and everything that it depends on, and return its first output."""
        ops, values = self.interpreter.ops, self.values
        pending = [] if name in values else [name]
        while pending:
            if len(pending) > len(ops):
                raise TfExploreError(f"The graph has a cycle at {pending[-1]!r} that is not a loop. Export it again.")
            op = ops[pending[-1]]
            if op.type == "Merge":
                needed = self.try_merge(op)
            else:
                needed = self.try_select(op) if op.name in self.lazy else self.try_op(op)
            if needed is None:
                pending.pop()
            else:
                pending.append(needed)
        return (values[name] or [None])[0]

    def try_op(self, op: Op) -> str | None:
        """Execute the op or mark it as dead. If another op must be evaluated first, return that op's name instead."""
        values, inputs = self.values, []
        if op.type == "Exit" and op.name in self.interpreter.loops:
            self.run_loop(self.interpreter.loops[op.name])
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
        values[op.name] = self.execute(op, inputs)
        return None

    def try_select(self, op: Op) -> str | None:
        test = op.inputs[0]
        if test.node not in self.values:
            return test.node
        if (condition := self.tensor(test)) is None or (flags := condition.numpy()).all() != flags.any():
            return self.try_op(op)
        side = op.inputs[1 if flags.all() else 2]
        if side.node not in self.values:
            return side.node
        chosen = self.tensor(side)
        # A value with an axis of size 1 might still be broadcast to the shape of the other side.
        if chosen is None or chosen.ndim < max(3, flags.ndim) or 1 in chosen.shape[-3:] or op.name in self.fed:
            return self.try_op(op)
        self.values[op.name] = [chosen]
        return None

    def tensor(self, wanted: Tensor) -> Value | None:
        """Return the tensor's value, or None if it is dead or blocked."""
        outputs = self.values[wanted.node] or ()
        value = outputs[wanted.port] if wanted.port < len(outputs) else None
        return None if isinstance(value, Blocked) else value

    def try_merge(self, op: Op) -> str | None:
        for name, port in op.inputs:
            if name not in self.values:
                return name
            if (outputs := self.values[name]) and port < len(outputs) and outputs[port] is not None:
                self.values[op.name] = self.execute(op, [outputs[port]])
                return None
        self.values[op.name] = None
        return None

    def execute(self, op: Op, inputs: list[Value]) -> Sequence[Value]:
        if given := self.fed.get(op.name):
            return [given.get(port) for port in range(max(given) + 1)]
        if self.may_be_blocked and (cause := self.blocked_by(op, inputs)):
            return _BlockedOutputs(op, cause)
        try:
            if op.stream:
                return self.sample(op, inputs)
            if op.name in self.interpreter.callbacks:
                return self.call_python(op, inputs)
            return self.timed(op, self.interpreter.kernel(op), inputs)
        except _RefusedError as error:
            reason = str(error)
        except kernels.KERNEL_ERRORS as error:
            reason = f"its op {op.type} failed: {kernels.plain_message(error)}"
        self.may_be_blocked = True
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
        self.run_counts[op.name] += 1
        with sampling.seeding_python(self.streams.start(op.name, self.run_counts[op.name])):
            return self.timed(op, self.interpreter.kernel(op), inputs)

    def sample(self, op: Op, inputs: list[Value]) -> list[Value]:
        repetition, stream = self.run_counts[op.name], op.stream or op.name
        self.run_counts[op.name] += 1
        random = self.streams.start(stream, repetition)
        samples = self.timed(op, self.interpreter.samplers[op.name], random, [value.numpy() for value in inputs])
        for port, value in enumerate(samples):
            key = draw_key(Tensor(op.name, port), repetition)
            pinned = self.randomness.pinned.get(
                key, self.randomness.pinned.get(draw_key(Tensor(stream, port), repetition))
            )
            if pinned is not None:
                value = np.broadcast_to(np.asarray(pinned, value.dtype), value.shape).copy()
            if self.randomness.steer and not repetition:
                value = self.randomness.steer(op, value, random)
            self.execution.draws[key] = samples[port] = value
        return [kernels.constant(value) for value in samples]

    def run_loop(self, loop: Loop) -> None:
        """Run a loop until its condition fails, unless it has already run."""
        if loop.condition in self.values:
            return
        for iteration in range(limits.LOOP_ITERATIONS + 1):
            carried = {merge.name: self.evaluate(merge.inputs[-1 if iteration else 0].node) for merge in loop.variables}
            if 0 < iteration <= _KEPT_ITERATIONS:
                live = {name: outputs for name in loop.members if (outputs := self.values.get(name))}
                self.execution.iterations.append((loop, dict(live)))
            for name in loop.members:
                self.values.pop(name, None)
            self.values.update({name: None if value is None else [value] for name, value in carried.items()})
            continues = self.evaluate(loop.condition)
            if continues is None or isinstance(continues, Blocked) or not continues:
                return
        raise TfExploreError(
            f"The loop at {loop.condition!r} did not finish within the limit of {limits.LOOP_ITERATIONS:,} "
            "iterations. Try another image or seed, or end the pipeline before the loop with ",
            Argument("output"),
            ".",
        )
