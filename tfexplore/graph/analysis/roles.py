"""What each node is for. Ops and connections decide; a name is only ever a last hint."""

import re
from functools import cache

import numpy as np

from tfexplore.graph import op_types
from tfexplore.graph.columns import CONTROL
from tfexplore.graph.op_types import Category, OpSet
from tfexplore.graph.structure import Structure
from tfexplore.graph.wiring import Mask, in_dependency_order

MACHINERY = ("gradient", "optimizer", "saver", "summary", "initializer")
ROLES = ("input", "augmentation", "model", "loss", *MACHINERY)


# Not BackpropInput, which is also the transposed convolution of a decoder.
_GRADIENT_OPS = OpSet(r".*(Grad|BackpropFilter)(V\d)?|BroadcastGradientArgs")
_SAVER_OPS = OpSet(r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints")
_UPDATE_OPS = OpSet(r"Assign(Add|Sub)?(VariableOp)?|(Resource)?Scatter(Nd)?(Add|Sub|Update)")
_SETUP_OPS = OpSet(r"IsVariableInitialized|VarIsInitializedOp|InitializeTable.*|LookupTableImport.*")
_LOSS_OPS = OpSet(r".*CrossEntropy.*|CTCLoss.*|L2Loss")
_ALWAYS_READ = op_types.VARIABLES | OpSet("Switch")


_UNCLAIMED = len(ROLES)


class RoleColumn:
    """The role of each row of a graph's columns."""

    def __init__(self, graph: Structure) -> None:
        self._rows = graph.columns.rows
        self._codes = np.full(len(graph.columns), _UNCLAIMED, np.int8)

    def __getitem__(self, name: str) -> str | None:
        return (*ROLES, None)[int(self._codes[self._rows[name]])]

    def among(self, *roles: str) -> Mask:
        return np.array([role in roles for role in (*ROLES, None)])[self._codes]

    @property
    def claimed(self) -> Mask:
        return self.among(*ROLES)

    def claim(self, role: str, nodes: Mask) -> None:
        """The first claim on a node stands."""
        self._codes[nodes & (self._codes == _UNCLAIMED)] = ROLES.index(role)

    def claim_one(self, role: str, name: str) -> None:
        if self[name] is None:
            self._codes[self._rows[name]] = ROLES.index(role)

    def by_name(self) -> dict[str, str]:
        return dict(zip(self._rows, np.array(ROLES, object)[self._codes].tolist(), strict=True))

    def counts(self) -> dict[str, int]:
        return {ROLES[code]: count for code, count in enumerate(np.bincount(self._codes).tolist()) if count}


def assign_roles(graph: Structure) -> RoleColumn:
    return _RoleAssigner(graph).roles


class _RoleAssigner:
    """Hands out the roles in order of certainty."""

    def __init__(self, graph: Structure) -> None:
        self.graph, self.nodes, self.columns, self.wiring = graph, graph.by_name, graph.columns, graph.wiring
        self.find, self.marking = self.columns.has_op, self.columns.marking
        self.upstream, self.downstream = self.wiring.backward.reach, self.wiring.forward.reach
        self.roles = RoleColumn(graph)
        self.claim = self.roles.claim
        self.learned = graph.is_learned
        self.sources = self.marking(graph.of_category(Category.INPUT)) & ~self.marking(graph.weights)
        self.idle = self.idle_reads()
        self.claim("saver", self.downstream(self.find(_SAVER_OPS) | self.callers_of(_SAVER_OPS)))
        self.claim("summary", self.downstream(self.find(op_types.SUMMARIES)))
        self.fed = self.downstream(self.sources, stop_at=self.roles.claimed)
        self.claim_training()
        self.claim_input()
        self.claim_loss()
        self.claim_rest()

    def idle_reads(self) -> Mask:
        """TensorFlow gives each variable a read and each Switch two pivots, needed or not."""
        backward, forward = self.wiring.backward, self.wiring.forward
        idle: Mask = self.find({"Identity", "ReadVariableOp"}) & (forward.counts == 0) & (backward.counts > 0)
        idle[idle] = self.find(_ALWAYS_READ)[backward.first(idle)]
        return idle

    def callers_of(self, types: OpSet) -> Mask:
        functions, calls = self.graph.functions, self.graph.of_any(op_types.CALLS)
        return self.marking(name for name in calls if any(functions[f].of_any(types) for f in self.nodes[name].calls))

    def absorb(self, roles: tuple[str, ...], protected: Mask) -> None:
        """Give each node that serves only these roles the first of those that it serves."""
        served = self.roles.among(*roles)
        is_end = ~self.wiring.forward.leading_to(~self.idle)
        needed = (self.roles.claimed | is_end) & ~served & ~self.idle
        serving = ~(self.upstream(needed, stop_at=served) | served | self.idle)
        protected = protected & serving
        protected[protected] = ~self.are_helpers(protected, served | (serving & ~protected))
        serving &= ~self.upstream(protected, stop_at=served)
        for role in roles:
            holders = self.roles.among(role)
            self.claim(role, self.upstream(holders, stop_at=~(serving | holders)) & serving)

    def are_helpers(self, nodes: Mask, helped: Mask) -> Mask:
        """An op's helpers are named after it, as AssignMovingAvg/sub is."""
        rows = self.columns.rows

        @cache
        def is_helped(scope: str) -> bool:
            return any(helped[rows[around[:-1]]] for around in _scopes_around(f"{scope}/") if around[:-1] in rows)

        return np.array([is_helped(name.rpartition("/")[0]) for name in self.columns.named(nodes)], bool)

    def claim_training(self) -> None:
        updates = self.find(_UPDATE_OPS)
        self.claim("optimizer", self.downstream(self.find(op_types.OPTIMIZER_UPDATES)))
        gradients = self.gradients()
        self.claim("initializer", self.initializers(gradients))
        self.claim("optimizer", self.downstream(updates & gradients))
        self.claim("gradient", gradients)
        self.claim("optimizer", updates & self.learned & ~self.computed_with())
        self.claim_groups()
        # A string placeholder is the name of a file, which may well be the saver's.
        inputs = (name for name in self.graph.of_any(op_types.PLACEHOLDERS) if self.nodes[name].dtype != "string")
        forward = self.upstream(self.roles.among("gradient")) | (self.fed & self.learned) | self.marking(inputs)
        self.absorb(MACHINERY, protected=forward)

    def claim_groups(self) -> None:
        """The NoOps that only group machinery."""
        producers, consumers, op_of = self.wiring.producers, self.wiring.consumers, self.columns.op_of
        groups = dict.fromkeys(self.graph.of_op("NoOp"))
        for name in in_dependency_order(groups, lambda name: filter(groups.__contains__, producers[name])):
            grouped = {self.roles[source] for source in producers[name] if op_of(source) != "MakeIterator"}
            is_passed_check = not grouped and any(reader not in groups for reader in consumers[name])
            if None not in grouped and not is_passed_check:
                self.roles.claim_one(next((role for role in MACHINERY if role in grouped), "initializer"), name)

    def gradients(self) -> Mask:
        """All that follows from the gradient's seed, a filled-in 1, and the helpers in the seed's scope."""
        certain = self.find(_GRADIENT_OPS | op_types.OPTIMIZER_UPDATES)
        if not certain.any():
            return certain
        seeds = self.seeds(certain)
        scopes = {f"{self.nodes[name].scope}/" for name in seeds} | {"gradient_tape/"}
        outermost = {scope for scope in scopes if scopes.isdisjoint(_scopes_around(scope[:-1]))}
        own = tuple(scope for scope in outermost if not any(name.startswith(scope) for name in self.graph.weights))
        helpers: Mask = np.array([name.startswith(own) for name in self.columns.names])
        return self.downstream(self.marking(seeds) | certain) | helpers

    def seeds(self, certain: Mask) -> list[str]:
        """The nodes that start backpropagation: by what reads them, else by what they lead to."""
        fills = self.graph.of_op("Fill")
        if seeds := [name for name in fills if self.enters_gradient_scopes(name) and self.fills_with_one(name)]:
            return seeds
        return list(filter(self.is_scalar_seed, self.columns.named(self.upstream(certain) & self.find({"Fill"}))))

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

    def initializers(self, gradients: Mask) -> Mask:
        """The first assignment to each variable that needs no data."""
        assignments = self.find(op_types.ASSIGNMENTS) & ~(gradients | self.fed | self.roles.claimed)
        writing = assignments & (self.wiring.backward.counts > 0)
        firsts = np.unique(self.wiring.backward.first(writing), return_index=True)[1]
        setup = self.find(_SETUP_OPS)
        found = setup | (self.downstream(setup, stop_at=assignments) & ~self.fed)
        found[np.flatnonzero(writing)[firsts]] = True
        return found

    def computed_with(self) -> Mask:
        """The nodes whose result is read, not only waited for, by one that has no role yet."""
        columns = self.columns
        is_read = (columns.ports != CONTROL) & ~self.roles.claimed[columns.targets]
        return np.bincount(columns.sources[is_read], minlength=len(columns)) > 0

    def claim_input(self) -> None:
        layers = self.marking(self.graph.of_category(Category.CONVOLUTION, Category.MATRIX_PRODUCT))
        modelled = self.learned | self.downstream(layers)
        stop_at = modelled | self.find(op_types.QUEUE_WRITES | OpSet("MakeIterator|Stage"))
        drawn = self.downstream(
            self.find(op_types.DRAWS) & ~self.find({"RandomShuffle"}) & ~self.roles.claimed, stop_at
        )
        changed = drawn & self.fed & ~stop_at
        if changed[self.columns.rows_of(self.graph.of_category(Category.IMAGE) + self.graph.of_op("Slice"))].any():
            self.claim("augmentation", self.upstream(changed) & drawn & ~stop_at)
            self.absorb(("augmentation",), protected=self.sources)
        self.claim("input", self.upstream(self.sources) & ~modelled)

    def claim_loss(self) -> None:
        # A sigmoid cross entropy has no op of its own.
        sigmoid_losses = self.marking(name for name in self.graph.of_op("Log1p") if "logistic_loss" in name)
        self.claim("loss", self.downstream(self.find(_LOSS_OPS) | sigmoid_losses))
        codes, scopes = self.columns.outermost_scopes
        self.claim("loss", np.array(["loss" in scope.lower() for scope in scopes], bool)[codes])

    def claim_rest(self) -> None:
        """The model, but for idle reads, which go with what they read."""
        for role in ROLES:
            self.claim(role, self.idle & self.wiring.backward.leading_to(self.roles.among(role)))
        self.claim("model", ~self.roles.claimed)


def _scopes_around(name: str) -> list[str]:
    return [name[: slash.end()] for slash in re.finditer("/", name)]
