"""TensorFlow's protobuf messages without TensorFlow. scripts/make_protos.py writes the two data files."""

from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

Message: TypeAlias = Any  # the classes are made at run time, so no checker knows their fields

DESCRIPTORS = Path(__file__).with_name("messages.binpb")


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    # A private pool cannot clash with TensorFlow's own, if the user imports that too.
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTORS.read_bytes()).file:
        pool.AddSerializedFile(file.SerializeToString())
    return pool


def new(kind: str, **fields: object) -> Message:
    """A message of the named kind, such as "GraphDef"."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"tensorflow.{kind}"))(**fields)


def parse(kind: str, data: bytes) -> Message | None:
    """The message that `data` encodes, or None if it encodes no such message."""
    message = new(kind)
    try:
        message.ParseFromString(data)
    except DecodeError:
        return None
    return message


def varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at a position, and the position after it."""
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise IndexError("the data ends within a number")


@cache
def op_definitions() -> dict[str, Message]:
    """The signature of every op that TensorFlow registers."""
    ops = new("OpList").FromString(Path(__file__).with_name("ops.binpb").read_bytes())
    return {op.name: op for op in ops.op}
