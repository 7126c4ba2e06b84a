"""Finds the tensors at which an image could enter a Program."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfexplore.graph import op_types
from tfexplore.graph.tensors import Shape, Tensor
from tfexplore.program.flow import SOURCES, Flow
from tfexplore.program.program import Op
from tfexplore.samples.axis_order import layout_of

_UNPACKING = frozenset({"Identity", "Cast", "Slice", "StridedSlice", "Squeeze", "Reshape", "Split", "Mul", "RealDiv"})
_KEEPING_SIZE = op_types.ELEMENTWISE | op_types.OpSet(
    "Identity|Cast|Reshape|EnsureShape|Squeeze|Switch|Merge|Reverse(V2)?"
)
_PIXEL_TYPES = re.compile(r"u?int\d+|b?float\d+")


@dataclass(frozen=True)
class ImageInput:
    tensor: Tensor
    dtype: str
    shape: Shape | None
    decoded: bool = False  # If so, it is certainly an image.
    decoder: Op | None = None  # set if the decoder outputs this tensor directly
    layout: str | None = None  # set if the shape alone would suggest another layout

    @property
    def channels(self) -> int | None:
        if self.shape is None or len(self.shape) < 2:
            return None
        return dict(zip(self.layout or layout_of(self.shape), self.shape, strict=False)).get("C", 1)


def image_inputs(flow: Flow) -> list[ImageInput]:
    found = {entry.tensor: entry for op in flow.program if op.name not in flow.model_ops for entry in _at(op, flow)}
    return list(found.values())


def input_at(tensor: Tensor, flow: Flow) -> ImageInput:
    shape = flow.program.shape(tensor)
    if shape and len(shape) == 3 and None in shape:
        shape = _required_shape(tensor, flow) or shape
    return ImageInput(tensor, flow.program.dtype(tensor) or "float32", shape)


def _required_shape(image: Tensor, flow: Flow) -> Shape | None:
    """Return the shape to which an image is reshaped before any op changes its size, since no other size would work."""
    program, later = flow.program, flow.downstream(image)
    resizing = {name for name in later if program.ops[name].type not in _KEEPING_SIZE}
    for op in flow.in_order(flow.downstream(image, stop_at=resizing)):
        sizes = flow.constants.entries(op.inputs[1]) if op.type == "Reshape" else op.attr("shape")
        if op.type in ("Reshape", "EnsureShape") and sizes and all(size and size > 0 for size in sizes[-3:]):
            shape = (*sizes, 1) if len(sizes) == 2 else tuple(sizes[-3:])
            return shape if len(shape) == 3 and shape[2] <= 4 < min(shape[:2]) else None
    return None


def _at(op: Op, flow: Flow) -> Iterator[ImageInput]:
    program = flow.program
    if op.type in op_types.IMAGE_DECODERS:
        tensor = _after_dispatch(op, flow)
        shape = program.shape(tensor)
        if not shape or len(shape) <= 2:
            shape = (None, None, op.attr("channels") or None)
        shape = _required_shape(tensor, flow) or shape
        yield ImageInput(tensor, program.dtype(tensor) or "uint8", shape, True, op if tensor == op.output else None)
    elif op.type == "DecodeAndCropJpeg" and op.inputs:
        yield ImageInput(program.origin(op.inputs[0]), "string", (), decoded=True)
    elif op.type in ("DecodeRaw", "DecodeCSV"):
        yield from _after_unpacking(op.output, flow)
    elif op.type in SOURCES or _loads_in_python(op):
        for port, dtype in enumerate(op.dtypes):
            tensor = Tensor(op.name, port)
            shape = program.shape(tensor)
            if not _PIXEL_TYPES.fullmatch(dtype or "") or not program.readers_of(tensor):
                continue
            is_flat = shape is None or len(shape) <= 2
            if is_flat and (unpacked := list(_after_unpacking(tensor, flow))):
                yield from unpacked
            elif _could_be_image(shape):
                yield input_at(tensor, flow)


def _could_be_image(shape: Shape | None) -> bool:
    is_grey_plane = shape is not None and len(shape) == 2 and all(size is None or size > 4 for size in shape)
    return shape is None or len(shape) in (3, 4) or is_grey_plane


def _loads_in_python(op: Op) -> bool:
    return op.type in op_types.PYTHON_CALLBACKS and not op.is_python_transform


def _after_dispatch(decoder: Op, flow: Flow) -> Tensor:
    """Return the tensor at which the branches for JPEG, PNG and other formats merge."""
    own = flow.downstream(decoder.output) | {decoder.name}
    meetings = [
        op
        for op in flow.in_order(own)
        if op.type == "Merge"
        and any(tensor.node not in own and flow.program[tensor].type != "Enter" for tensor in op.inputs)
        and not flow.upstream_random_ops([op.output])
    ]
    return (meetings[-1] if meetings else decoder).output


def _after_unpacking(flat: Tensor, flow: Flow) -> Iterator[ImageInput]:
    """Yield the tensor at which flat data is reshaped to an image, after the Transpose if one follows."""
    program = flow.program
    later = flow.downstream(flat)
    plain = flow.downstream(flat, stop_at={name for name in later if program.ops[name].type not in _UNPACKING})
    for op in flow.in_order(plain):
        sizes = flow.constants.entries(op.inputs[-1]) if op.type == "Reshape" else None
        if not sizes or len(sizes) not in (3, 4):
            continue
        shape: Shape = tuple(size if size and size > 0 else None for size in sizes)
        turns = [reader for reader, _ in program.readers_of(op.output) if reader.type == "Transpose"]
        order = flow.constants.numbers(turns[0].inputs[-1]) if turns else None
        if order and sorted(order) == list(range(len(shape))):
            op, shape = turns[0], tuple(shape[axis] for axis in order)
        yield ImageInput(op.output, program.dtype(op.output) or "float32", shape)
        return
