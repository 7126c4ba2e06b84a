"""The interface of a decoder, and the facts about a model's outputs that decoders are recognised from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple, Self

from tfexplore.graph import op_types
from tfexplore.graph.calls import producer
from tfexplore.graph.metadata import Metadata
from tfexplore.graph.op_types import OpSet, op_category
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.tasks.task import Task

# These ops rearrange or convert scores without changing what kind of scores they are.
_REARRANGING = op_types.IDENTITIES | op_types.RESHAPES | op_types.RESIZES
_REARRANGING |= OpSet(r"Cast|Transpose|FakeQuant.*|(DE)?QUANTIZE|RESHAPE|SQUEEZE|EXPAND_DIMS|TRANSPOSE|CAST|RESIZE_.*")
_AVERAGING = OpSet(r"Mean|AvgPool|MEAN|AVERAGE_POOL_2D")


class Activation(Enum):
    SOFTMAX = auto()
    SIGMOID = auto()
    LINEAR = auto()  # The output of a layer with weights, which for a classifier is logits.
    OTHER = auto()


class Output(NamedTuple):
    """One output of a model, with its value for one image."""

    name: str
    node: Node
    port: int
    value: Array

    @property
    def source(self) -> tuple[Node, int]:
        """The node and port that compute the values."""
        return producer(self.node, self.port, _REARRANGING)

    @property
    def activation(self) -> Activation:
        node, _ = producer(self.node, self.port, _REARRANGING | _AVERAGING)
        op = node.op.lower().replace("_", "")
        if op in ("softmax", "sigmoid", "logistic"):
            return Activation.SOFTMAX if op == "softmax" else Activation.SIGMOID
        if node.attr("FusedActivationFunction", "NONE") != "NONE":
            return Activation.OTHER
        layers = [node.graph[name] for name in node.inputs] if op in ("add", "addv2") else [node]
        sources = [producer(layer, 0, _REARRANGING)[0].op for layer in layers]
        is_linear = op in ("biasadd", "logsoftmax") or any(op_category(each).applies_weights for each in sources)
        return Activation.LINEAR if is_linear else Activation.OTHER


class ModelOutputs(NamedTuple):
    outputs: list[Output]
    input_size: tuple[int, ...]  # The height and width of the image that was fed, or () if the input is not an image.
    metadata: Metadata
    expected_classes: int | None  # The number of classes that the user, the metadata or the samples name.


class Decoder(ABC):
    """Converts the outputs of one run to a prediction.

    Attributes:
        class_count: The number of classes, if the outputs show it.
        first_class: The number that the outputs use for the first class in a list of names.
        min_reported_score: The lowest score that goes into the table.
    """

    task: Task
    class_count: int | None = None
    first_class = 0
    min_reported_score = 0.0

    @classmethod
    @abstractmethod
    def recognise(cls, model: ModelOutputs) -> Self | None:
        """Return a decoder if the outputs are of this kind."""

    @abstractmethod
    def decode(self, outputs: Mapping[str, Array]) -> Answer:
        """Return the prediction for the first image in the batch."""
