"""What each node is for. Ops and connections decide; a name is only ever a last hint."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING

from tfexplore.graph.node import VARIABLE_OPS, Node
from tfexplore.graph.op_kinds import is_draw, op_kind

if TYPE_CHECKING:
    from tfexplore.graph.graph import Graph

MACHINERY = ("gradient", "optimizer", "saver", "summary", "initializer")
ROLES = ("input", "augmentation", "model", "loss", *MACHINERY)

APPLY_OPS = r"(Resource)?(Sparse)?Apply.*"
_SAVER_OPS = r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints"
_SUMMARY_OPS = r".*Summary(V2|Writer|FileWriter)?"
_UPDATE_OPS = r"Assign(Add|Sub)?(VariableOp)?|(Resource)?Scatter(Nd)?(Add|Sub|Update)"
_SETUP_OPS = r"IsVariableInitialized|VarIsInitializedOp|InitializeTable.*|LookupTableImport.*"
_LOSS_OPS = r".*CrossEntropy.*|CTCLoss.*|L2Loss"
_ENQUEUE_OPS = r"QueueEnqueue.*|MakeIterator|Stage"


def assign_roles(graph: Graph) -> dict[str, str]:
    return _Casting(graph).roles


class _Casting:
    """Hands out the roles in order of certainty; the first claim on a node stands."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.nodes, self.wiring = graph, graph.by_name, graph.wiring
        self.roles: dict[str, str] = {}
        self.ordered = self.wiring.ordered()
        self.variables = self.find("|".join(VARIABLE_OPS))
        self.learned = self.wiring.downstream(self.variables)
        self.sources = self.find_kind("input")
        self.idle = {name for name in self.find("Identity|ReadVariableOp") if self.is_idle(self.nodes[name])}
        self.claim("saver", self.wiring.downstream(self.find(_SAVER_OPS) | self.callers_of(_SAVER_OPS)))
        self.claim("summary", self.wiring.downstream(self.find(_SUMMARY_OPS)))
        self.fed = self.wiring.downstream(self.sources, stop_at=self.roles)
        self.claim_training()
        self.claim_input()
        self.claim_loss()
        self.claim("model", self.nodes.keys() - self.idle)
        for name in (name for name in self.ordered if name in self.idle):
            self.claim(self.roles.get(self.nodes[name].sources[0].node, "model"), [name])

    def find(self, pattern: str) -> set[str]:
        return {name for op, names in self.graph.by_op.items() if re.fullmatch(pattern, op) for name in names}

    def find_kind(self, *kinds: str) -> set[str]:
        return {name for op, names in self.graph.by_op.items() if op_kind(op) in kinds for name in names}

    def is_idle(self, read: Node) -> bool:
        """TensorFlow gives each variable a read and each Switch two pivots, needed or not."""
        source = self.nodes.get(read.sources[0].node) if read.sources else None
        return not self.wiring.consumers[read.name] and bool(source and source.op in (*VARIABLE_OPS, "Switch"))

    def callers_of(self, pattern: str) -> set[str]:
        def has_such_op(function: str) -> bool:
            return any(re.fullmatch(pattern, op) for op in self.graph.functions[function].by_op)

        return {name for name in self.find(".*PartitionedCall") if any(map(has_such_op, self.nodes[name].calls))}

    def claim(self, role: str, names: Iterable[str]) -> None:
        for name in names:
            self.roles.setdefault(name, role)

    def absorb(self, roles: tuple[str, ...], protected: Container[str]) -> None:
        """Give each node that serves only these roles the first of those that it serves."""
        for name in reversed(self.ordered):
            if name in self.roles:
                continue
            served = {self.roles.get(consumer) for consumer in self.wiring.consumers[name] if consumer not in self.idle}
            if not served or not served.issubset(roles):
                continue
            # An op's helpers are named after it, as AssignMovingAvg/sub is.
            if name not in protected or self.roles.get(self.nodes[name].scope) in roles:
                self.roles[name] = next(role for role in roles if role in served)

    def claim_training(self) -> None:
        applied = self.find(APPLY_OPS)
        self.claim("optimizer", self.wiring.downstream(applied))
        gradients = self.gradients()
        self.claim("initializer", self.initializers(gradients))
        self.claim("optimizer", self.wiring.downstream(self.find(_UPDATE_OPS) & gradients))
        self.claim("gradient", gradients)
        updates = {name for name in self.find(_UPDATE_OPS) & self.learned if self.ends_there(name)}
        self.claim("optimizer", updates)
        for name in self.ordered:  # NoOps that only group machinery
            if self.nodes[name].op != "NoOp":
                continue
            grouped = {self.roles.get(p) for p in self.wiring.producers[name] if self.nodes[p].op != "MakeIterator"}
            if None not in grouped:
                self.claim(next((role for role in MACHINERY if role in grouped), "initializer"), [name])
        forward = (self.fed & self.learned) | self.wiring.upstream(gradients) | self.find("Placeholder")
        named_files = {name for name in self.find("Placeholder") if self.nodes[name].dtype == "string"}
        self.absorb(MACHINERY, protected=forward - named_files)

    def gradients(self) -> set[str]:
        """All that follows from the gradient's seed, a filled-in 1, and the helpers in the seed's scope."""
        certain = self.find(rf"{APPLY_OPS}|.*(Grad(V\d)?|Backprop.*)|BroadcastGradientArgs")
        if not certain:
            return set()
        feeding = self.wiring.upstream(certain)
        seeds = {name for name in self.find("Fill") & feeding if self.is_seed(self.nodes[name])}
        seeds -= self.wiring.downstream(certain)
        scopes = {f"{self.nodes[name].scope}/" for name in seeds} | {"gradient_tape/"}
        outermost = {scope for scope in scopes if scopes.isdisjoint(_scopes_around(scope[:-1]))}
        own = tuple(outermost - {scope for name in self.variables for scope in _scopes_around(name)})
        return self.wiring.downstream(seeds | certain) | {name for name in self.nodes if name.startswith(own)}

    def is_seed(self, fill: Node) -> bool:
        if len(fill.sources) != 2 or not all(source.node in self.nodes for source in fill.sources):
            return False
        shape, value = (self.nodes[source.node] for source in fill.sources)
        is_one = value.op == "Const" and value.shape == () and value.value == 1
        return bool(is_one) and (shape.shape == (0,) or "gradients" in fill.scope)

    def initializers(self, gradients: set[str]) -> set[str]:
        """The first assignment to each variable that needs no data."""
        first: dict[str, str] = {}
        assignments = self.find("Assign|AssignVariableOp") - gradients - self.fed - self.roles.keys()
        for name, node in self.nodes.items():
            if name in assignments and node.sources:
                first.setdefault(node.sources[0].node, name)
        checks = self.wiring.downstream(self.find(_SETUP_OPS), stop_at=assignments) - self.fed
        return {*first.values(), *checks, *self.find(_SETUP_OPS)}

    def ends_there(self, update: str) -> bool:
        """Whether an update's result is only waited for, rather than computed with."""
        readers = (self.nodes[name] for name in self.wiring.consumers[update])
        return all(update in reader.controls or reader.name in self.roles for reader in readers)

    def claim_input(self) -> None:
        enqueues = self.find(_ENQUEUE_OPS)
        modelled = self.learned | self.wiring.downstream(self.find_kind("convolution", "matrix product"))
        stop_at = modelled | enqueues
        draws = {name for op, names in self.graph.by_op.items() if is_draw(op) for name in names}
        drawn = self.wiring.downstream(draws - self.find("RandomShuffle") - self.roles.keys(), stop_at)
        changed = (drawn & self.fed) - stop_at
        if changed & (self.find_kind("image") | self.find("Slice")):
            self.claim("augmentation", changed)
            self.absorb(("augmentation",), protected=self.sources)
        self.claim("input", self.wiring.upstream(self.sources) - modelled)

    def claim_loss(self) -> None:
        self.claim("loss", self.wiring.downstream(self.find(_LOSS_OPS)))
        self.claim("loss", (name for name in self.nodes if "loss" in name.partition("/")[0].lower()))


def _scopes_around(name: str) -> list[str]:
    return [name[: slash.end()] for slash in re.finditer("/", name)]
