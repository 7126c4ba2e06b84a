"""Makes a copy of a graph that the installed TensorFlow can import, and that contains only allowed ops."""

from collections import Counter
from functools import cache

from tfexplore import limits, protos
from tfexplore.graph import op_types
from tfexplore.graph.edit import placeholder_nodes
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import DTYPE_NUMBERS, size_limit_problem
from tfexplore.graph.wiring import reach
from tfexplore.program.allowed import refusal
from tfexplore.protos.messages import GraphDef, NodeDef
from tfexplore.utils.formatting import format_count

# Freezing can leave these ops reading a constant, although they need a variable. Each has an equivalent that does not.
_REFERENCE_OPS = {
    "RefSwitch": "Switch",
    "RefEnter": "Enter",
    "Assign": "Identity",
    "AssignSub": "Sub",
    "AssignAdd": "Add",
}
# The same happens to the ops that use a resource variable inside a branch.
_RESOURCE_USES = {"ReadVariableOp": "Identity", "ResourceGather": "Gather"} | {
    f"Assign{kind}VariableOp": "NoOp" for kind in ("", "Add", "Sub")
}
# Print ops can write to a file. Each is replaced by another op, which keeps this many inputs.
_PRINTS = {"Print": ("Identity", 1), "PrintV2": ("NoOp", 0)}
_MAX_OUTPUTS = 1024  # A damaged file can refer to any output number.


