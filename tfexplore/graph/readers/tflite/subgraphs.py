"""Conversion of a TFLite model's operators and tensors to GraphDef nodes."""

import inspect
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfexplore.graph.lite import Address, LiteModel
from tfexplore.graph.packaging import TFLITE, ModelFile, Packaging, Signature
from tfexplore.graph.quantization import Quantization
from tfexplore.graph.readers.tflite import constants
from tfexplore.graph.readers.tflite.coverage import has_unknown_fields
from tfexplore.graph.readers.tflite.fields import enum_name, items, schema, text, type_name
from tfexplore.graph.readers.tflite.quantization import read_quantization
from tfexplore.graph.tensors import DTYPE_NUMBERS, Tensor, encode_tensor
from tfexplore.protos.messages import GraphDef, NodeDef, TensorShapeProto
from tfexplore.utils.formatting import format_list

_ENUMS = {"Padding": schema.Padding, "FusedActivationFunction": schema.ActivationFunctionType}


class ModelReader:
    """A reader of one TFLite model. The results are in `proto` and `packaging`."""

    def __init__(self, data: bytes) -> None:
        self.model = schema.Model.GetRootAs(data)
        self.proto, self.lite = GraphDef(), LiteModel(data, has_unknown_fields(self.model))
        self.unknown: dict[str, list[str]] = defaultdict(list)  # The nodes that have each thing that we cannot read.
        self.weight_bytes: dict[str, int] = {}
        self.packaging = Packaging(
            format=TFLITE, file=ModelFile(".tflite", data), weight_bytes=self.weight_bytes, lite=self.lite
        )
        self.counted_buffers: set[int] = set()
        tables = items(self.model, "Subgraphs")
        self.subgraphs = [_Subgraph(self, table, index) for index, table in enumerate(tables)]
        self.packaging.signatures.update(self.signatures())

    @property
    def notes(self) -> list[str]:
        notes = [f"{problem}: {format_list(names)}." for problem, names in self.unknown.items()]
        return notes + (
            ["The file has fields from a newer TFLite schema, which are ignored."]
            if self.lite.has_unknown_fields
            else []
        )

    def signatures(self) -> dict[str, Signature]:
        """Return the model's signatures. If it defines none, return one named "main" for the first subgraph."""
        signatures = {}
        for definition in items(self.model, "SignatureDefs"):
            subgraph = self.subgraphs[definition.SubgraphIndex()]
            named = {
                side: {text(end.Name()): end.TensorIndex() for end in items(definition, side.title())}
                for side in ("inputs", "outputs")
            }
            signatures[text(definition.SignatureKey())] = {side: subgraph.ends(side, named[side]) for side in named}
        for name, tensor in (end for sides in signatures.values() for ends in sides.values() for end in ends.items()):
            self.packaging.aliases.setdefault(name, Tensor.named(tensor))
        return signatures or {"main": {side: self.subgraphs[0].ends(side, {}) for side in ("inputs", "outputs")}}

    def content(self, tensor: Any) -> bytes:
        buffer = self.model.Buffers(tensor.Buffer())
        appended = self.lite.data[buffer.Offset() : buffer.Offset() + buffer.Size()]  # Used by large models.
        return bytes(buffer.DataAsNumpy()) if buffer.DataLength() else appended


