"""TensorFlow's protobuf message classes, built from descriptors. Their type annotations are in messages.pyi."""

from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

DESCRIPTORS = Path(__file__).with_name("messages.binpb")

# A separate pool avoids conflicts with TensorFlow's own classes when the user also imports TensorFlow.
_POOL = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTORS.read_bytes()).file:
    _POOL.AddSerializedFile(_file.SerializeToString())


def _message_class(name: str) -> type:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"tensorflow.{name}"))


AttrValue = _message_class("AttrValue")
Event = _message_class("Event")
Example = _message_class("Example")
FunctionDef = _message_class("FunctionDef")
GraphDef = _message_class("GraphDef")
MetaGraphDef = _message_class("MetaGraphDef")
NodeDef = _message_class("NodeDef")
NodeExecStats = _message_class("NodeExecStats")
OpDef = _message_class("OpDef")
OpList = _message_class("OpList")
RunMetadata = _message_class("RunMetadata")
SavedModel = _message_class("SavedModel")
StepStats = _message_class("StepStats")
TensorProto = _message_class("TensorProto")
TensorShapeProto = _message_class("TensorShapeProto")
VariableDef = _message_class("VariableDef")
VariantTensorDataProto = _message_class("VariantTensorDataProto")
XPlane = _message_class("profiler.XPlane")
XSpace = _message_class("profiler.XSpace")
