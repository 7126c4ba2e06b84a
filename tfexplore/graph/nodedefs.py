"""Functions that interpret a NodeDef by using its op's definition, and convert a library function to a GraphDef."""

from collections.abc import Iterator, Mapping
from functools import cache

from tfexplore import limits, protos
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Tensor, dtype_name
from tfexplore.protos.messages import FunctionDef, GraphDef, NodeDef, TensorShapeProto


@cache
def _output_arguments(op: str) -> list[tuple[str, int, str, str, str]]:
    """Return the fields of each output in an op's definition, as tuples, which are faster to read than messages."""
    definition = protos.op_definitions().get(op)
    outputs = definition.output_arg if definition else []
    return [(out.name, out.type, out.type_attr, out.number_attr, out.type_list_attr) for out in outputs]


def output_ports(node: NodeDef) -> Iterator[tuple[str, str | None]]:
    """Yield the name and the data type of each output of a node. The names come from the op's definition."""
    attrs = node.attr
    for name, dtype, type_attr, number_attr, type_list_attr in _output_arguments(node.op):
        if type_list_attr:
            types = attrs[type_list_attr].list.type if type_list_attr in attrs else ()
            yield from ((name, dtype_name(number)) for number in types)
            continue
        if not dtype:
            dtype = attrs[type_attr].type if type_attr in attrs else _default_type(node.op, type_attr)
        count = 1
        if number_attr:
            count = attrs[number_attr].i if number_attr in attrs else 0
        for _ in range(min(count, limits.INLINED_OPS)):
            yield name, dtype_name(dtype) if dtype else None


@cache
def _default_type(op: str, name: str) -> int:
    return next((attr.default_value.type for attr in protos.op_definitions()[op].attr if attr.name == name), 0)


@cache
def function_attrs(op: str) -> list[str]:
    """Return the attributes in which an op type names the functions that it calls."""
    definition = protos.op_definitions().get(op)
    return [attr.name for attr in definition.attr if "func" in attr.type] if definition else []


def named_functions(node: NodeDef) -> list[str]:
    """Return the names of the functions that a node's attributes refer to."""
    attrs = [node.attr[name] for name in function_attrs(node.op) if name in node.attr]
    return [function.name for attr in attrs for function in (attr.func, *attr.list.func)]


def rename_callees(node: NodeDef, names: Mapping[str, str]) -> None:
    """Change the functions that a node calls. `names` maps old function names to new ones."""
    node.op = names.get(node.op, node.op)
    for attr in node.attr.values():
        for function in (attr.func, *attr.list.func):
            if function.name in names:
                function.name = names[function.name]


def function_body(function: FunctionDef, library: Mapping[str, FunctionDef]) -> tuple[GraphDef, list[Tensor]]:
    """Return a function's body as a GraphDef with an extra node for each argument, and the tensors that it returns."""
    body = GraphDef()
    for index, argument in enumerate(function.signature.input_arg):
        node = body.node.add(name=argument.name, op=op_types.ARGUMENT)
        if argument.type:
            node.attr["T"].type = argument.type
        if shapes := _argument_shapes(function, index):
            node.attr["_output_shapes"].list.shape.extend(shapes)
    body.node.extend(function.node_def)
    nodes = {node.name: node for node in function.node_def}

    def with_port(reference: str) -> str:
        """Convert a reference from "node:output_name:index", which functions use, to "node:port"."""
        parts = reference.split(":")
        if len(parts) != 3 or parts[0] not in nodes or not parts[2].isdecimal():
            return reference
        name, output, index = parts
        outputs = _output_names(nodes[name], library)
        return f"{name}:{(outputs.index(output) if output in outputs else 0) + int(index)}"

    for node in body.node:
        node.input[:] = [with_port(reference) for reference in node.input]
    returned = [function.ret.get(output.name, "") for output in function.signature.output_arg]
    return body, [Tensor.named(with_port(reference)) for reference in returned]


def _argument_shapes(function: FunctionDef, index: int) -> list[TensorShapeProto]:
    if index in function.arg_attr and "_output_shapes" in function.arg_attr[index].attr:
        return list(function.arg_attr[index].attr["_output_shapes"].list.shape)
    if "_input_shapes" in function.attr:
        return list(function.attr["_input_shapes"].list.shape[index : index + 1])
    return []


def _output_names(node: NodeDef, library: Mapping[str, FunctionDef]) -> list[str]:
    if node.op in library:
        return [output.name for output in library[node.op].signature.output_arg]
    return [name for name, _ in output_ports(node)]
