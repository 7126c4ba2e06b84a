"""Runs a Program as one Session call, for when no value between its ends is wanted.

This is several times quicker than the interpreter, and gives the same results from the same seed.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.allowed import refusal
from tfexplore.program.program import Op, Program
from tfexplore.runtime.tensorflow import kernels, sampling
from tfexplore.runtime.tensorflow.interpreter import Execution, Randomness


def can_compile(program: Program) -> bool:
    """Loops, refused ops and draws whose settings are computed are for the interpreter."""

    def is_plain(op: Op) -> bool:
        if op.stream and op.type not in op_types.CROP_SEARCHES:
            return all(program[tensor].type == "Const" for tensor in op.inputs)  # so it can be drawn beforehand
        return op.type == op_types.FED or not (op.type == "Enter" or refusal(op.type))

    return all(map(is_plain, program))


class InvalidOpError(Exception):
    """TensorFlow rejects an op of the Program, or fails in it. The interpreter can say which, and why."""


class Compiled:
    """`inputs` gives the type of each tensor that is fed; `watched` ones are fetched too, where they are live."""

    def __init__(
        self, program: Program, inputs: Mapping[Tensor, str], outputs: list[Tensor], watched: Iterable[Tensor]
    ) -> None:
        self.inputs = list(inputs)
        self.draws = [op for op in program if op.stream]
        self.drawn = [tensor for op in self.draws for tensor in op.outputs]
        self.watched = list(dict.fromkeys(tensor for tensor in (*watched, *self.drawn) if tensor not in outputs))
        self.outputs = outputs
        self.samplers = {op.name: _beforehand(op, program) for op in self.draws}
        with tf.Graph().as_default() as graph:
            self.tensors = {tensor: tf.placeholder(dtype) for tensor, dtype in inputs.items()}
            self.feeds, self.operations = list(self.tensors.values()), dict[str, tf.Operation]()
            for op in program:
                try:
                    self._add(op)
                except (ValueError, tf.errors.OpError) as error:
                    raise InvalidOpError(op.name) from error
            mortal = program.wiring.downstream(op.name for op in program if op.type in op_types.SWITCHES)
            fetches = [tf.identity(self.tensors[t]) for t in outputs]  # since a Session will not fetch what it was fed
            fetches += [
                _or_empty(self.tensors[t], fetches) if t.node in mortal else tf.identity(self.tensors[t])
                for t in self.watched
            ]
        config = tf.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
        config.graph_options.rewrite_options.disable_meta_optimizer = True  # it would round differently
        config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
        self.session = tf.Session(graph=graph, config=config)
        try:
            self.call = kernels.session_callable(self.session, self.feeds, fetches)
        except tf.errors.OpError as error:  # a kernel checks its attributes when it is made
            raise InvalidOpError(kernels.plain_message(error)) from error

    def _add(self, op: Op) -> None:
        inputs = [self.tensors[tensor] for tensor in op.inputs]
        with tf.control_dependencies([self.operations[name] for name in op.controls]):
            if op.type == op_types.FED:
                self.operations[op.name] = tf.no_op()
                return
            if op.stream and op.type in op_types.CROP_SEARCHES:
                self.feeds.append(seed := tf.placeholder("int64"))
                settings = map(tf.convert_to_tensor, sampling.crop_inputs(op, inputs))
                operation = kernels.graph_op(op, sampling.CROP_SEARCH, [*settings, seed])
            elif op.stream:
                self.feeds.append(drawn := tf.placeholder(op.dtypes[0]))
                with tf.control_dependencies(inputs):  # which are dead if the draw's branch is
                    operation = tf.identity(drawn).op
            else:
                operation = kernels.graph_op(op, op.type, inputs)
        self.operations[op.name] = operation
        self.tensors |= {Tensor(op.name, port): output for port, output in enumerate(operation.outputs)}

    def run(self, feeds: Mapping[Tensor, Array], randomness: Randomness) -> Execution:
        given, streams = [feeds[tensor] for tensor in self.inputs], sampling.Streams(randomness.seed)
        for op in self.draws:
            random = streams.start(op.stream or op.name)
            value = self.samplers[op.name](random)
            given.append(randomness.steer(op, value, random) if randomness.steer else value)
        try:
            fetched = self.call(*given)
        except tf.errors.OpError as error:
            raise InvalidOpError(kernels.plain_message(error)) from error
        found = dict(zip([*self.outputs, *self.watched], map(np.asarray, fetched), strict=True))
        execution = Execution(draws={str(tensor): found[tensor] for tensor in self.drawn if found[tensor].size})
        ports: dict[str, dict[int, Array]] = {}
        for tensor, value in found.items():
            if value.size or tensor in self.outputs:
                ports.setdefault(tensor.node, {})[tensor.port] = value
        execution.values |= {name: [own.get(port) for port in range(max(own) + 1)] for name, own in ports.items()}
        return execution


def _beforehand(op: Op, program: Program) -> Callable[[np.random.Generator], Array]:
    """What to feed for a random op: its values or, for a crop that depends on the image, its seed."""
    if op.type in op_types.CROP_SEARCHES:
        return sampling.kernel_seed
    sample, settings = sampling.sampler(op), [program[tensor].attr("value") for tensor in op.inputs]
    return lambda random: sample(random, settings)[0]


def _or_empty(tensor: tf.Tensor, outputs: list[tf.Tensor]) -> tf.Tensor:
    """A Session will not fetch a dead tensor. An empty one, made after the outputs, stands in for it."""
    with tf.control_dependencies(outputs):
        empty = tf.constant([], tensor.dtype)
    return tf.raw_ops.Merge(inputs=[tensor, empty]).output