class _Subgraph:
    def __init__(self, reader: ModelReader, table: Any, index: int) -> None:
        self.reader, self.packaging, self.table, self.index = reader, reader.packaging, table, index
        self.prefix = f"subgraph_{index}/" if index else ""
        self.inputs = set(items(table, "Inputs"))
        self.names: dict[int, str] = {}
        self.constants: set[int] = set()
        self.taken: set[str] = set()
        operators = items(table, "Operators")
        nodes = [self.add_operator(operator) for operator in operators]
        for operator, node in zip(operators, nodes, strict=True):
            node.input.extend(self.source(tensor) for tensor in items(operator, "Inputs") if tensor >= 0)
            if node.op in ("DENSIFY", "DEQUANTIZE") and self.is_weight(operator.Inputs(0)):
                self.packaging.unpacking_nodes.add(node.name)
        self.packaging.schedule.append([node.name for node in nodes])

    def is_weight(self, index: int) -> bool:
        return self.names.get(index) in self.packaging.unpacking_nodes or index in self.constants

    def ends(self, side: str, named: dict[str, int]) -> dict[str, str]:
        """Return the tensors of the "inputs" or "outputs" by name, in the order that LiteRT's Interpreter uses."""
        order = items(self.table, side.title())
        named = named or {self.source(tensor): tensor for tensor in order}
        return {name: self.source(named[name]) for name in sorted(named, key=lambda name: order.index(named[name]))}

    def add_operator(self, operator: Any) -> NodeDef:
        code = self.reader.model.OperatorCodes(operator.OpcodeIndex())
        builtin = enum_name(schema.BuiltinOperator, max(code.BuiltinCode(), code.DeprecatedBuiltinCode()))
        is_custom, is_unknown = builtin == "CUSTOM", not builtin.isidentifier()
        builtin = f"BUILTIN_{builtin}" if is_unknown else builtin
        node = self.add((is_custom and text(code.CustomCode())) or builtin, items(operator, "Outputs"), is_custom)
        if is_unknown:
            self.reader.unknown["The installed LiteRT does not know the op of these nodes"].append(node.name)
        if is_custom:
            self.packaging.lite.custom.add(node.name)
        for name, value in _options(operator):
            node.attr[name].s = str(value).encode()
            if name.endswith(("SubgraphIndex", "SubgraphIndices")):
                self.packaging.lite.calls.setdefault(node.name, []).extend(np.ravel(value).tolist())
        return node

    def add(self, op: str, outputs: list[int], is_custom: bool = False) -> NodeDef:
        tensors = [self.table.Tensors(index) for index in outputs]
        written = text(tensors[0].Name()) if tensors else ""
        # The output of a fused op is named after all the original ops, separated by semicolons.
        name = self.prefix + (written.partition(";")[0].replace(":", "_").lstrip("^") or op)
        if name in self.taken:
            name += f"_{len(self.taken)}"
        self.taken.add(name)
        self.packaging.source_layers[name] = written.split(";")
        node = self.reader.proto.node.add(name=name, op=op)
        for port, (index, tensor) in enumerate(zip(outputs, tensors, strict=True)):
            self.names[index] = f"{name}:{port}" if port else name
            self.register(Tensor(name, port), index, tensor)
            node.attr["_output_shapes"].list.shape.append(_shape(tensor, is_custom))
        dtypes = [self.dtype(Tensor(name, port), tensor) for port, tensor in enumerate(tensors)]
        if not all(type_name(tensor).isidentifier() for tensor in tensors):
            self.reader.unknown["The installed LiteRT does not know the type of these tensors"].append(name)
        if dtypes:
            node.attr["dtype"].type = dtypes[0]
        if dtypes[1:]:
            node.attr["_output_dtypes"].list.type.extend(dtypes)
        if quantization := self.packaging.quantization.get(Tensor(name)):
            _add_quantization(node, quantization)
        return node

    def register(self, output: Tensor, index: int, tensor: Any) -> None:
        self.packaging.lite.tensors[output] = Address(self.index, index)
        for alias in (text(tensor.Name()), self.prefix + text(tensor.Name())):
            self.packaging.aliases.setdefault(alias, output)
        if quantization := read_quantization(tensor, self.table, self.reader.content):
            self.packaging.quantization[output] = quantization
        elif tensor.Quantization() and tensor.Quantization().DetailsType():
            problem = "These tensors are quantised in an unknown way, so only their stored integers are shown"
            self.reader.unknown[problem].append(output.node)

    def dtype(self, output: Tensor, tensor: Any) -> int:
        name = type_name(tensor)
        is_quantised = output in self.packaging.quantization and f"q{name}" in DTYPE_NUMBERS
        return int(DTYPE_NUMBERS.get(f"q{name}" if is_quantised else name, 0))

    def source(self, index: int) -> str:
        """Return the name of a tensor. If no operator produces the tensor, add a node for it first."""
        if index not in self.names:
            tensor = self.table.Tensors(index)
            if index in self.inputs:
                self.add("Placeholder", [index])
            elif tensor.IsVariable():
                self.add("STATE", [index])  # Operators keep their state in this tensor.
            else:
                self.constants.add(index)
                self.fill_constant(self.add("Const", [index]), tensor)
        return self.names[index]

    def fill_constant(self, node: NodeDef, tensor: Any) -> None:
        content = self.reader.content(tensor)
        node.attr["value"].tensor.dtype = node.attr["dtype"].type
        constants.fill(node.attr["value"].tensor, tensor, content)
        is_weight = "float" in type_name(tensor) or Tensor(node.name) in self.packaging.quantization
        is_weight = is_weight or bool(tensor.Quantization() and tensor.Quantization().DetailsType())
        if is_weight and tensor.ShapeLength() and content and tensor.Buffer() not in self.reader.counted_buffers:
            self.reader.counted_buffers.add(tensor.Buffer())
            self.reader.weight_bytes[node.name] = len(content)


def _shape(tensor: Any, is_custom: bool) -> TensorShapeProto:
    """Return a tensor's shape. The rank of a custom op's output may be unknown until the op runs."""
    # A dynamic dimension is stored as 1 in Shape and as -1 in ShapeSignature.
    sizes = items(tensor, "ShapeSignature") or items(tensor, "Shape")
    if is_custom and not sizes and not tensor.HasRank():
        return TensorShapeProto(unknown_rank=True)
    return TensorShapeProto(dim=[{"size": size} for size in sizes])


def _add_quantization(node: NodeDef, quantization: Quantization) -> None:
    scale, zero_point, axis = quantization
    if scale.size == 1:
        node.attr["scale"].f, node.attr["zero_point"].i = scale.item(), zero_point.item()
        return
    node.attr["scale"].tensor.CopyFrom(encode_tensor(scale))
    node.attr["zero_point"].tensor.CopyFrom(encode_tensor(zero_point))
    if scale.ndim == 1:
        node.attr["quantized_dimension"].i = axis


def _options(operator: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each built-in option of an operator."""
    for field in ("BuiltinOptions", "BuiltinOptions2"):
        options_class = getattr(schema, enum_name(getattr(schema, field), getattr(operator, f"{field}Type")()), None)
        if options_class is None or (table := getattr(operator, field)()) is None:
            continue
        options = options_class()
        options.Init(table.Bytes, table.Pos)
        for name, method in vars(options_class).items():
            is_getter = inspect.isfunction(method) and method.__code__.co_argcount == 1
            # QuantSpec is an opaque block of bytes, which is not useful as an attribute.
            if is_getter and not name.endswith(("Length", "IsNone", "QuantSpecAsNumpy")):
                value = method(options)
                # The generated code returns 0 for an absent vector.
                if name.endswith("AsNumpy") and np.ndim(value) == 0:
                    continue
                yield name.removesuffix("AsNumpy"), enum_name(_ENUMS[name], value) if name in _ENUMS else value
