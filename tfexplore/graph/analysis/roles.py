"""Assignment of a role to each node. Roles are based on ops and edges, and names are used only as a last resort."""

import re
from functools import cache

import numpy as np

from tfexplore.graph import op_types
from tfexplore.graph.columns import CONTROL
from tfexplore.graph.op_types import Category, OpSet
from tfexplore.graph.structure import Structure
from tfexplore.graph.wiring import Mask, in_dependency_order

# The roles of the nodes that support training and saving, but do not compute the model's result.
AUXILIARY_ROLES = ("gradient", "optimizer", "saver", "summary", "initializer")
ROLES = ("input", "augmentation", "model", "loss", *AUXILIARY_ROLES)


# BackpropInput is not included, because decoders also use it as a transposed convolution.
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
        """Return a mask of the nodes that have one of these roles."""
        return np.array([role in roles for role in (*ROLES, None)])[self._codes]

    @property
    def claimed(self) -> Mask:
        return self.among(*ROLES)

    def claim(self, role: str, nodes: Mask) -> None:
        """Give a role to the selected nodes, except those that already have one."""
        self._codes[nodes & (self._codes == _UNCLAIMED)] = ROLES.index(role)

    def claim_one(self, role: str, name: str) -> None:
        if self[name] is None:
            self._codes[self._rows[name]] = ROLES.index(role)

    def by_name(self) -> dict[str, str]:
        return dict(zip(self._rows, np.array(ROLES, object)[self._codes].tolist(), strict=True))

    def counts(self) -> dict[str, int]:
        return {ROLES[code]: count for code, count in enumerate(np.bincount(self._codes).tolist()) if count}


