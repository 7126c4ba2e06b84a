"""Works out which random ops draw the same numbers.

People flip an image and its mask with two ops and one seed. We replace seeds with our own, so we must first
see which ops had the same one.
"""

from collections import defaultdict
from collections.abc import Hashable

from tfexplore.graph import op_types
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import in_dependency_order
from tfexplore.program.program import Op, origin
from tfexplore.protos import op_definitions

_SEED_INPUTS = frozenset({"seed", "key", "counter", "alg"})


def assign_streams(ops: dict[str, Op]) -> None:
    """Set `stream` on each random op, and cut stateless ones loose from the state behind their seeds."""
    draws = [op for op in ops.values() if op.type in op_types.DRAWS and op.type in op_definitions()]
    seeds = {op.name: _seed_inputs(op) for op in draws}
    origins = {tensor: origin(ops, tensor) for tensors in seeds.values() for tensor in tensors}
    identity, varies = _identify(ops, list(origins.values()))
    streams: dict[Hashable, str] = {}
    for op in draws:
        if tensors := seeds[op.name]:
            if not any(origins[tensor].node in varies for tensor in tensors):
                continue  # a constant seed makes it an ordinary, deterministic op
            seed: Hashable = tuple((identity[origins[t].node], origins[t].port) for t in tensors)
            op.inputs = [tensor for tensor in op.inputs if tensor not in tensors]
        else:
            fixed = (op.attr("seed", 0), op.attr("seed2", 0))
            seed = fixed if any(fixed) else op.name
        op.stream = streams.setdefault((op.type, seed), op.name)


def _seed_inputs(op: Op) -> list[Tensor]:
    arguments = op_definitions()[op.type].input_arg
    return [tensor for argument, tensor in zip(arguments, op.inputs, strict=False) if argument.name in _SEED_INPUTS]


def _identify(ops: dict[str, Op], seeds: list[Tensor]) -> tuple[dict[str, Hashable], set[str]]:
    """A value for each op behind the seeds, equal where they compute the same; and those that vary."""
    numbers: dict[Hashable, int] = {}
    identity: dict[str, Hashable] = {}
    varies: set[str] = set()
    reads = _reads_of_known_variables(ops) if seeds else {}
    for name in in_dependency_order((seed.node for seed in seeds), lambda n: (t.node for t in ops[n].inputs)):
        op = ops[name]
        definition = op_definitions().get(op.type)
        if op.type != "Const" and (not op.inputs or not definition or definition.is_stateful or op.type == "Merge"):
            identity[name] = reads.get(name, name)
            varies.add(name)
            continue
        sources = [origin(ops, tensor) for tensor in op.inputs]
        if any(source.node in varies for source in sources):
            varies.add(name)
        attrs = tuple((key, op.proto.attr[key].SerializeToString()) for key in sorted(op.proto.attr) if key[0] != "_")
        inputs = tuple((identity.get(source.node, source.node), source.port) for source in sources)
        identity[name] = numbers.setdefault((op.type, attrs, inputs), len(numbers))
    return identity, varies


def _reads_of_known_variables(ops: dict[str, Op]) -> dict[str, Hashable]:
    """Keras layers keep their seeds in variables. Two that start alike and are read alike stay alike."""
    first_values, reads = {}, defaultdict(list)
    for op in ops.values():
        if op.type == "ReadVariableOp":
            reads[origin(ops, op.inputs[0])].append(op.name)
        elif op.type == "AssignVariableOp" and (value := ops[origin(ops, op.inputs[1]).node]).type == "Const":
            first_values[origin(ops, op.inputs[0])] = value.proto.attr["value"].SerializeToString()
    return {
        name: (first_value, turn, len(reads[variable]))
        for variable, first_value in first_values.items()
        for turn, name in enumerate(reads[variable])
    }
