"""Regenerate tfexplore/protos/*.binpb from the installed TensorFlow, whose wheel ships no .proto files."""

from pathlib import Path

from google.protobuf import descriptor_pb2
from tensorflow.core.example import example_pb2
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import config_pb2, saved_model_pb2
from tensorflow.core.util import event_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.tsl.profiler.protobuf import xplane_pb2

FOLDER = Path(__file__).parent.parent / "tfexplore" / "protos"


def descriptor_set(modules) -> descriptor_pb2.FileDescriptorSet:
    """Return the descriptors of the modules' files. Each file comes after the files that it imports."""
    files = {}

    def add(file):
        for dependency in file.dependencies:
            add(dependency)
        files.setdefault(file.name, descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb))

    for module in modules:
        add(module.DESCRIPTOR)
    return descriptor_pb2.FileDescriptorSet(file=files.values())


def registered_ops() -> op_def_pb2.OpList:
    ops = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    for op in ops.op:
        op.ClearField("summary")
        op.ClearField("description")
        for part in (*op.attr, *op.input_arg, *op.output_arg):
            part.ClearField("description")
        for attr in op.attr:
            attr.ClearField("allowed_values")
    return ops


if __name__ == "__main__":
    messages = descriptor_set([saved_model_pb2, config_pb2, event_pb2, example_pb2, xplane_pb2])
    (FOLDER / "messages.binpb").write_bytes(messages.SerializeToString(deterministic=True))
    (FOLDER / "ops.binpb").write_bytes(registered_ops().SerializeToString(deterministic=True))
