"""What each node is for. Ops and connections decide; a name is only ever a last hint."""

import re
from collections.abc import Container, Iterable
from itertools import filterfalse

from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, OpSet
from tfexplore.graph.structure import Node, Structure, outermost_scope

MACHINERY = ("gradient", "optimizer", "saver", "summary", "initializer")
ROLES = ("input", "augmentation", "model", "loss", *MACHINERY)


# Not BackpropInput, which is also the transposed convolution of a decoder.
_GRADIENT_OPS = OpSet(r".*(Grad|BackpropFilter)(V\d)?|BroadcastGradientArgs")
_SAVER_OPS = OpSet(r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints")
_UPDATE_OPS = OpSet(r"Assign(Add|Sub)?(VariableOp)?|(Resource)?Scatter(Nd)?(Add|Sub|Update)")
_SETUP_OPS = OpSet(r"IsVariableInitialized|VarIsInitializedOp|InitializeTable.*|LookupTableImport.*")
_LOSS_OPS = OpSet(r".*CrossEntropy.*|CTCLoss.*|L2Loss")
_ALWAYS_READ = op_types.VARIABLES | OpSet("Switch")


def assign_roles(graph: Structure) -> dict[str, str]:
    return _RoleAssigner(graph).roles


class _RoleAssigner:
    """Hands out the roles in order of certainty; the first claim on a node stands."""

    def __init__(self, graph: Structure) -> None:
        self.graph, self.nodes, self.wiring = graph, graph.by_name, graph.wiring
        self.roles: dict[str, str] = {}
        self.ordered = self.wiring.ordered
        self.weights = graph.weights
        self.learned = graph.learned
        self.sources = set(graph.of_category(Category.INPUT)).difference(self.weights)
        self.idle = {name for name in graph.of_op("Identity", "ReadVariableOp") if self.is_idle(self.nodes[name])}
        self.claim("saver", self.wiring.downstream(self.find(_SAVER_OPS) | self.callers_of(_SAVER_OPS)))
        self.claim("summary", self.wiring.downstream(self.find(op_types.SUMMARIES)))
        self.fed = self.wiring.downstream(self.sources, stop_at=self.roles)
        self.claim_training()
        self.claim_input()
        self.claim_loss()
        self.claim_rest()

    def find(self, types: Container[str]) -> set[str]:
        return set(self.graph.of_any(types))

    def is_idle(self, read: Node) -> bool:
        """TensorFlow gives each variable a read and each Switch two pivots, needed or not."""
        sources = self.wiring.producers[read.name]
        return not self.wiring.consumers[read.name] and bool(sources) and self.nodes[sources[0]].op in _ALWAYS_READ

    def callers_of(self, types: OpSet) -> set[str]:
        functions = self.graph.functions
        calls = (self.nodes[name] for name in self.find(op_types.CALLS))
        return {call.name for call in calls if any(functions[callee].of_any(types) for callee in call.calls)}

    def claim(self, role: str, names: Iterable[str]) -> None:
        for name in names:
            self.roles.setdefault(name, role)

    def absorb(self, roles: tuple[str, ...], protected: Container[str]) -> None:
        """Give each node that serves only these roles the first of those that it serves."""
        claimed, consumers, idle = self.roles, self.wiring.consumers, self.idle
        for name in filterfalse(claimed.__contains__, reversed(self.ordered)):
            served = set(map(claimed.get, filterfalse(idle.__contains__, consumers[name])))
            if not served or not served.issubset(roles):
                continue
            # An op's helpers are named after it, as AssignMovingAvg/sub is.
            if name not in protected or any(claimed.get(scope[:-1]) in roles for scope in _scopes_around(name)):
                claimed[name] = next(role for role in roles if role in served)

    def claim_training(self) -> None:
        applied = self.find(op_types.OPTIMIZER_UPDATES)
        self.claim("optimizer", self.wiring.downstream(applied))
        gradients = self.gradients()
        self.claim("initializer", self.initializers(gradients))
        self.claim("optimizer", self.wiring.downstream(self.find(_UPDATE_OPS) & gradients))
        self.claim("gradient", gradients)
        updates = {name for name in self.find(_UPDATE_OPS) & self.learned if self.ends_there(name)}
        self.claim("optimizer", updates)
        for name in filter(self.find({"NoOp"}).__contains__, self.ordered):  # those that only group machinery
            grouped = {self.roles.get(p) for p in self.wiring.producers[name] if self.nodes[p].op != "MakeIterator"}
            is_passed_check = not grouped and any(self.nodes[c].op != "NoOp" for c in self.wiring.consumers[name])
            if None not in grouped and not is_passed_check:
                self.claim(next((role for role in MACHINERY if role in grouped), "initializer"), [name])
        forward = self.wiring.upstream(name for name, role in self.roles.items() if role == "gradient")
        forward |= self.fed & self.learned
        # A string placeholder is the name of a file, which may well be the saver's.
        forward |= {name for name in self.graph.of_any(op_types.PLACEHOLDERS) if self.nodes[name].dtype != "string"}
        self.absorb(MACHINERY, protected=forward)

    def gradients(self) -> set[str]:
        """All that follows from the gradient's seed, a filled-in 1, and the helpers in the seed's scope."""
        certain = self.find(_GRADIENT_OPS) | self.find(op_types.OPTIMIZER_UPDATES)
        if not certain:
            return set()
        seeds = self.seeds(certain)
        scopes = {f"{self.nodes[name].scope}/" for name in seeds} | {"gradient_tape/"}
        outermost = {scope for scope in scopes if scopes.isdisjoint(_scopes_around(scope[:-1]))}
        own = tuple(outermost - {scope for name in self.weights for scope in _scopes_around(name)})
        return self.wiring.downstream(seeds | certain) | {name for name in self.nodes if name.startswith(own)}

    def seeds(self, certain: set[str]) -> set[str]:
        """The nodes that start backpropagation: by what reads them, else by what they lead to."""
        fills = self.graph.of_op("Fill")
        if seeds := {name for name in fills if self.enters_gradient_scopes(name) and self.fills_with_one(name)}:
            return seeds
        return set(filter(self.is_scalar_seed, self.wiring.upstream(certain).intersection(fills)))

    def enters_gradient_scopes(self, name: str) -> bool:
        readers = self.wiring.consumers[name]
        return "_grad/" not in name and bool(readers) and all("_grad/" in reader for reader in readers)

    def is_scalar_seed(self, name: str) -> bool:
        """A loss's ones_like is the same op, but forward ops read it: most often the Select of a safe division."""
        if not self.fills_with_one(name) or self.nodes[self.nodes[name].sources[0].node].shape != (0,):
            return False
        return not any(self.nodes[reader].op in op_types.SELECTS for reader in self.wiring.consumers[name])

    def fills_with_one(self, name: str) -> bool:
        fill = self.nodes[name]
        if len(fill.sources) != 2 or not all(source.node in self.nodes for source in fill.sources):
            return False
        value = self.nodes[fill.sources[1].node]
        return value.op == "Const" and value.shape == () and bool(value.value == 1)

    def initializers(self, gradients: set[str]) -> set[str]:
        """The first assignment to each variable that needs no data."""
        first: dict[str, str] = {}
        assignments = self.find(op_types.ASSIGNMENTS).difference(gradients, self.fed, self.roles)
        for name in self.graph.of_any(op_types.ASSIGNMENTS):
            if name in assignments and (written := self.wiring.producers[name]):
                first.setdefault(written[0], name)
        checks = self.wiring.downstream(self.find(_SETUP_OPS), stop_at=assignments) - self.fed
        return {*first.values(), *checks, *self.find(_SETUP_OPS)}

    def ends_there(self, update: str) -> bool:
        """Whether an update's result is only waited for, rather than computed with."""
        readers = (self.nodes[name] for name in self.wiring.consumers[update])
        return all(update in reader.controls or reader.name in self.roles for reader in readers)

    def claim_input(self) -> None:
        enqueues = self.find(op_types.QUEUE_WRITES | OpSet("MakeIterator|Stage"))
        layers = set(self.graph.of_category(Category.CONVOLUTION, Category.MATRIX_PRODUCT))
        modelled = self.learned | self.wiring.downstream(layers - self.learned)
        stop_at = modelled | enqueues
        draws = self.find(op_types.DRAWS).difference(self.graph.of_op("RandomShuffle"), self.roles)
        drawn = self.wiring.downstream(draws, stop_at)
        changed = (drawn & self.fed) - stop_at
        if changed.intersection(self.graph.of_category(Category.IMAGE) + self.graph.of_op("Slice")):
            self.claim("augmentation", self.wiring.upstream(changed) & drawn - stop_at)
            self.absorb(("augmentation",), protected=self.sources)
        self.claim("input", self.wiring.upstream(self.sources) - modelled)

    def claim_loss(self) -> None:
        # A sigmoid cross entropy has no op of its own.
        sigmoid_losses = {name for name in self.graph.of_op("Log1p") if "logistic_loss" in name}
        self.claim("loss", self.wiring.downstream(self.find(_LOSS_OPS) | sigmoid_losses))
        self.claim("loss", (name for name in self.nodes if "loss" in outermost_scope(name).lower()))

    def claim_rest(self) -> None:
        """The model, but for idle reads, which go with what they read."""
        for name in filterfalse(self.roles.__contains__, self.ordered):
            if name in self.idle:
                self.roles[name] = self.roles.get(self.wiring.producers[name][0], "model")
            else:
                self.roles[name] = "model"


def _scopes_around(name: str) -> list[str]:
    return [name[: slash.end()] for slash in re.finditer("/", name)]
