"""Uses TensorFlow to infer the shapes that the file does not record and that the built-in rules cannot derive."""

from collections.abc import Iterable, Mapping, Sequence

from tfexplore.errors import TfExploreError, as_dict
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.tensors import Shape, fits
from tfexplore.protos.messages import GraphDef, NodeDef, TensorShapeProto
from tfexplore.runtime.formats.repairs import RepairedGraph
from tfexplore.runtime.inputs.synthetic import checked_shape
from tfexplore.runtime.session import check_input_names
from tfexplore.utils.formatting import format_list, shape_text
from tfexplore.worker import Remote, worker

_infer = Remote("tfexplore.runtime.tensorflow.shapes:infer")


def infer_shapes(graph: object, shapes: Mapping[str, Sequence[int]] | None = None) -> Graph:
    """Return a copy of a graph that records every shape that TensorFlow can infer, so that more FLOPs are counted.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        shapes: Shapes for the inputs that have dynamic dimensions, by name.
    """
    graph = load_graph(graph)
    if not graph.packaging.format.uses_tensorflow_ops:
        raise TfExploreError(f"{graph.name} already records its shapes. To see them for another input size, run it.")
    given = as_dict(shapes, "shapes", '{"image": (1, 224, 224, 3)}')
    check_input_names(graph, given)
    sizes = {
        graph[name].name: _checked_input_shape(graph, name, checked_shape(name, shape)) for name, shape in given.items()
    }
    repaired, proto = RepairedGraph(graph), GraphDef()
    proto.CopyFrom(graph.proto)
    for node in (node for each in (repaired.proto, proto) for node in each.node if node.name in sizes):
        node.attr["shape"].shape.CopyFrom(_as_proto(sizes[node.name]))
    _keep_variable_shapes(graph, repaired.proto)
    found = worker.call(_infer, repaired.proto.SerializeToString())
    _record(graph, proto.node, {name: each for name, each in found[None].items() if name not in repaired.refusals})
    for function in (function for function in proto.library.function if function.signature.name in found):
        _record(graph.functions[function.signature.name], function.node_def, found[function.signature.name])
    inputs = format_list([f"{name} ({shape_text(shape)})" for name, shape in sizes.items()])
    note = f"TensorFlow inferred the shapes for the inputs {inputs}." if sizes else "TensorFlow inferred the shapes."
    return Graph(proto, graph.name, [*graph.reading_notes, note], graph.packaging)


def _checked_input_shape(graph: Graph, name: str, shape: Shape) -> Shape:
    node = graph[name]
    if node.op not in op_types.PLACEHOLDERS:
        raise TfExploreError(f"{name!r} is not an input. The inputs are: {format_list(graph.inputs) or 'none'}.")
    if not fits(shape, node.shape):
        raise TfExploreError(
            f"{name!r} takes {shape_text(node.shape)}, not {shape_text(shape)}. Only dynamic dimensions can be set."
        )
    return shape


def _keep_variable_shapes(graph: Graph, repaired: GraphDef) -> None:
    """Record the shape of each variable read, since a function does not declare the shapes of its variables."""
    for function in repaired.library.function:
        for read in (node for node in function.node_def if node.op == "ReadVariableOp"):
            shape = graph.functions[function.signature.name][read.name].shape
            read.attr["_output_shapes"].list.shape.append(_as_proto(shape))


def _record(graph: Graph, nodes: Iterable[NodeDef], shapes: Mapping[str, list[Shape | None]]) -> None:
    for node in (node for node in nodes if shapes.get(node.name)):
        merged = [_merged(shape, graph[node.name].shape_at(port)) for port, shape in enumerate(shapes[node.name])]
        node.attr["_output_shapes"].list.Clear()
        node.attr["_output_shapes"].list.shape.extend(map(_as_proto, merged))


def _merged(inferred: Shape | None, known: Shape | None) -> Shape | None:
    """Combine the two shapes, since a file may record sizes that cannot be inferred from its ops."""
    if inferred is None or known is None or len(inferred) != len(known):
        return known if inferred is None else inferred
    return tuple(old if new is None else new for new, old in zip(inferred, known, strict=True))


def _as_proto(shape: Shape | None) -> TensorShapeProto:
    sizes = [{"size": -1 if size is None else size} for size in shape or ()]
    return TensorShapeProto(unknown_rank=shape is None, dim=sizes)
