"""Classifies the outputs of a pipeline that are neither its image nor an annotation, so that none is overlooked."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfexplore.augment.annotations.keypoint_inputs import could_be_classes
from tfexplore.augment.find.hosts import Host
from tfexplore.augment.model import BOXES, AnnotationPlan, MixedLabels, NamedOutput, PlannedStep, SecondImage
from tfexplore.augment.route.route import Route
from tfexplore.augment.route.side_inputs import SideInputs
from tfexplore.augment.step_kinds import Change
from tfexplore.augment.steps.planning import planned_steps
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach
from tfexplore.program.flow import SOURCES

_MIN_COORDINATES = 4  # A shorter vector that the pipeline leaves alone is taken for a regression target.
_WITHOUT_NUMBERS = ("string", "resource")  # The resource is a lookup table, from which text gets its class numbers.


class Classified(NamedTuple):
    second_images: list[SecondImage]
    mixed_labels: MixedLabels | None
    unfollowed: list[NamedOutput]

    @property
    def tensors(self) -> list[Tensor]:
        """The tensors that the experiments on these outputs read."""
        labels = [self.mixed_labels.output.tensor] if self.mixed_labels else []
        return [*(each.output.tensor for each in self.second_images), *labels]


class OutputClassifier:
    def __init__(
        self,
        inputs: SideInputs,
        host: Host,
        steps: list[PlannedStep],
        annotations: dict[str, AnnotationPlan],
        partners: Sequence[Route],
    ) -> None:
        self.inputs, self.host, self.steps, self.annotations = inputs, host, steps, annotations
        self.route, self.flow, self.program, self.partners = inputs.route, inputs.flow, inputs.program, partners

    def classify(self, other_images: Sequence[Route]) -> Classified:
        entries = [each.port.entry for each in self.annotations.values()]
        # An image that has random steps of its own is checked as a separate pipeline.
        entries += [each.entry.tensor for each in (*self.partners, *other_images) if each.is_augmentation]
        followed = set().union(*map(self.flow.downstream, entries))
        rest = [t for t in self.inputs.outputs if t.node not in followed and t not in entries]
        others = [tensor for tensor in rest if not self.route.has_pixels(tensor) and self._sources_of(tensor)]
        mixed = self._mixed_labels(others)
        unfollowed = [t for t in others if not (mixed and t == mixed.output.tensor) and self._needs_checking(t)]
        return Classified(self._second_images(rest), mixed, list(map(self._named, unfollowed)))

    def _named(self, tensor: Tensor) -> NamedOutput:
        index = self.host.maps.output_indices.get(tensor) if self.host.maps else None
        if index is None:
            return NamedOutput(tensor, f"the output at node {tensor.node!r}")
        key = self.host.graph.packaging.output_keys.get(str(index))
        return NamedOutput(tensor, f"the output {key!r}" if key else f"output {index + 1} of the data set")

    def _sources_of(self, tensor: Tensor, stop_at: Iterable[str] = ()) -> list[Tensor]:
        """Return the inputs whose content a tensor holds, in order. The search also ends at the ops in `stop_at`."""
        stops = set(stop_at)

        def is_source(each: Tensor) -> bool:
            op = self.program[each]
            return op.type in SOURCES or op.type in op_types.IMAGE_DECODERS or op.type in op_types.PYTHON_CALLBACKS

        def before(each: Tensor) -> list[Tensor]:
            op = self.program[each]
            if each.node in stops or is_source(each) or self.route.has_pixels(each):
                return []
            return op.inputs[:1] if op.type == "OneHot" else self.flow.carried(op)

        found = (
            t for t in reach([tensor], before) if (t.node in stops or is_source(t)) and not self.route.has_pixels(t)
        )
        return self._in_order(found)

    def _in_order(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        return sorted(set(tensors), key=lambda tensor: (self.program.position[tensor.node], tensor.port))

    def _needs_checking(self, tensor: Tensor) -> bool:
        """Return False for an output such as a class label, which no step can invalidate."""
        sources = [each for each in self._sources_of(tensor) if self.program.dtype(each) not in _WITHOUT_NUMBERS]
        moves_pixels = any(step.kind.may_move_pixels for step in self.steps)
        if moves_pixels and any(map(self._may_have_geometry, sources)):
            return True
        is_touched = bool(self.inputs.streams_at.get(tensor.node)) or self.inputs.mixes_images
        return bool(sources) and is_touched and BOXES not in self.annotations  # Labels are dropped with their boxes.

    def _may_have_geometry(self, source: Tensor) -> bool:
        shape, dtype = self.inputs.element_shape(source), self.program.dtype(source) or ""
        example = self.host.examples.get(source)
        if self.program[source].type in op_types.IMAGE_DECODERS or sum(size != 1 for size in shape or ()) > 2:
            return True
        if example is not None and example.ndim <= 2 + (BOXES in self.annotations) and could_be_classes(example):
            return False
        if dtype == "variant" or shape is None:
            return BOXES not in self.annotations and not dtype.startswith(("int", "bool"))
        sizes = [size for size in shape if size != 1]
        if len(sizes) != 1:
            return len(sizes) > 1
        is_long = sizes[0] is None or sizes[0] >= _MIN_COORDINATES
        return BOXES not in self.annotations and dtype.startswith("float") and is_long

    def _second_images(self, outputs: list[Tensor]) -> list[SecondImage]:
        route = self.route
        own = self.flow.downstream(route.port.output) | {route.port.output.node}
        images = [tensor for tensor in outputs if route.has_pixels(tensor)]
        main = next((tensor for tensor in images if tensor.node in own), None)
        found = []
        for tensor in (tensor for tensor in images if main and tensor != main):
            other = Route(self.flow, route.entry, route.foreign, tensor)
            other_steps = planned_steps(other)
            ours, theirs = self._own_streams(self.steps, other_steps), self._own_streams(other_steps, self.steps)
            is_independent = bool(ours and theirs and ours.isdisjoint(theirs))
            is_target = len(self.inputs.outputs) == 2
            found.append(SecondImage(self._named(tensor), other.port.output_layout, is_independent, is_target))
        return found

    def _own_streams(self, steps: list[PlannedStep], others: list[PlannedStep]) -> set[str | None]:
        shared = {step.id for step in others}
        own = (step for step in steps if step.kind.may_move_pixels and step.id not in shared)
        return {self.program.ops[draw].chance for step in own for draw in step.draws}

    def _mixed_labels(self, outputs: list[Tensor]) -> MixedLabels | None:
        """Return None unless the labels form one output. Otherwise the loss mixes them, which cannot be seen here."""
        mixing = [step for step in self.steps if step.kind.change is Change.MIX]
        numeric = [t for t in outputs if any(self.program.dtype(s) != "string" for s in self._sources_of(t))]
        if not mixing or self.annotations or len(numeric) != 1 or len(self.inputs.outputs) > 1 + len(outputs):
            return None
        mixed = self.program.wiring.downstream(step.tensor.node for step in mixing)
        own = {self.program.origin(step.source) for step in mixing if step.source.node not in mixed}
        if len(own) != 1:
            return None
        drawn = self.program.wiring.downstream([*(draw for step in mixing for draw in step.draws), *mixed])
        by_entry = {self.route.entry.tensor: own.pop()} | {
            each.entry.tensor: self._last_before(drawn, each) for each in self.partners
        }
        labels = self._sources_of(numeric[0], self.host.maps.batching.names if self.host.maps else ())
        labels = [tensor for tensor in labels if self.program.dtype(tensor) != "string"]
        if len(labels) not in (1, len(by_entry)):
            return None
        return MixedLabels(self._named(numeric[0]), [by_entry[entry] for entry in self._in_order(by_entry)], labels)

    def _last_before(self, drawn: set[str], partner: Route) -> Tensor:
        """Return the partner's image just before it is weighted, cut or mixed."""
        names = partner.reached - drawn - self.route.reached
        whole = [t for t in self.inputs.settled(names) if any(op.name in drawn for op, _ in self.program.readers_of(t))]
        return whole[-1] if whole else partner.entry.tensor
