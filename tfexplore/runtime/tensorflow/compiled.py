"""Runs a Program as one Session call, when the values of its intermediate ops are not needed.

This is several times faster than the interpreter, and gives the same results from the same seed.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.allowed import refusal
from tfexplore.program.program import Op, Program
from tfexplore.runtime.tensorflow import kernels, private, sampling
from tfexplore.runtime.tensorflow.interpreter import Execution, Randomness


def can_compile(program: Program) -> bool:
    """Return False if the program has a loop, a refused op, or a random op whose parameters are computed."""

    def is_supported(op: Op) -> bool:
        if op.stream and op.type not in op_types.CROP_SAMPLERS:
            return all(program[tensor].type == "Const" for tensor in op.inputs)  # Its values can be sampled in advance.
        return op.type == op_types.FED or not (op.type == "Enter" or refusal(op.type))

    needed = private.create_op, private.make_callable, private.callable_options
    return all(name.exists for name in needed) and all(map(is_supported, program))


class InvalidOpError(Exception):
    """Raised when TensorFlow rejects an op or fails to run it. The interpreter can then give the details."""


class Compiled:
    """A compiled Program. `inputs` has the type of each fed tensor. `watched` tensors are fetched if they ran."""

    def __init__(
        self, program: Program, inputs: Mapping[Tensor, str], outputs: list[Tensor], watched: Iterable[Tensor]
    ) -> None:
        self.inputs = list(inputs)
        self.random_ops = [op for op in program if op.stream]
        self.random_tensors = [tensor for op in self.random_ops for tensor in op.outputs]
        self.watched = list(
            dict.fromkeys(tensor for tensor in (*watched, *self.random_tensors) if tensor not in outputs)
        )
        self.outputs = outputs
        self.samplers = {op.name: _advance_sampler(op, program) for op in self.random_ops}
        with tf.Graph().as_default() as graph:
            self.tensors = {tensor: tf.placeholder(dtype) for tensor, dtype in inputs.items()}
            self.feeds, self.operations = list(self.tensors.values()), dict[str, tf.Operation]()
            for op in program:
                try:
                    self._add(op)
                except (ValueError, tf.errors.OpError) as error:
                    raise InvalidOpError(op.name) from error
            conditional = program.wiring.downstream(op.name for op in program if op.type in op_types.SWITCHES)
            fetches = [tf.identity(self.tensors[t]) for t in outputs]  # A Session cannot fetch a fed tensor.
            fetches += [
                _or_empty(self.tensors[t], fetches) if t.node in conditional else tf.identity(self.tensors[t])
                for t in self.watched
            ]
        config = tf.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
        config.graph_options.rewrite_options.disable_meta_optimizer = True  # Optimised ops would round differently.
        config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
        self.session = tf.Session(graph=graph, config=config)
        try:
            self.call = kernels.session_callable(self.session, self.feeds, fetches)
        except tf.errors.OpError as error:  # A kernel checks its attributes when it is created.
            raise InvalidOpError(kernels.plain_message(error)) from error

    def _add(self, op: Op) -> None:
        inputs = [self.tensors[tensor] for tensor in op.inputs]
        with tf.control_dependencies([self.operations[name] for name in op.controls]):
            if op.type == op_types.FED:
                self.operations[op.name] = tf.no_op()
                return
            if op.stream and op.type in op_types.CROP_SAMPLERS:
                self.feeds.append(seed := tf.placeholder("int64"))
                settings = map(tf.convert_to_tensor, sampling.crop_inputs(op, inputs))
                operation = kernels.graph_op(op, sampling.CROP_SAMPLER, [*settings, seed])
            elif op.stream:
                self.feeds.append(value := tf.placeholder(op.dtypes[0]))
                with tf.control_dependencies(inputs):  # The op must not run if its branch is not taken.
                    operation = tf.identity(value).op
            else:
                operation = kernels.graph_op(op, op.type, inputs)
        self.operations[op.name] = operation
        self.tensors |= {Tensor(op.name, port): output for port, output in enumerate(operation.outputs)}

    def run(self, feeds: Mapping[Tensor, Array], randomness: Randomness) -> Execution:
        given, streams = [feeds[tensor] for tensor in self.inputs], sampling.Streams(randomness.seed)
        for op in self.random_ops:
            random = streams.start(op.stream or op.name)
            value = self.samplers[op.name](random)
            given.append(randomness.steer(op, value, random) if randomness.steer else value)
        try:
            fetched = self.call(*given)
        except tf.errors.OpError as error:
            raise InvalidOpError(kernels.plain_message(error)) from error
        found = dict(zip([*self.outputs, *self.watched], map(np.asarray, fetched), strict=True))
        execution = Execution(
            draws={str(tensor): found[tensor] for tensor in self.random_tensors if found[tensor].size}
        )
        ports: dict[str, dict[int, Array]] = {}
        for tensor, value in found.items():
            if value.size or tensor in self.outputs:
                ports.setdefault(tensor.node, {})[tensor.port] = value
        execution.values |= {name: [own.get(port) for port in range(max(own) + 1)] for name, own in ports.items()}
        return execution


def _advance_sampler(op: Op, program: Program) -> Callable[[np.random.Generator], Array]:
    """Return a function that samples a random op's values, or the seed of a crop that depends on the image."""
    if op.type in op_types.CROP_SAMPLERS:
        return sampling.kernel_seed
    sample, settings = sampling.sampler(op), [program[tensor].attr("value") for tensor in op.inputs]
    return lambda random: sample(random, settings)[0]


def _or_empty(tensor: tf.Tensor, outputs: list[tf.Tensor]) -> tf.Tensor:
    """Return the tensor, or an empty one if its branch is not taken. A Session cannot fetch such a dead tensor."""
    with tf.control_dependencies(outputs):
        empty = tf.constant([], tensor.dtype)
    return tf.raw_ops.Merge(inputs=[tensor, empty]).output
