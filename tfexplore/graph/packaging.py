"""What a reader finds in a file: the nodes, and what a MetaGraph or SavedModel says beyond them."""

from dataclasses import dataclass, field
from pathlib import Path

from tfexplore.graph.lite import LiteModel
from tfexplore.protos.messages import GraphDef

LIVE_SIGNATURE = "__call__"  # of a function in memory, which nobody serves

Signature = dict[str, dict[str, str]]  # "inputs" and "outputs", each from a name to a tensor


@dataclass(frozen=True)
class Packaging:
    signatures: dict[str, Signature] = field(default_factory=dict)
    trainable: frozenset[str] = frozenset()  # variables
    checkpoint: Path | None = None  # where the variables' values are
    initializer: str | None = None  # an op that gives the variables the values that they had in memory
    live: object = None  # the user's own object. Its Python callbacks may run, and exist only as long as it does
    is_model: bool = False  # whether the top level is a trained model, traced with training=False
    training: str | None = None  # the function that is the same model with training=True
    lite: LiteModel | None = None

    def served(self, side: str) -> list[str]:
        """The nodes at one side of the signatures, those of the default one first."""
        return list(dict.fromkeys(tensor.partition(":")[0] for tensor in self.served_tensors(side)))

    def served_tensors(self, side: str) -> list[str]:
        ordered = sorted(self.signatures, key=lambda name: name != "serving_default")
        return list(dict.fromkeys(filter(None, (t for name in ordered for t in self.signatures[name][side].values()))))


@dataclass
class StoredGraph:
    """What a reader gives, from which a Graph is made."""

    proto: GraphDef
    name: str
    notes: list[str] = field(default_factory=list)
    packaging: Packaging = field(default_factory=Packaging)
