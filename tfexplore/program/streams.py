"""Identifies the random ops that produce the same values.

Users often flip an image and its mask with two ops that have the same seed. tfexplore replaces all seeds with its own,
so it must first find out which ops shared a seed.
"""

import math
from collections import defaultdict
from collections.abc import Hashable

from tfexplore.graph import op_types
from tfexplore.graph.op_types import Distribution
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import in_dependency_order
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.branches import Branches
from tfexplore.program.program import Op, Program, origin
from tfexplore.protos import op_definitions

_SEED_INPUTS = frozenset({"seed", "key", "counter", "alg"})


def assign_streams(ops: dict[str, Op]) -> None:
    """Set `stream` on each random op, and disconnect stateless random ops from their varying seed inputs."""
    random_ops = [op for op in ops.values() if op.type in op_types.RANDOM_OPS and op.type in op_definitions()]
    seeds = {op.name: _seed_inputs(op) for op in random_ops}
    numbering = _Numbering(ops, _reads_of_known_variables(ops) if any(seeds.values()) else {})
    identities = {name: tuple(map(numbering.of, tensors)) for name, tensors in seeds.items()}
    rates = _consumption_rates(ops, [op for op in random_ops if any(_fixed_seed(op))])
    streams: dict[Hashable, str] = {}
    for op in random_ops:
        if tensors := seeds[op.name]:
            if not any(origin(ops, tensor).node in numbering.varying for tensor in tensors):
                continue  # A stateless op with a constant seed is deterministic.
            seed: Hashable = identities[op.name]
            op.inputs = [tensor for tensor in op.inputs if tensor not in tensors]
        else:
            seed = (_fixed_seed(op), rates[op.name]) if op.name in rates else op.name
        op.stream = streams.setdefault((op.type, seed), op.name)


def _fixed_seed(op: Op) -> tuple[int, int]:
    return op.attr("seed", 0), op.attr("seed2", 0)


def _consumption_rates(ops: dict[str, Op], seeded: list[Op]) -> dict[str, Hashable]:
    """Return a key for each seeded op. Ops with equal keys consume random numbers at the same rate.

    Two ops with the same seed stay synchronised only if they do so. An op in a random branch runs less often than an op
    outside it, and an op with a larger output consumes more numbers in each run.
    """
    if len({_fixed_seed(op) for op in seeded}) == len(seeded):
        return {op.name: None for op in seeded}
    program = Program(ops.values())
    branches, constants = Branches(program, skipping=()), Arithmetic(program)
    rates: dict[str, Hashable] = {}
    random_dependent = program.wiring.downstream(op.name for op in program if op.distribution)
    numbering = _Numbering(ops, {})
    for op in sorted(seeded, key=lambda op: program.position[op.name]):
        choices = [(selector.tensor, branch) for selector, branch in branches.around(op)]
        guard = frozenset((numbering.of(tensor), port) for tensor, port in choices if tensor.node in random_dependent)
        has_shape = op.distribution not in (Distribution.SHUFFLE, Distribution.CATEGORICAL, Distribution.CROP_WINDOW)
        shape = constants.numbers(op.inputs[0]) if has_shape else None
        rates[op.name] = guard, None if shape is None else math.prod(shape)
        numbering.known[op.name] = op.type, _fixed_seed(op), rates[op.name]
    return rates


def _seed_inputs(op: Op) -> list[Tensor]:
    arguments = op_definitions()[op.type].input_arg
    return [tensor for argument, tensor in zip(arguments, op.inputs, strict=False) if argument.name in _SEED_INPUTS]


class _Numbering:
    """Value numbering: tensors that compute the same value get the same key. `known` has keys for stateful ops."""

    def __init__(self, ops: dict[str, Op], known: dict[str, Hashable]) -> None:
        self.ops, self.known = ops, known
        self.varying: set[str] = set()  # the ops whose values change from run to run
        self._numbers: dict[Hashable, int] = {}
        self._identity: dict[str, Hashable] = {}

    def of(self, tensor: Tensor) -> Hashable:
        def unnumbered_inputs(name: str) -> list[str]:
            return [source.node for source in self.ops[name].inputs if source.node not in self._identity]

        tensor = origin(self.ops, tensor)
        for name in in_dependency_order([tensor.node], unnumbered_inputs):
            self._identity[name] = self._number(self.ops[name])
        return self._identity[tensor.node], tensor.port

    def _number(self, op: Op) -> Hashable:
        definition = op_definitions().get(op.type)
        if op.type != "Const" and (not op.inputs or not definition or definition.is_stateful or op.type == "Merge"):
            self.varying.add(op.name)
            return self.known.get(op.name, op.name)
        sources = [origin(self.ops, tensor) for tensor in op.inputs]
        if any(source.node in self.varying for source in sources):
            self.varying.add(op.name)
        attrs = tuple((key, op.proto.attr[key].SerializeToString()) for key in sorted(op.proto.attr) if key[0] != "_")
        inputs = tuple((self._identity.get(source.node, source.node), source.port) for source in sources)
        return self._numbers.setdefault((op.type, attrs, inputs), len(self._numbers))


def _reads_of_known_variables(ops: dict[str, Op]) -> dict[str, Hashable]:
    """Return a key for each read of a variable with a constant initial value.

    Keras layers store their seeds in variables. Two such variables stay equal if they have the same initial value and
    are read the same number of times.
    """
    first_values, reads = {}, defaultdict(list)
    for op in ops.values():
        if op.type == "ReadVariableOp":
            reads[origin(ops, op.inputs[0])].append(op.name)
        elif op.type == "AssignVariableOp" and (value := ops[origin(ops, op.inputs[1]).node]).type == "Const":
            first_values[origin(ops, op.inputs[0])] = value.proto.attr["value"].SerializeToString()
    return {
        name: (first_value, position_in_reads, len(reads[variable]))
        for variable, first_value in first_values.items()
        for position_in_reads, name in enumerate(reads[variable])
    }
