"""The reader of TensorFlow and Keras objects. It may import TensorFlow, because the user has already done so."""

import copy
import inspect
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.packaging import LIVE_SIGNATURE, Packaging, StoredGraph
from tfexplore.graph.readers import live_arrays, live_keras
from tfexplore.protos.messages import FunctionDef, GraphDef
from tfexplore.utils.formatting import shape_text
from tfexplore.utils.private_names import PrivateName

LIST_TRACES = PrivateName(
    "tensorflow.python.eager.def_function:Function._list_all_concrete_functions",
    "read a tf.function that has no input signature",
)
_SHORTENED = (
    "To save memory, this graph has only the first elements of the data set's arrays. To include more, increase "
    "tfexplore.limits.DATASET_GRAPH_BYTES."
)
# The shape and type with which to trace an argument other than the image, by a pattern of the argument's name.
_ARGUMENTS = {
    r"box": ([None, 4], "float32"),
    r"mask": ([None, None, 1], "float32"),
    r"seed": ([2], "int32"),
    r"labels|classes": ([None], "int64"),
    r"": ([], "int64"),
}


def read(source: Any) -> StoredGraph:
    graph = _read(source)
    graph.packaging = replace(graph.packaging, live=(source, graph.packaging.live))
    return graph


def _read(source: Any) -> StoredGraph:
    if isinstance(source, tf.data.Dataset):
        return _dataset(source)
    if isinstance(source, tf.Graph):
        return StoredGraph(_to_our_proto(source.as_graph_def(add_shapes=True)), "tf.Graph")
    if isinstance(source, tf.types.experimental.ConcreteFunction):
        return _concrete(source, source.graph.name)
    if isinstance(source, tf.types.experimental.PolymorphicFunction):
        return _function(source)
    if hasattr(source, "compute_output_shape"):
        return _keras(source)
    if signatures := getattr(source, "signatures", None):
        return _concrete(signatures.get("serving_default") or next(iter(signatures.values())), "SavedModel")
    raise TfExploreError(f"A {type(source).__name__} has no graph. Pass a tf.function, a Keras model or a Dataset.")


def _to_our_proto(graph_def: Any) -> GraphDef:
    return GraphDef.FromString(graph_def.SerializeToString())


def _dataset(dataset: Any) -> StoredGraph:
    shortened = live_arrays.with_first_elements(dataset)
    notes = [] if shortened is None else [_SHORTENED]
    try:
        variant = tf.data.experimental.to_variant(dataset if shortened is None else shortened)
        # The policy 1 ignores external state.
        serialized = tf.raw_ops.DatasetToGraphV2(input_dataset=variant, external_state_policy=1)
    except tf.errors.OpError as error:
        raise TfExploreError(
            f"TensorFlow cannot serialise this Dataset: {error.message[:300]} Pass its map function as a tf.function."
        ) from None
    keys = {str(index): key for index, key in enumerate(_keys_in(dataset.element_spec)) if key}
    return StoredGraph(GraphDef.FromString(serialized.numpy()), "tf.data.Dataset", notes, Packaging(output_keys=keys))


def _keys_in(structure: Any, key: str = "") -> list[str]:
    """Return the innermost dict key of each component, or "", in the order in which tf.data flattens them."""
    if isinstance(structure, dict):
        return [name for each in sorted(structure) for name in _keys_in(structure[each], str(each))]
    return [name for each in structure for name in _keys_in(each, key)] if isinstance(structure, tuple) else [key]


def _first_trace(trace: Callable[[Any], Any], name: str, guesses: Iterable[Any]) -> Any:
    """Return the result of `trace` for the first of the guessed inputs on which it succeeds."""
    failures = []
    for guess in guesses:
        try:
            return trace(guess)
        except Exception as error:  # The user's code may raise any exception.
            shapes = ", ".join(shape_text(spec.shape.as_list()) for spec in tf.nest.flatten(guess))
            failures.append(f"Cannot trace {name} on an input of shape {shapes}: {live_keras.cause_of(error)}.")
    raise TfExploreError(
        f"{failures[0]} Call it once on your own data, or pass a concrete function, from "
        "tf.function(...).get_concrete_function(your inputs)."
    )


def _traces_of(function: Any) -> Any:
    """Return the concrete functions that a tf.function has traced so far. TensorFlow has no public API for this."""
    # The method is looked up on the object, because a function that was loaded from a SavedModel overrides it.
    if not hasattr(function, "_list_all_concrete_functions"):
        raise LIST_TRACES.missing()
    return function._list_all_concrete_functions()