class RoleAssigner:
    """The algorithm that assigns roles, starting with those that are detected most reliably. `roles` is the result."""

    def __init__(self, graph: Structure) -> None:
        self.graph, self.nodes, self.columns, self.wiring = graph, graph.by_name, graph.columns, graph.wiring
        self.find, self.mask_of = self.columns.has_op, self.columns.mask_of
        self.upstream, self.downstream = self.wiring.backward.reach, self.wiring.forward.reach
        self.roles = RoleColumn(graph)
        self.claim = self.roles.claim
        self.learned = graph.is_learned
        self.sources = self.mask_of(graph.of_category(Category.INPUT)) & ~self.mask_of(graph.weights)
        self.unused_reads = self.find_unused_reads()
        self.claim("saver", self.downstream(self.find(_SAVER_OPS) | self.callers_of(_SAVER_OPS)))
        self.claim("summary", self.downstream(self.find(op_types.SUMMARIES)))
        self.fed = self.downstream(self.sources, stop_at=self.roles.claimed)
        self.claim_training()
        self.claim_input()
        self.claim_loss()
        self.claim_rest()

    def find_unused_reads(self) -> Mask:
        """Return a mask of the unused reads that TensorFlow adds to every variable and to both outputs of a Switch."""
        backward, forward = self.wiring.backward, self.wiring.forward
        unused_reads: Mask = self.find({"Identity", "ReadVariableOp"}) & (forward.counts == 0) & (backward.counts > 0)
        unused_reads[unused_reads] = self.find(_ALWAYS_READ)[backward.first(unused_reads)]
        return unused_reads

    def callers_of(self, types: OpSet) -> Mask:
        functions, calls = self.graph.functions, self.graph.of_any(op_types.CALLS)
        return self.mask_of(name for name in calls if any(functions[f].of_any(types) for f in self.nodes[name].calls))

    def absorb(self, roles: tuple[str, ...], protected: Mask) -> None:
        """Assign `roles` to the nodes that only nodes with those roles depend on. The first role that applies is used.

        A node in `protected` is left unchanged, unless its name shows that it is a helper of such a node.
        """
        served = self.roles.among(*roles)
        is_end = ~self.wiring.forward.leading_to(~self.unused_reads)
        needed = (self.roles.claimed | is_end) & ~served & ~self.unused_reads
        serving = ~(self.upstream(needed, stop_at=served) | served | self.unused_reads)
        protected = protected & serving
        protected[protected] = ~self.are_helpers(protected, served | (serving & ~protected))
        serving &= ~self.upstream(protected, stop_at=served)
        for role in roles:
            holders = self.roles.among(role)
            self.claim(role, self.upstream(holders, stop_at=~(serving | holders)) & serving)

    def are_helpers(self, nodes: Mask, helped: Mask) -> Mask:
        """Return whether each of `nodes` is named after a node in `helped`, as "AssignMovingAvg/sub" is."""
        rows = self.columns.rows

        @cache
        def is_helped(scope: str) -> bool:
            return any(helped[rows[around[:-1]]] for around in _enclosing_scopes(f"{scope}/") if around[:-1] in rows)

        return np.array([is_helped(name.rpartition("/")[0]) for name in self.columns.named(nodes)], bool)

    def claim_training(self) -> None:
        updates = self.find(_UPDATE_OPS)
        self.claim("optimizer", self.downstream(self.find(op_types.OPTIMIZER_UPDATES)))
        gradients = self.gradients()
        self.claim("initializer", self.initializers(gradients))
        self.claim("optimizer", self.downstream(updates & gradients))
        self.claim("gradient", gradients)
        self.claim("optimizer", updates & self.learned & ~self.read_by_unclaimed())
        self.claim_groups()
        # String placeholders are not protected, because one may be the saver's file name.
        inputs = (name for name in self.graph.of_any(op_types.PLACEHOLDERS) if self.nodes[name].dtype != "string")
        forward = self.upstream(self.roles.among("gradient")) | (self.fed & self.learned) | self.mask_of(inputs)
        self.absorb(AUXILIARY_ROLES, protected=forward)

    def claim_groups(self) -> None:
        """Assign a role to each NoOp that only groups auxiliary nodes."""
        producers, consumers, op_of = self.wiring.producers, self.wiring.consumers, self.columns.op_of
        groups = dict.fromkeys(self.graph.of_op("NoOp"))
        for name in in_dependency_order(groups, lambda name: filter(groups.__contains__, producers[name])):
            grouped = {self.roles[source] for source in producers[name] if op_of(source) != "MakeIterator"}
            is_passed_check = not grouped and any(reader not in groups for reader in consumers[name])
            if None not in grouped and not is_passed_check:
                self.roles.claim_one(next((role for role in AUXILIARY_ROLES if role in grouped), "initializer"), name)

    def gradients(self) -> Mask:
        """Return a mask of the nodes that depend on a gradient's seed (a Fill with 1), or are in the seed's scope."""
        certain = self.find(_GRADIENT_OPS | op_types.OPTIMIZER_UPDATES)
        if not certain.any():
            return certain
        seeds = self.seeds(certain)
        scopes = {f"{self.nodes[name].scope}/" for name in seeds} | {"gradient_tape/"}
        outermost = {scope for scope in scopes if scopes.isdisjoint(_enclosing_scopes(scope[:-1]))}
        own = tuple(scope for scope in outermost if not any(name.startswith(scope) for name in self.graph.weights))
        helpers: Mask = np.array([name.startswith(own) for name in self.columns.names])
        return self.downstream(self.mask_of(seeds) | certain) | helpers

    def seeds(self, certain: Mask) -> list[str]:
        """Return the nodes that start backpropagation. They are found by their consumers or, failing that, by shape."""
        fills = self.graph.of_op("Fill")
        if seeds := [name for name in fills if self.enters_gradient_scopes(name) and self.fills_with_one(name)]:
            return seeds
        return list(filter(self.is_scalar_seed, self.columns.named(self.upstream(certain) & self.find({"Fill"}))))

    def enters_gradient_scopes(self, name: str) -> bool:
        readers = self.wiring.consumers[name]
        return "_grad/" not in name and bool(readers) and all("_grad/" in reader for reader in readers)

    def is_scalar_seed(self, name: str) -> bool:
        """Return whether a Fill is a scalar 1 that no Select reads. A safe division in a loss also has such a Fill."""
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
        """Return a mask of the setup ops, and of the first assignment to each variable that needs no input data."""
        assignments = self.find(op_types.ASSIGNMENTS) & ~(gradients | self.fed | self.roles.claimed)
        writing = assignments & (self.wiring.backward.counts > 0)
        firsts = np.unique(self.wiring.backward.first(writing), return_index=True)[1]
        setup = self.find(_SETUP_OPS)
        found = setup | (self.downstream(setup, stop_at=assignments) & ~self.fed)
        found[np.flatnonzero(writing)[firsts]] = True
        return found

    def read_by_unclaimed(self) -> Mask:
        """Return a mask of the nodes that are a data input of a node that has no role yet."""
        columns = self.columns
        is_read = (columns.ports != CONTROL) & ~self.roles.claimed[columns.targets]
        return np.bincount(columns.sources[is_read], minlength=len(columns)) > 0

    def claim_input(self) -> None:
        layers = self.mask_of(self.graph.of_category(Category.CONVOLUTION, Category.MATRIX_PRODUCT))
        modelled = self.learned | self.downstream(layers)
        stop_at = modelled | self.find(op_types.QUEUE_WRITES | OpSet("MakeIterator|Stage"))
        random_ops = self.find(op_types.RANDOM_OPS) & ~self.find({"RandomShuffle"}) & ~self.roles.claimed
        is_random = self.downstream(random_ops, stop_at)
        changed = is_random & self.fed & ~stop_at
        if changed[self.columns.rows_of(self.graph.of_category(Category.IMAGE) + self.graph.of_op("Slice"))].any():
            self.claim("augmentation", self.upstream(changed) & is_random & ~stop_at)
            self.absorb(("augmentation",), protected=self.sources)
        self.claim("input", self.upstream(self.sources) & ~modelled)

    def claim_loss(self) -> None:
        # Sigmoid cross entropy has no op of its own, so it is recognised by its Log1p node.
        sigmoid_losses = self.mask_of(name for name in self.graph.of_op("Log1p") if "logistic_loss" in name)
        self.claim("loss", self.downstream(self.find(_LOSS_OPS) | sigmoid_losses))
        codes, scopes = self.columns.outermost_scopes
        self.claim("loss", np.array(["loss" in scope.lower() for scope in scopes], bool)[codes])

    def claim_rest(self) -> None:
        """Give each unused read the role of its source, and give all the remaining nodes the role "model"."""
        for role in ROLES:
            self.claim(role, self.unused_reads & self.wiring.backward.leading_to(self.roles.among(role)))
        self.claim("model", ~self.roles.claimed)


def _enclosing_scopes(name: str) -> list[str]:
    return [name[: slash.end()] for slash in re.finditer("/", name)]