class RepairedGraph:
    """The repaired copy in `proto`, the reason for each node that may not run in `refusals`, and `notes`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._function_refusal = cache(self._refusal_within)
        self.refusals = {name: reason for name, node in graph.by_name.items() if (reason := self._refusal(node))}
        self._repairs: Counter[str] = Counter()
        self._frozen_resources = _frozen_resources(graph)
        self.proto = GraphDef(versions=graph.proto.versions)
        for node in graph.by_name.values():
            if node.name in self.refusals:
                self._add_placeholders(node)
            else:
                self._add(node)
        for function in graph.proto.library.function:
            if not self._function_refusal(function.signature.name):
                self.proto.library.function.append(function)
                for proto in self.proto.library.function[-1].node_def:
                    self._repair(proto)
        self.notes = [f"{repair} ({format_count(count, 'node')})." for repair, count in self._repairs.items()]

    def _refusal(self, node: Node) -> str | None:
        if missing := [name for name in node.inputs if name not in node.graph]:
            return f"its input {missing[0]!r} is not in the file"
        inner = next(filter(None, map(self._function_refusal, node.calls)), None)
        return self._own_refusal(node) or inner

    def _own_refusal(self, node: Node) -> str | None:
        if node.op in _PRINTS or node.op in node.calls or (node.op == op_types.ARGUMENT and node.graph.is_function):
            return None
        if reason := refusal(node.op):
            return f"its op {node.op} {reason}"
        if (
            node.op == "Const"
            and "value" in node.proto.attr
            and (excess := size_limit_problem(node.proto.attr["value"].tensor))
        ):
            return f"its value {excess}"
        deprecation = protos.op_definitions()[node.op].deprecation
        if 0 < deprecation.version <= self.graph.proto.versions.producer:
            return f"its op {node.op} has been removed from TensorFlow ({deprecation.explanation.rstrip('.')})"
        return None

    def _refusal_within(self, function: str) -> str | None:
        functions = self.graph.functions
        called = functions[function].called_at_any_depth()
        if function in called:
            return f"it calls {function}, which calls itself"
        if self.graph.inlined_sizes[function] > limits.INLINED_OPS:
            return f"it calls {function}, which expands to more than the limit of {limits.INLINED_OPS:,} ops"
        nodes = (node for name in (function, *sorted(called)) for node in functions[name].by_name.values())
        for node in nodes:
            if reason := self._own_refusal(node):
                return f"it calls {node.graph.name}, where {node.name!r} cannot run: {reason}"
        return None

    def _add_placeholders(self, node: Node) -> None:
        """Replace a refused node with placeholders, so that its outputs can be fed and the graph still imports."""
        readers = [self.graph[name] for name in node.consumers if name not in self.refusals]
        ports = {source.port: reader for reader in readers for source in reader.sources if source.node == node.name}
        count = min(max(ports, default=-1) + 1, _MAX_OUTPUTS)
        known = dict(enumerate(node.dtypes))
        dtypes = [known.get(port) or (ports[port].attr("T") if port in ports else None) for port in range(count)]
        self.proto.node.extend(placeholder_nodes(node.name, dtypes))

    def _add(self, node: Node) -> None:
        proto = self.proto.node.add()
        proto.CopyFrom(node.proto)
        if node.op in _REFERENCE_OPS and self._targets_constant(node):
            proto.op = _REFERENCE_OPS[node.op]
            if node.op == "Assign":
                del proto.input[0]
            for name in ("use_locking", "validate_shape"):
                proto.attr.pop(name, None)
            self._repairs[f"Replaced {node.op} with {proto.op}, because freezing made its variable a constant"] += 1
        if dtype := self._frozen_resources.get(node.name):
            _take_value(proto, dtype)
            self._repairs[f"Changed {node.op} to take a value, because freezing made its variable a constant"] += 1
        if node.has_legacy_shape and node.attr("shape") == ():
            proto.attr["shape"].shape.unknown_rank = True
            self._repairs["Treated the empty shape of an old placeholder as unknown"] += 1
        self._repair(proto)

    def _targets_constant(self, node: Node) -> bool:
        def target(name: str) -> list[str]:
            passing = self.graph[name]
            return [s.node for s in passing.sources[:1] if passing.op in _REFERENCE_OPS and s.node in self.graph]

        return any(self.graph[name].op == "Const" for name in reach([node.name], target))

    def _repair(self, proto: NodeDef) -> None:
        if proto.op in _PRINTS:
            proto.op, passed = _PRINTS[proto.op]
            proto.input[passed:] = [name for name in proto.input if name.startswith("^")]
            for name in set(proto.attr) - {"T"}:
                del proto.attr[name]
            self._repairs["Removed print ops"] += 1
        if proto.device:
            proto.device = ""
            self._repairs["Removed the assignments to devices"] += 1
        if "_class" in proto.attr:
            self._repairs["Removed colocation constraints"] += 1
        if "_XlaMustCompile" in proto.attr and proto.attr["_XlaMustCompile"].b:
            self._repairs[
                "Ran the parts that are marked for XLA compilation without XLA, so their speed may differ"
            ] += 1
        definition = protos.op_definitions().get(proto.op)
        declared = {attr.name for attr in definition.attr} if definition else set(proto.attr)
        for name in sorted(set(proto.attr) - declared):
            del proto.attr[name]
            if not name.startswith("_"):
                self._repairs[f"Removed the attribute {name} of {proto.op}, which this TensorFlow does not know"] += 1


def _frozen_resources(graph: Graph) -> dict[str, str]:
    """Return the nodes that expect a variable's handle but get a constant, each with the type of that constant."""

    def takes_handle(node: Node) -> bool:
        return node.op in _RESOURCE_USES or (
            node.op in ("Switch", "Enter", "Identity") and node.attr("T") == "resource"
        )

    def readers(name: str) -> list[str]:
        nodes = (graph[reader] for reader in graph.wiring.consumers[name] if graph[name].op not in _RESOURCE_USES)
        return [node.name for node in nodes if takes_handle(node) and node.inputs[0] == name]

    starts = (
        node for node in map(graph.__getitem__, graph.of_op("Switch", "Enter")) if node.sources and takes_handle(node)
    )
    constants = {node.inputs[0] for node in starts if node.inputs[0] in graph and graph[node.inputs[0]].op == "Const"}
    return {name: graph[constant].dtype or "" for constant in constants for name in reach(readers(constant), readers)}


def _take_value(proto: NodeDef, dtype: str) -> None:
    proto.op = _RESOURCE_USES.get(proto.op, proto.op)
    if proto.op == "NoOp":
        proto.input[:] = [f"^{name.lstrip('^').partition(':')[0]}" for name in proto.input]
    for name in {"dtype", "batch_dims", "validate_shape"}.intersection(proto.attr):
        del proto.attr[name]
    if proto.op != "NoOp":
        proto.attr["Tparams" if proto.op == "Gather" else "T"].type = DTYPE_NUMBERS[dtype]