def _function(function: Any) -> StoredGraph:
    name = getattr(function, "__name__", "tf.function")
    if function.input_signature is not None:
        return _concrete(function.get_concrete_function(), name)
    if traced := _traces_of(function):
        return _concrete(traced[-1], name)
    parameters = inspect.signature(function.python_function).parameters.values()
    others = [
        tf.TensorSpec(*next(spec for word, spec in _ARGUMENTS.items() if re.search(word, parameter.name)))
        for parameter in list(parameters)[1:]
        if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    images = [([None, None, 3], "float32"), ([None, None, 3], "uint8"), ([1, None, None, 3], "float32")]

    def trace(arguments: list[Any]) -> Any:
        copy = live_keras.copy_for_tracing(function.python_function, {})
        return (function if copy is function.python_function else tf.function(copy)).get_concrete_function(*arguments)

    concrete = _first_trace(trace, name, ([tf.TensorSpec(*image), *others] for image in images))
    return _concrete(concrete, name, ["The function had never been called, so it was traced on an RGB image."])


def _keras(original: Any) -> StoredGraph:
    """Trace a Keras layer or model for inference.

    If the training trace has random ops or Python callbacks, it is added as a library function, as in a SavedModel.
    """

    def trace(inputs: Any) -> tuple[Any, Any, Any]:
        layer = live_keras.copy_for_tracing(original, {})
        return layer, _trace_layer(layer, inputs, training=False), _trace_layer(layer, inputs, training=True)

    layer, inference, training = _first_trace(trace, original.name, live_keras.likely_inputs(original))
    graph = _concrete(inference, layer.name, fixed=[getattr(w, "value", w) for w in layer.non_trainable_weights])
    is_model = hasattr(layer, "predict") and bool(layer.trainable_weights)
    graph.packaging = replace(graph.packaging, live=(layer, inference, training), is_model=is_model)
    graph.packaging.layer_inputs.update(live_keras.layer_inputs(layer))
    body = training.graph.as_graph_def()
    nodes = [*body.node, *(node for function in body.library.function for node in function.node_def)]
    if any(node.op in op_types.RANDOM_OPS or node.op in op_types.PYTHON_CALLBACKS for node in nodes):
        graph.packaging = replace(graph.packaging, training=training.function_def.signature.name)
        known = {function.signature.name for function in graph.proto.library.function}
        functions = [f for f in (*body.library.function, _with_captures(training)) if f.signature.name not in known]
        graph.proto.library.function.extend(FunctionDef.FromString(each.SerializeToString()) for each in functions)
    return graph


def _trace_layer(layer: Any, inputs: Any, training: bool) -> Any:
    takes_flag = {"training", "kwargs"} & inspect.signature(layer.call).parameters.keys()

    def call(*values: Any) -> Any:
        return layer(tf.nest.pack_sequence_as(inputs, values), **({"training": training} if takes_flag else {}))

    call.__name__ = "training" if training else "inference"
    return tf.function(call, autograph=False).get_concrete_function(*tf.nest.flatten(inputs))


def _with_captures(function: Any) -> Any:
    """Return a function's FunctionDef, with constants for the tensors that it captured, such as a layer's mean."""
    definition = copy.deepcopy(function.function_def)
    captured = zip(reversed(definition.signature.input_arg), reversed(function.captured_inputs), strict=False)
    variables = {id(variable.handle): variable for variable in function.graph.variables}
    constants = {}
    for argument, tensor in captured:
        if _has_value(tensor):
            _make_constant(definition.node_def.add(name=f"{argument.name}/value"), tensor.numpy())
            constants[argument.name] = f"{argument.name}/value:output:0"
        elif (variable := variables.get(id(tensor))) is not None and variable.dtype.is_integer:
            # This is a random layer's seed state. Its value is kept, because layers with equal seeds produce equal
            # random values.
            _make_constant(definition.node_def.add(name=f"{argument.name}/value"), variable.numpy())
            inputs = [argument.name, f"{argument.name}/value:output:0"]
            assignment = definition.node_def.add(name=f"{argument.name}/Assign", op="AssignVariableOp", input=inputs)
            assignment.attr["dtype"].type = variable.dtype.as_datatype_enum
    for node in definition.node_def:
        node.input[:] = [constants.get(name, name) for name in node.input]
    return definition


def _has_value(tensor: Any) -> bool:
    return tensor.dtype.is_numpy_compatible and hasattr(tensor, "numpy")


def _concrete(function: Any, name: str, notes: Iterable[str] = (), fixed: Collection[Any] = ()) -> StoredGraph:
    """Return the graph of a concrete function, with the values of its captured tensors and variables filled in.

    `fixed` lists the variables that are marked as trainable but are not trained, such as those of a frozen Keras layer.
    """
    graph_def = function.graph.as_graph_def(add_shapes=True)
    nodes = {node.name: node for node in graph_def.node}
    variables = {id(variable.handle): variable for variable in function.graph.variables}
    _name_numbered_captures(nodes, [inner.op.name for _, inner in function.graph.captures])
    assignments, trainable, initializer, weight_names = [], set(), None, {}
    for outer, inner in function.graph.captures:
        node = nodes[inner.op.name]
        if (variable := variables.get(id(outer))) is not None:
            assignments.append(_make_variable(node, variable, graph_def.node.add))
            if "/" in variable.name:  # Keras names a weight after its layer.
                weight_names[node.name] = variable.name.partition(":")[0]
            if variable.trainable and id(variable) not in map(id, fixed):
                trainable.add(node.name)
        elif _has_value(outer):
            _make_constant(node, outer.numpy())
        elif types := _table_types(node.name, graph_def.node, graph_def.library.function):
            _make_table(node, tf.raw_ops.LookupTableExportV2(table_handle=outer, **types), graph_def.node.add)
    if assignments:
        initializer = "init_from_memory"
        graph_def.node.add(name=initializer, op="NoOp", input=[f"^{name}" for name in assignments])
    arguments = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    sides = {"inputs": arguments, "outputs": function.outputs}
    signature = {side: {tensor.op.name: tensor.name for tensor in tensors} for side, tensors in sides.items()}
    packaging = Packaging({LIVE_SIGNATURE: signature}, frozenset(trainable), initializer=initializer, live=function)
    counts = Counter(weight_names.values())
    packaging.weight_names.update({node: own for node, own in weight_names.items() if counts[own] == 1})
    if isinstance(returned := function.structured_outputs, dict) and all(map(tf.is_tensor, returned.values())):
        packaging.output_keys.update(zip(signature["outputs"], map(str, sorted(returned)), strict=False))
    return StoredGraph(_to_our_proto(graph_def), name, list(notes), packaging)


def _name_numbered_captures(nodes: dict[str, Any], captures: list[str]) -> None:
    """Give stable names to the captures of inner functions. TensorFlow numbers them differently in each trace."""
    names, counts = {}, Counter[str]()
    for name in captures:
        scope, slash, last = name.rpartition("/")
        if last.isdecimal():
            counts[scope] += 1
            nodes[name].name = names[name] = f"{scope}{slash}captured_{counts[scope]}"
    for node in nodes.values() if names else ():
        node.input[:] = [names.get(name, name) for name in node.input]


def _make_constant(node: Any, value: Any) -> None:
    node.op = "Const"
    node.attr.clear()
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    node.attr["dtype"].type = node.attr["value"].tensor.dtype


def _table_types(handle: str, nodes: Iterable[Any], library: Collection[Any]) -> dict[str, int] | None:
    """Return the key and value types of a lookup table, from a node that reads it, or None for another resource.

    The types cannot be found by trial, because exporting a table with the wrong ones aborts the process.
    """
    for node in (node for node in nodes if handle in node.input):
        if node.op == "LookupTableFindV2":
            return {"Tkeys": node.attr["Tin"].type, "Tvalues": node.attr["Tout"].type}
        for callee in library if node.op.endswith("PartitionedCall") else ():
            if callee.signature.name == node.attr["f"].func.name:
                argument = callee.signature.input_arg[list(node.input).index(handle)]
                if types := _table_types(argument.name, callee.node_def, library):
                    return types
    return None


def _make_table(node: Any, contents: tuple[Any, Any], add_node: Callable[..., Any]) -> None:
    """Turn a placeholder into a lookup table with the given keys and values, such as a vocabulary."""
    node.op = "HashTableV2"
    node.attr.clear()
    node.attr["shared_name"].s = node.name.encode()
    filling = add_node(name=f"{node.name}/Import", op="LookupTableImportV2", input=[node.name])
    for part, entries, attr in zip(("key", "value"), contents, ("Tin", "Tout"), strict=True):
        _make_constant(add_node(name=f"{node.name}/{part}s"), entries.numpy())
        filling.input.append(f"{node.name}/{part}s")
        node.attr[f"{part}_dtype"].type = filling.attr[attr].type = entries.dtype.as_datatype_enum


def _make_variable(node: Any, variable: Any, add_node: Callable[..., Any]) -> str:
    """Turn a placeholder into a variable, and return the name of a new node that assigns its current value."""
    node.op = "VarHandleOp"
    node.attr.clear()
    node.attr["shape"].shape.CopyFrom(variable.shape.as_proto())
    node.attr["shared_name"].s = node.name.encode()
    _make_constant(value := add_node(name=f"{node.name}/value"), variable.numpy())
    assignment = add_node(name=f"{node.name}/Assign", op="AssignVariableOp", input=[node.name, value.name])
    node.attr["dtype"].type = assignment.attr["dtype"].type = variable.dtype.as_datatype_enum
    return str(assignment.name)
