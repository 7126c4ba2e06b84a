"""Adds an op for each result of a Python callback, such as tf.numpy_function, so that results can be traced."""

from tfexplore.graph import op_types
from tfexplore.graph.tensors import DTYPE_NUMBERS, Tensor
from tfexplore.program.program import Op, Program, origin


def separate_results(ops: dict[str, Op]) -> None:
    """Add an op for each callback result, and make the readers of the result read that op.

    The graph does not show which input a result is computed from, so inputs and results are paired in order. The test
    patch experiment checks this assumption.
    """
    results: dict[Tensor, Op] = {}
    for call in [op for op in ops.values() if op.is_python_transform]:
        given = call.inputs
        if len(given) > len(call.dtypes):
            given = [tensor for tensor in given if ops[origin(ops, tensor).node].type != "Const"]
        for port, (source, dtype) in enumerate(zip(given, call.dtypes, strict=False)):
            result = Op(f"{call.name}/result_{port}", op_types.CALLBACK_RESULT, [source, Tensor(call.name, port)])
            result.proto.attr["T"].type = DTYPE_NUMBERS.get(dtype or "", 0)
            results[Tensor(call.name, port)] = result
    if not results:
        return
    for op in ops.values():
        op.inputs = [results[tensor].output if tensor in results else tensor for tensor in op.inputs]
    for result in results.values():
        result.inputs[0] = results[result.inputs[0]].output if result.inputs[0] in results else result.inputs[0]
        ops[result.name] = result


def result_tensor(tensor: Tensor, program: Program) -> Tensor:
    """Return the tensor of the result op for a callback's output. Any other tensor is returned unchanged."""
    results = (op.output for op, index in program.readers_of(tensor) if op.type == op_types.CALLBACK_RESULT and index)
    return next(results, tensor)
