"""The data that a reader returns: the nodes, and the metadata that the file stores with them."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tfexplore.graph.lite import LiteModel
from tfexplore.graph.metadata import Metadata
from tfexplore.graph.quantization import Quantization
from tfexplore.graph.tensors import Tensor
from tfexplore.protos.messages import GraphDef

LIVE_SIGNATURE = "__call__"  # The name of the signature of a function in memory.

Signature = dict[str, dict[str, str]]  # Has "inputs" and "outputs", each of which maps names to tensors.


class ModelFormat(NamedTuple):
    """The properties of a model format. Code outside the readers and the runtime uses these, never the name."""

    name: str
    uses_tensorflow_ops: bool  # If so, TensorFlow can infer shapes, run single ops and convert the graph.
    names_every_tensor: bool  # If so, each output of a node is listed and described separately.


TENSORFLOW = ModelFormat("TensorFlow", uses_tensorflow_ops=True, names_every_tensor=False)
TFLITE = ModelFormat("TFLite", uses_tensorflow_ops=False, names_every_tensor=True)


class ModelFile(NamedTuple):
    """The original file of a model that cannot be rebuilt from its nodes."""

    suffix: str
    data: bytes


@dataclass(frozen=True)
class Packaging:
    """The facts about a model beyond its nodes, in the same terms for every format. A reader fills in what it finds.

    Attributes:
        trainable: The names of the trainable variables.
        checkpoint: The checkpoint that holds the variables' values.
        checkpoint_digest: What identified the checkpoint's values when the graph was loaded.
        initializer: An op that restores the values that the variables had in memory.
        live: The user's own object. Its Python callbacks may run, and they exist only as long as it does.
        is_model: Whether the top level is a model that was traced with training=False.
        training: The function that is the same model traced with training=True.
        aliases: Other names that the file gives to tensors.
        source_layers: For each node, the layers of the original model that a converter merged into it.
        weight_bytes: The stored size of each weight, if the file says which constants are weights. A buffer that
            several nodes share is listed under the first.
        schedule: For each subgraph, its nodes in execution order, if the file fixes that order.
        unpacking_nodes: The nodes that only decompress weights. A runtime may run them once, before any inference.
        metadata: The preprocessing and class names that the model's author recorded.
        layer_inputs: For each Keras layer with one input, the layer before it.
        weight_names: For each variable of a traced model, its own name, such as "dense/kernel".
        output_keys: For each output of a live function or data set that returns a dict, its key in that dict.
        lite: The details that LiteRT needs to run a TFLite model. Only the runtime reads them.
    """

    signatures: dict[str, Signature] = field(default_factory=dict)
    trainable: frozenset[str] = frozenset()
    checkpoint: Path | None = None
    checkpoint_digest: int | None = None
    initializer: str | None = None
    live: object = None
    is_model: bool = False
    training: str | None = None
    format: ModelFormat = TENSORFLOW
    file: ModelFile | None = None
    aliases: dict[str, Tensor] = field(default_factory=dict)
    source_layers: dict[str, list[str]] = field(default_factory=dict)
    quantization: dict[Tensor, Quantization] = field(default_factory=dict)
    weight_bytes: dict[str, int] | None = None
    schedule: list[list[str]] = field(default_factory=list)
    unpacking_nodes: set[str] = field(default_factory=set)
    metadata: Metadata = field(default_factory=Metadata)
    layer_inputs: dict[str, str] = field(default_factory=dict)
    weight_names: dict[str, str] = field(default_factory=dict)
    output_keys: dict[str, str] = field(default_factory=dict)
    lite: LiteModel = field(default_factory=LiteModel)

    @property
    def live_source(self) -> object:
        """The object that the graph was read from, if it is in memory and the graph has not been edited."""
        return self.live[0] if isinstance(self.live, tuple) else None

    def served(self, side: str) -> list[str]:
        """Return the nodes of all signatures' "inputs" or "outputs", those of the default signature first."""
        return list(dict.fromkeys(tensor.partition(":")[0] for tensor in self.served_tensors(side)))

    def served_tensors(self, side: str) -> list[str]:
        ordered = sorted(self.signatures, key=lambda name: name != "serving_default")
        return list(dict.fromkeys(filter(None, (t for name in ordered for t in self.signatures[name][side].values()))))


def checkpoint_digest(prefix: Path | None) -> int | None:
    """Return a checksum of a checkpoint's index, which holds a checksum of each tensor, or None if it is missing."""
    with suppress(OSError):
        return zlib.crc32(Path(f"{prefix}.index").read_bytes()) if prefix else None
    return None


@dataclass
class StoredGraph:
    """The result of a reader, from which a Graph is made."""

    proto: GraphDef
    name: str
    notes: list[str] = field(default_factory=list)
    packaging: Packaging = field(default_factory=Packaging)
