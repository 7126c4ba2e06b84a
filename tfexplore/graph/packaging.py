"""What a MetaGraph or SavedModel says of its graph, beyond the nodes."""

from dataclasses import dataclass, field
from pathlib import Path

LIVE_SIGNATURE = "__call__"  # of a function in memory, which nobody serves

Signature = dict[str, dict[str, str]]  # "inputs" and "outputs", each from a name to a tensor


@dataclass(frozen=True)
class Packaging:
    signatures: dict[str, Signature] = field(default_factory=dict)
    trainable: frozenset[str] = frozenset()  # variables
    checkpoint: Path | None = None  # where the variables' values are
    initializer: str | None = None  # an op that gives the variables the values that they had in memory
    not_runnable: str | None = None  # why, and what to do

    def served(self, side: str) -> list[str]:
        """The nodes at one side of the signatures, those of the default one first."""
        ordered = sorted(self.signatures, key=lambda name: name != "serving_default")
        tensors = (tensor for name in ordered for tensor in self.signatures[name][side].values())
        return list(dict.fromkeys(tensor.partition(":")[0] for tensor in tensors if tensor))
