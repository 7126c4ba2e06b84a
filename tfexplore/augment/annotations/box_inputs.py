"""Proposes which input holds the boxes, and where they may leave. The test patch confirms the proposal."""

from collections.abc import Mapping

import numpy as np

from tfexplore.augment.annotations.format_search import Form
from tfexplore.augment.route.side_inputs import SideInputs
from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.tensors import Array, Shape, Tensor
from tfexplore.program.allowed import refusal
from tfexplore.program.flow import SOURCES, Flow
from tfexplore.program.program import Op, Program
from tfexplore.samples.box_formats import FORMATS, BoxFormat

_ENCODING = OpSet("Log|Log1p|Sqrt|Exp")  # These ops encode a box's size relative to an anchor's.
_WIDTHS = (4, 5, 6)  # A class and a weight may follow the four coordinates.


def find_box_input(inputs: SideInputs, examples: Mapping[Tensor, Array], taken: set[Tensor]) -> Tensor | None:
    """Return the most likely input. One that the image's random values affect is best, then one shaped like boxes."""
    flow = inputs.flow
    proposals = []
    for tensor in (
        tensor for tensor in inputs.tensors if tensor not in taken and not _is_one_hot(tensor, inputs, examples)
    ):
        meets_randomness = inputs.meets_randomness(tensor)
        if _has_box_form(tensor, flow) and (meets_randomness or inputs.results_from(tensor)):
            proposals.append((meets_randomness, not _is_guess(tensor, inputs), tensor))
        elif _is_shapeless(tensor, flow) and (meets_randomness or flow.program[tensor].type == op_types.RAGGED_UNPACK):
            proposals.append((False, False, tensor))
    return max(proposals, key=lambda proposal: proposal[:2])[2] if proposals else None


def box_ends(inputs: SideInputs, entry: Tensor) -> tuple[list[Tensor], set[Tensor]]:
    """Return the tensors at which the boxes may leave, starting with the latest, and those of them that are final."""
    flow = inputs.flow
    later = flow.downstream(entry)
    results = [result for result in inputs.results if result.node in later]
    reached = set(inputs.carriers(entry, results)) if results else later
    # Training targets, such as offsets from anchors, can have the shape of boxes. All are made from the last boxes.
    encoders = [op for op in flow.in_order(later) if _encodes(op, flow)]
    for encoder in encoders:
        reached &= inputs.carriers(entry, encoder.inputs).keys() - {op.name for op in encoders}
    ends = [*(tensor for tensor in reversed(inputs.settled(reached)) if _may_be_boxes(tensor, flow)), entry]
    return ends, set(ends) if encoders else inputs.final_among(ends)


def box_form(
    inputs: SideInputs, entry: Tensor, examples: Mapping[Tensor, Array], given: BoxFormat | None, final: set[Tensor]
) -> Form:
    values, image = _example_rows(entry, inputs, examples), inputs.route.port
    rows = None if values is None else _real_boxes(values[:, _first_column(values) :][:, :4])
    height, width = image.length("H"), image.length("W")
    size = (height, width) if height and width else None
    possible = [each for each in FORMATS if rows is None or each.is_plausible_for(rows, size)]
    is_confirmed = given is not None or (rows is not None and bool(possible))
    return Form(
        formats=[given] if given else possible or FORMATS,
        is_format_given=given is not None,
        is_guess=_is_guess(entry, inputs) and not is_confirmed,
        is_class_label=values is not None and rows is None,
        final_ends=final,
    )


def first_columns(inputs: SideInputs, entry: Tensor, examples: Mapping[Tensor, Array]) -> list[int]:
    """Return the columns at which the coordinates may start. In YOLO's rows, the class comes first."""
    if (values := _example_rows(entry, inputs, examples)) is not None:
        return [_first_column(values)]
    return [0, 1] if ((stored_shape(entry, inputs.program) or (4,))[-1] or 4) > 4 else [0]


def _first_column(rows: Array) -> int:
    """Return 1 if the first column holds classes: whole numbers, and smaller ones if the fifth column has them too."""
    is_whole = (rows % 1 == 0).all(axis=0)
    return int(len(is_whole) > 4 and is_whole[0] and (not is_whole[4] or rows[:, 0].max() < rows[:, 4].max() / 4))


def _is_one_hot(tensor: Tensor, inputs: SideInputs, examples: Mapping[Tensor, Array]) -> bool:
    """Return whether one row per image holds the weights of four classes, rather than a box."""
    if not is_single(tensor, inputs):
        return False
    example = examples.get(tensor)
    return inputs.mixes_images if example is None else bool(np.allclose(example.sum(axis=-1), 1))


