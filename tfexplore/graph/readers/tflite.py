"""TFLite models, as a GraphDef with a node for each operator, input and constant."""

import inspect
import struct
from typing import Any

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import Packaging, StoredGraph
from tfexplore.graph.tensors import DTYPE_NUMBERS
from tfexplore.protos.messages import GraphDef, NodeDef

_NOT_RUNNABLE = "it is a TFLite model. Time it with benchmark_model --enable_op_profiling=true, and open that log."


def read(source: Source) -> StoredGraph | None:
    if source.data[4:8] != b"TFL3":
        return None
    import tflite  # two hundred generated modules, which other formats need not wait for

    try:
        model, proto = tflite.Model.GetRootAsModel(source.data, 0), GraphDef()
        count = _bounded(model.SubgraphsLength())
        subgraphs = [_Subgraph(tflite, model, index, source.data, proto) for index in range(count)]
        signature = subgraphs[0].signature()
    except (struct.error, IndexError, TypeError, ValueError, AttributeError, KeyError, OverflowError):
        raise TfExploreError(f"{source.name} is a truncated or damaged TFLite model. Copy it again.") from None
    notes = ["This is a TFLite model, to explore but not to run. Each operator is named after its output tensor."]
    return StoredGraph(proto, source.name, notes, Packaging({"main": signature}, not_runnable=_NOT_RUNNABLE))


def _bounded(count: int) -> int:
    if count > limits.INLINED_OPS:
        raise ValueError(count)
    return count


def _numbers(table: Any, field: str) -> list[int]:
    return [getattr(table, field)(index) for index in range(_bounded(getattr(table, f"{field}Length")()))]


def _enum_name(enum: type, number: int) -> str:
    return next((name for name, value in vars(enum).items() if value == number and name[0] != "_"), str(number))


class _Subgraph:
    def __init__(self, schema: Any, model: Any, index: int, data: bytes, proto: GraphDef) -> None:
        self.schema, self.model, self.data, self.proto = schema, model, data, proto
        self.table, self.prefix = model.Subgraphs(index), f"subgraph_{index}/" if index else ""
        self.tensors: dict[int, str] = {}
        self.taken: set[str] = set()
        operators = [self.table.Operators(number) for number in range(_bounded(self.table.OperatorsLength()))]
        nodes = [self.add(self.op_name(operator), _numbers(operator, "Outputs")) for operator in operators]
        for operator, node in zip(operators, nodes, strict=True):
            node.input.extend(self.source(tensor) for tensor in _numbers(operator, "Inputs") if tensor >= 0)
            self.add_options(operator, node)

    def signature(self) -> dict[str, dict[str, str]]:
        sides = {side: list(map(self.source, _numbers(self.table, side.title()))) for side in ("inputs", "outputs")}
        return {side: {name: name for name in names} for side, names in sides.items()}

    def op_name(self, operator: Any) -> str:
        code = self.model.OperatorCodes(operator.OpcodeIndex())
        custom = (code.CustomCode() or b"").decode(errors="replace")
        return custom or _enum_name(self.schema.BuiltinOperator, max(code.BuiltinCode(), code.DeprecatedBuiltinCode()))

    def add(self, op: str, outputs: list[int]) -> NodeDef:
        tensors = [self.table.Tensors(index) for index in outputs]
        written = (tensors[0].Name() or b"").decode(errors="replace") if tensors else ""
        name = self.prefix + (written.partition(";")[0].replace(":", "_").lstrip("^") or op)  # fused ops list all names
        if name in self.taken:
            name += f"_{len(self.taken)}"
        self.taken.add(name)
        node = self.proto.node.add(name=name, op=op)
        for port, (index, tensor) in enumerate(zip(outputs, tensors, strict=True)):
            self.tensors[index] = f"{name}:{port}" if port else name
            node.attr["_output_shapes"].list.shape.add(dim=[{"size": size} for size in _numbers(tensor, "Shape")])
        if tensors:
            scales = tensors[0].Quantization().ScaleLength() if tensors[0].Quantization() else 0
            dtype = _enum_name(self.schema.TensorType, tensors[0].Type()).lower()
            if scales and f"q{dtype}" in DTYPE_NUMBERS:
                dtype = f"q{dtype}"
            node.attr["dtype"].type = DTYPE_NUMBERS.get(dtype, 0)
            if scales == 1:
                node.attr["scale"].f = tensors[0].Quantization().Scale(0)
                node.attr["zero_point"].i = tensors[0].Quantization().ZeroPoint(0)
        return node

    def source(self, index: int) -> str:
        """The name of a tensor, adding its node if no operator makes it."""
        if index not in self.tensors:
            buffer = self.model.Buffers(self.table.Tensors(index).Buffer())
            outside = self.data[buffer.Offset() : buffer.Offset() + buffer.Size()]  # in models over 2 GB
            content = buffer.DataAsNumpy().tobytes() if buffer.DataLength() else outside
            node = self.add("Const" if content else "Placeholder", [index])
            if content:
                value = node.attr["value"].tensor
                value.dtype, value.tensor_content = node.attr["dtype"].type, content
                value.tensor_shape.CopyFrom(node.attr["_output_shapes"].list.shape[0])
        return self.tensors[index]

    def add_options(self, operator: Any, node: NodeDef) -> None:
        options_class = getattr(
            self.schema, _enum_name(self.schema.BuiltinOptions, operator.BuiltinOptionsType()), None
        )
        if options_class is None or (table := operator.BuiltinOptions()) is None:
            return
        options = options_class()
        options.Init(table.Bytes, table.Pos)
        enums = {"Padding": self.schema.Padding, "FusedActivationFunction": self.schema.ActivationFunctionType}
        for name, method in vars(options_class).items():
            is_getter = inspect.isfunction(method) and method.__code__.co_argcount == 1
            if is_getter and not name.endswith(("Length", "IsNone")):
                value = _enum_name(enums[name], method(options)) if name in enums else method(options)
                node.attr[name.removesuffix("AsNumpy")].s = str(value).encode()
