"""A library function's body as a plain GraphDef, so that one Graph class serves both."""

from collections.abc import Mapping

from tfexplore import protos
from tfexplore.graph.node import output_ports
from tfexplore.graph.tensors import Tensor

ARGUMENT_OP = "_Arg"


def function_body(
    function: protos.Message, library: Mapping[str, protos.Message]
) -> tuple[protos.Message, list[Tensor]]:
    """The body, with a node for each argument, and the tensors that it returns."""
    body = protos.new("GraphDef")
    for index, argument in enumerate(function.signature.input_arg):
        node = body.node.add(name=argument.name, op=ARGUMENT_OP)
        if argument.type:
            node.attr["T"].type = argument.type
        if shapes := _argument_shapes(function, index):
            node.attr["_output_shapes"].list.shape.extend(shapes)
    body.node.extend(function.node_def)
    nodes = {node.name: node for node in function.node_def}

    def numbered(reference: str) -> str:
        """Functions write node:output_name:index, where graphs write node:port."""
        parts = reference.split(":")
        if len(parts) != 3 or parts[0] not in nodes or not parts[2].isdecimal():
            return reference
        name, output, index = parts
        outputs = _output_names(nodes[name], library)
        return f"{name}:{(outputs.index(output) if output in outputs else 0) + int(index)}"

    for node in body.node:
        node.input[:] = [numbered(reference) for reference in node.input]
    returned = [function.ret.get(output.name, "") for output in function.signature.output_arg]
    return body, [Tensor.named(numbered(reference)) for reference in returned]


def _argument_shapes(function: protos.Message, index: int) -> list[protos.Message]:
    if index in function.arg_attr and "_output_shapes" in function.arg_attr[index].attr:
        return list(function.arg_attr[index].attr["_output_shapes"].list.shape)
    if "_input_shapes" in function.attr:
        return list(function.attr["_input_shapes"].list.shape[index : index + 1])
    return []


def _output_names(node: protos.Message, library: Mapping[str, protos.Message]) -> list[str]:
    if node.op in library:
        return [output.name for output in library[node.op].signature.output_arg]
    return [name for name, _ in output_ports(node)]