def _has_box_form(tensor: Tensor, flow: Flow) -> bool:
    program = flow.program
    shape, op, dtype = program.shape(tensor), program[tensor], program.dtype(tensor) or ""
    if not dtype.startswith(("float", "int")):
        return False
    if _stacks_features(op, program):
        return dtype.startswith("float")
    if shape is not None and (len(shape) < 2 or shape[-1] is not None):
        is_given = op.type in SOURCES
        if not (is_given or dtype.startswith("float")) or not 0 < len(shape) < 4:
            return False
        if len(shape) == 1:
            return is_given and shape == (4,) and dtype.startswith("float")
        return shape[-1] in _WIDTHS if is_given else shape[-1] == 4
    if not dtype.startswith("float"):
        return False
    if op.type == op_types.RAGGED_UNPACK:  # Its shape is unknown, but a later op may reveal it.
        later = flow.in_order(flow.downstream(tensor))
        has_four_columns = any((program.shape(each.output) or ())[1:][-1:] == (4,) for each in later)
        return has_four_columns or any(_splits_in_four(each) or _joins_four(each) for each in later)
    if op.type == "Reshape":
        return (flow.constants.entries(op.inputs[1]) or [])[-1:] == [4]
    if op.type == "Transpose":
        return _joins_four(program[op.inputs[0]])
    readers = [reader for reader, _ in program.readers_of(tensor)]
    is_split = any(map(_splits_in_four, readers))
    return is_split or (_joins_four(op) and not any(reader.type == "Transpose" for reader in readers))


def _stacks_features(op: Op, program: Program) -> bool:
    """Return whether the op stacks four parsed lists, and perhaps a class and a weight, as the columns of a table."""
    columns = [program[program.origin(tensor)] for tensor in op.inputs] if op.type == "Pack" else []
    is_parsed = sum(column.type == "SparseToDense" for column in columns) >= 4
    return is_parsed and len(columns) in _WIDTHS and op.attr("axis") in (1, -1)


def stored_shape(entry: Tensor, program: Program) -> Shape | None:
    """Return the shape of an input. A function does not record that of a table with more than four columns."""
    is_wide_table = _stacks_features(program[entry], program) and len(program[entry].inputs) > 4
    return program.shape(entry) or ((None, len(program[entry].inputs)) if is_wide_table else None)


def _splits_in_four(op: Op) -> bool:
    return bool(op.attr("num_split", op.attr("num")) == 4)


def _joins_four(op: Op) -> bool:
    return op.type in op_types.JOINS and op.attr("N") == 4


def _is_shapeless(tensor: Tensor, flow: Flow) -> bool:
    shape, op = flow.program.shape(tensor), flow.program[tensor]
    is_open = shape is None or (len(shape) == 2 and shape[-1] is None)
    return flow.is_source(op) and is_open and (flow.program.dtype(tensor) or "").startswith("float")


def is_single(entry: Tensor, inputs: SideInputs) -> bool:
    shape, route = inputs.program.shape(entry), inputs.route
    image_shape = route.entry.shape or ()
    if shape is None or inputs.program[entry].type not in SOURCES:
        return False
    return len(shape) == 1 or (len(shape) == 2 and len(image_shape) == 4 and shape[0] == image_shape[0])


def _is_guess(entry: Tensor, inputs: SideInputs) -> bool:
    """Return whether the input may be something else. One row per image may be 4 classes; a wider row, anything."""
    shape = inputs.program.shape(entry)
    is_wide = bool(shape and shape[-1] not in (4, None)) and not _stacks_features(inputs.program[entry], inputs.program)
    return is_wide or is_single(entry, inputs) or not _has_box_form(entry, inputs.flow)


def _may_be_boxes(tensor: Tensor, flow: Flow) -> bool:
    shape, dtype = flow.program.shape(tensor), flow.program.dtype(tensor) or "float32"
    has_form = shape is None or (0 < len(shape) < 4 and shape[-1] in (*_WIDTHS, None))
    return has_form and dtype.startswith(("float", "bfloat", "int")) and not refusal(flow.program[tensor].type)


def _encodes(op: Op, flow: Flow) -> bool:
    """Return whether the op encodes boxes as training targets, with a logarithm or a table of anchors."""
    if op.type not in op_types.ELEMENTWISE:
        return op.type in _ENCODING
    return any(len(flow.constants.numbers(tensor) or ()) > max(_WIDTHS) for tensor in op.inputs)


def _example_rows(entry: Tensor, inputs: SideInputs, examples: Mapping[Tensor, Array]) -> Array | None:
    values, width = inputs.example(entry, examples), (inputs.program.shape(entry) or (4,))[-1] or 4
    if values is None or values.size % width or (values.ndim > 1 and values.shape[-1] != width):
        return None
    return values.reshape(-1, width)


def _real_boxes(rows: Array) -> Array | None:
    """Return the rows without padding, and without rows of 0 and 1, which may be classes."""
    rows = rows[(np.ptp(rows, axis=1) > 0) & ~np.isin(rows, (0, 1)).all(axis=1)]
    return rows if len(rows) else None
