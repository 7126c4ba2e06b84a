"""TensorFlow's protobuf messages, usable without TensorFlow. scripts/make_protos.py generates the two data files."""

from functools import cache
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from tfexplore.protos.messages import OpDef, OpList

Parsed = TypeVar("Parsed", bound=Message)


def parse(message_class: type[Parsed], data: bytes) -> Parsed | None:
    """Return the message that `data` encodes, or None if `data` is not a valid message of that class."""
    try:
        return message_class.FromString(data)
    except DecodeError:
        return None


def varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the varint that starts at `position`, and the position after it."""
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise IndexError("the data ends in the middle of a varint")


@cache
def op_definitions() -> dict[str, OpDef]:
    """Return the definition of every op that TensorFlow registers, by op type."""
    ops = OpList.FromString(Path(__file__).with_name("ops.binpb").read_bytes())
    return {op.name: op for op in ops.op}
