"""Flattens a graph into a Program: calls are inlined, and If, Case and While become Switch and Merge."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor
from tfexplore.program.callbacks import separate_results
from tfexplore.program.program import Op, Program
from tfexplore.program.streams import assign_streams
from tfexplore.protos import op_definitions

# A control dependency on one of these ops selects a branch or checks an input, so it is kept. Any other control
# dependency only orders side effects, which a Program does not have.
_KEPT_CONTROL_INPUTS = {"Identity", "Switch", "_SwitchN", "Merge", "Enter", "Const", "NoOp", "Assert", "LoopCond"}


class Lowering:
    """Collects the ops of graphs and functions. Call `program` at the end to connect them."""

    def __init__(self) -> None:
        self._ops: dict[str, Op] = {}
        self._aliases: dict[Tensor, Tensor] = {}
        self._calling: list[str] = []
        self._callers: tuple[Node, ...] = ()

    def emit(self, name: str, op_type: str, *inputs: Tensor, guard: Sequence[str] = ()) -> Op:
        """Add an op that does not exist in the original graph."""
        while name in self._ops:
            name += "_"
        op = self._ops[name] = Op(name, op_type, list(inputs), list(guard))
        op.proto.op = op_type
        if op_type == "Merge":
            op.proto.attr["N"].i = len(inputs)
        return op

    def copy(self, node: Node) -> Tensor:
        """Add a node without inputs, such as a constant that a map function captured."""
        op = self.emit(f"_captured/{node.name}", node.op)
        op.proto, op.node = node.proto, node
        return op.output

    def add(self, graph: Structure, prefix: str = "", guard: Sequence[str] = ()) -> None:
        """Add the nodes of a graph. Each gets a control dependency on `guard`, so that it runs only in its branch."""
        if len(self._ops) + graph.inlined_size(graph.inlined_sizes) > limits.INLINED_OPS:
            raise TfExploreError(
                f"{graph.name} expands to more than the limit of {limits.INLINED_OPS:,} ops once its calls are "
                "inlined. Pass a single function from graph.functions instead."
            )
        for node in graph.by_name.values():
            if Tensor(prefix + node.name) not in self._aliases:
                self._add_node(node, prefix, guard)

    def inline(
        self, function: Structure, prefix: str, arguments: Sequence[Tensor | None], guard: Sequence[str] = ()
    ) -> list[Tensor]:
        """Add the body of a function, and return its results. An argument that is None remains an input."""
        for name, argument in zip(function.arguments, arguments, strict=False):
            if argument:
                self.connect(prefix + name, argument)
        self._calling.append(function.name)
        self.add(function, prefix, guard)
        self._calling.pop()
        return [Tensor(prefix + name, port) for name, port in function.returns]

    @contextmanager
    def called_by(self, node: Node) -> Iterator[None]:
        """Record `node` as the caller of the functions that are inlined inside this context."""
        outer, self._callers = self._callers, (*self._callers, node)
        yield
        self._callers = outer

    def connect(self, name: str, tensor: Tensor) -> None:
        """Replace an input that has not been added yet with `tensor`."""
        self._aliases[Tensor(name)] = tensor

    @property
    def names(self) -> Collection[str]:
        return self._ops.keys()

    def program(self) -> Program:
        for op in list(self._ops.values()):
            op.inputs = [self._resolve(tensor) for tensor in op.inputs]
            controls = [self._ops[name] for name in op.controls if name in self._ops]
            op.controls = [control.name for control in controls if control.type in _KEPT_CONTROL_INPUTS]
        assign_streams(self._ops)
        separate_results(self._ops)
        return Program(self._ops.values())

    def _resolve(self, tensor: Tensor) -> Tensor:
        for _ in range(len(self._aliases)):
            if tensor not in self._aliases:
                break
            tensor = self._aliases[tensor]
        if tensor.node not in self._ops:
            self.emit(tensor.node, op_types.MISSING)
        return tensor

    def _add_node(self, node: Node, prefix: str, guard: Sequence[str]) -> None:
        inputs = [Tensor(prefix + name, port) for name, port in node.sources] if prefix else node.sources
        controls = [*(prefix + name for name in node.controls), *guard]
        op_type = "Identity" if node.op in op_types.IDENTITIES else node.op.removeprefix("Ref")
        if len(inputs) < _min_inputs(op_type):
            op_type = op_types.MISSING
        op = Op(prefix + node.name, op_type, inputs, controls, node.proto, node, self._callers)
        results = None
        if node.calls or op_type == "IdentityN":
            with self.called_by(node):
                results = self._expand(op, [node.graph.functions[name] for name in node.calls])
        if results is None:
            self._ops[op.name] = op
        else:
            self._aliases |= {Tensor(op.name, port): result for port, result in enumerate(results)}

    def _expand(self, op: Op, called: list[Structure]) -> list[Tensor] | None:
        """Replace a call, branch or loop with simpler ops and return its results, or return None to keep the op."""
        if op.type == "IdentityN":
            inputs = enumerate(op.inputs)
            return [self.emit(f"{op.name}/{n}", "Identity", tensor, guard=op.controls).output for n, tensor in inputs]
        if not called or len(self._calling) > limits.NESTING or any(f.name in self._calling for f in called):
            return None
        match op.type.removeprefix("Stateless"):
            case "If" if len(called) == 2 and op.inputs:
                choice = op.inputs[0]
                if op.attr("Tcond", "bool") != "bool":
                    choice = self.emit(f"{op.name}/ToBool", "ToBool", choice, guard=op.controls).output
                return self._branch(op, "Switch", choice, {"else": called[1], "then": called[0]})
            case "Case" if op.inputs:
                return self._branch(op, "_SwitchN", op.inputs[0], {f"case_{n}": f for n, f in enumerate(called)})
            case "While" if len(called) == 2:
                return self._loop(op, *called)
            case _ if op.type in op_types.CALLS or op.type == called[0].name:
                return self.inline(called[0], f"{op.name}/", op.inputs, op.controls)
        return None

    def _branch(self, op: Op, op_type: str, choice: Tensor, branches: dict[str, Structure]) -> list[Tensor]:
        switches = []
        for index, tensor in enumerate([choice, *op.inputs[1:]]):
            switches.append(self.emit(f"{op.name}/Switch_{index}", op_type, tensor, choice, guard=op.controls))
            switches[-1].proto.attr["num_outs"].i = len(branches)
        results = []
        for port, (label, function) in enumerate(branches.items()):
            taken, *arguments = (Tensor(switch.name, port) for switch in switches)
            pivot = self.emit(f"{op.name}/{label}", "Identity", taken)
            results.append(self.inline(function, f"{pivot.name}/", arguments, [pivot.name]))
        by_result = enumerate(zip(*results, strict=False))
        return [self.emit(f"{op.name}/Merge_{index}", "Merge", *tensors).output for index, tensors in by_result]

    def _loop(self, op: Op, condition: Structure, body: Structure) -> list[Tensor] | None:
        varying = [index for index in range(len(op.inputs)) if not _returns_unchanged(body, index)]
        if not varying or len(body.returns) != len(op.inputs) or not condition.returns:
            return None
        current = []
        for index, tensor in enumerate(op.inputs):
            enter = self.emit(f"{op.name}/Enter_{index}", "Enter", tensor, guard=op.controls)
            enter.proto.attr["frame_name"].s = op.name.encode()
            current.append(enter.output)
        merges = {index: self.emit(f"{op.name}/Merge_{index}", "Merge", current[index]) for index in varying}
        for index, merge in merges.items():
            current[index] = merge.output
        should_continue = self.inline(condition, f"{op.name}/cond/", current, [merges[varying[0]].name])[0]
        predicate = self.emit(f"{op.name}/LoopCond", "LoopCond", should_continue).output
        results = list(op.inputs)
        for index in varying:
            switch = self.emit(f"{op.name}/Switch_{index}", "Switch", current[index], predicate)
            current[index] = Tensor(switch.name, 1)
            results[index] = self.emit(f"{op.name}/Exit_{index}", "Exit", switch.output).output
        pivot = self.emit(f"{op.name}/body", "Identity", current[varying[0]])
        returned = self.inline(body, f"{pivot.name}/", current, [pivot.name])
        for index, merge in merges.items():
            merge.inputs.append(self.emit(f"{op.name}/Next_{index}", "NextIteration", returned[index]).output)
        return results


@cache
def _min_inputs(op_type: str) -> int:
    arguments = definition.input_arg if (definition := op_definitions().get(op_type)) else ()
    single = [argument for argument in arguments if not (argument.type_list_attr or argument.number_attr)]
    return 1 if op_type == "Merge" else len(single)


def _returns_unchanged(body: Structure, index: int) -> bool:
    if index >= min(len(body.returns), len(body.arguments)):
        return False
    name = body.returns[index].node
    for _ in range(limits.NESTING):
        if name in body and body[name].op == "Identity" and body[name].sources:
            name = body[name].sources[0].node
    return name == body.arguments[index]


def lower(graph: Structure) -> Program:
    """Flatten a graph or function. The results of a function or a signature feed an op of type _Retval."""
    lowering = Lowering()
    if graph.is_function:
        lowering.emit("_results", op_types.RESULTS, *lowering.inline(graph, "", []))
    else:
        lowering.add(graph)
        for sides in graph.packaging.signatures.values():
            lowering.emit("_results", op_types.RESULTS, *map(Tensor.named, filter(None, sides["outputs"].values())))
    return lowering.program()
