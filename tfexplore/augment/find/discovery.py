"""Finds the pipelines in a graph, either automatically or between tensors that the user names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tfexplore.augment.find.assembly import plan_of
from tfexplore.augment.find.hosts import Host, hosts_in
from tfexplore.augment.model import BOXES, Plan, Serving
from tfexplore.augment.paths import count_paths
from tfexplore.augment.route.image_inputs import image_inputs, input_at
from tfexplore.augment.route.route import Route
from tfexplore.augment.step_kinds import StepKind
from tfexplore.errors import Argument, TfExploreError, unknown_name
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Distribution
from tfexplore.graph.packaging import LIVE_SIGNATURE
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor
from tfexplore.program.allowed import refusal
from tfexplore.program.callbacks import result_tensor
from tfexplore.program.data_source import DataSource, describe_source
from tfexplore.program.flow import Flow
from tfexplore.program.tf_data import chains
from tfexplore.samples.box_formats import BoxFormat
from tfexplore.utils.formatting import format_count, format_list


class Hints(NamedTuple):
    """The arguments with which the user overrides the automatic search."""

    image: str | None = None
    boxes: str | None = None
    output: str | None = None
    box_format: BoxFormat | None = None

    @property
    def names_tensors(self) -> bool:
        return bool(self.image or self.boxes or self.output)


@dataclass
class Discovery:
    """A pipeline's plan, where it was found, and its copies elsewhere in the graph."""

    plan: Plan
    host: Host
    copies: list["Discovery"] = field(default_factory=list)
    hints: Hints = field(default_factory=Hints)
    pipeline_count: int = 1  # in its host

    def notes(self) -> Iterator[str]:
        yield from _plan_notes(self.plan)
        if self.copies:
            copies = format_count(len(self.copies), "copy", "copies")
            yield f"The graph also contains {copies} of all or part of this pipeline."
        if warps := self._fixed_warps:
            yield (
                f"The graph also warps other inputs by fixed amounts, at {format_list(warps, 2)}. To see one of these "
                "nodes, pass its name as output=."
            )

    @property
    def stages(self) -> Sequence[Node]:
        """The tf.data stages that contain the pipeline, or that it reads from."""
        reads_dataset = self.host.program[self.plan.image.entry].type in op_types.ITERATOR_READS
        return self.host.stages or max(chains(self.host.graph) if reads_dataset else [], key=len, default=[])

    @property
    def data_source(self) -> DataSource:
        source = self.host.data_source if self.host.stages else describe_source(self.stages)
        is_loaded_in_python = self.host.program[self.plan.image.entry].type in op_types.PYTHON_CALLBACKS
        return source._replace(is_python=source.is_python or is_loaded_in_python, pipeline_count=self.pipeline_count)

    @property
    def _fixed_warps(self) -> list[str]:
        """The warps that no random op affects. Some graphs rotate each copy of an input by its own fixed angle."""
        program = self.host.program
        warps = [
            op.name for op in program if op.type in op_types.PROJECTIVE_WARPS and op.name not in self.plan.program.ops
        ]
        drawn = program.wiring.downstream(op.name for op in program if op.stream) if warps else set()
        return [name for name in warps if name not in drawn]

    @property
    def serving(self) -> Serving | None:
        """The signature in which this pipeline, or a copy of it, runs during serving."""
        for each in (self, *self.copies):
            if signatures := each._serving_signatures:
                return Serving(signatures[0], [step.node for step in each.plan.steps if step.is_random])
        return None

    @property
    def _serving_signatures(self) -> list[str]:
        """The signatures whose outputs depend on the random steps, unless a flag such as is_training guards them."""
        graph, program = self.host.graph, self.host.program
        has_flag = any(port.dtype == "bool" for port in self.plan.missing_inputs)
        is_drawn = any(program.ops[draw].stream for step in self.plan.steps for draw in step.draws)
        if self.host.stages or graph.is_function or has_flag or not is_drawn:
            return []
        after = program.wiring.downstream([self.plan.image.output.node])

        def is_reached(tensor: str) -> bool:
            node = tensor.partition(":")[0]
            return node in after or any(name.startswith(f"{node}/") for name in after)  # Calls are inlined.

        signatures = graph.packaging.signatures
        served = [name for name in signatures if name != LIVE_SIGNATURE or graph.packaging.is_model]
        return [name for name in served if any(map(is_reached, signatures[name]["outputs"].values()))]


def _plan_notes(plan: Plan) -> Iterator[str]:
    if plan.image.dtype.startswith("float"):
        yield f"The graph takes {plan.image.dtype} pixels, so photographs are fed with values in 0..{plan.white:g}."
    if plan.mixes_images:
        yield "This pipeline mixes in a second image from the samples or partners=. Without one, it reuses the image."
    if plan.runs_python:
        yield (
            "Python callbacks run in this process. The seed applies to Python's and NumPy's global generators, but "
            "their random values are not recorded. A callback with its own generator, as in Albumentations, cannot be "
            "replayed."
        )
    if synthetic := [str(port.entry) for port in plan.missing_inputs if port.dtype != "string"]:
        yield f"The file has no values for these inputs, so they are set to 1 (or true): {format_list(synthetic, 2)}."
    shuffles = (op.name for op in plan.program if op.stream and op.distribution is Distribution.SHUFFLE)
    shuffled = plan.program.wiring.downstream(shuffles)
    if sum(any(s.tensor.node in shuffled for s in decision.cases) for decision in plan.decisions) > 1:
        yield "Several decisions depend on one shuffled order, so some of the listed paths never occur."
    first_of_type = {op.type: op for op in reversed(list(plan.program)) if op.type != op_types.FED}
    for op in first_of_type.values():
        if (reason := refusal(op.type)) and not (plan.runs_python and op.type in op_types.PYTHON_CALLBACKS):
            yield f"Node {op.name!r} cannot run: its op {op.type} {reason}."


def discover(graph: Structure, model: Structure | None = None, box_format: BoxFormat | None = None) -> list[Discovery]:
    """Return each distinct pipeline in which a random op or Python code changes an image, the most likely first."""
    hosts, hints = hosts_in(graph, model, only_random=True), Hints(box_format=box_format)
    plans = [(host, list(_plans(host, box_format))) for host in hosts]
    found = [Discovery(plan, host, [], hints, len(own)) for host, own in plans for plan in own]
    found.sort(key=lambda each: _likelihood(each.plan), reverse=True)
    distinct: list[Discovery] = []
    for each in found:
        if original := next((other for other in distinct if _repeats(each, other)), None):
            original.copies.append(each)
        else:
            distinct.append(each)
    return distinct


def fixed_preprocessing(graph: Structure, model: Structure | None) -> Discovery | None:
    """Return the image route that has the most steps, for a graph in which nothing is random."""
    found = []
    for host in hosts_in(graph, model, only_random=False):
        routes = _routes(Flow(host.program))
        images = [route for route in routes if route.extend_to_output().is_image]
        if images:
            route = max(images, key=lambda each: (each.entry.channels == 3, len(each.when)))
            found.append(Discovery(_plan_among(route, routes, host, None)[0], host))
    # A function that nothing calls, such as one layer of a SavedModel, is a last resort.
    return max(found, key=lambda each: (not each.host.graph.is_function, len(each.plan.steps)), default=None)


def between_named_tensors(graph: Structure, model: Structure | None, hints: Hints) -> Discovery:
    """Return the pipeline between the named tensors. Tensors that are not named are found automatically."""
    given = [Tensor.named(name) if name else None for name in (hints.image, hints.boxes, hints.output)]
    hosts = list(hosts_in(graph, model, only_random=False))
    for tensor in filter(None, given):
        if not any(tensor.node in host.program.ops for host in hosts):
            raise unknown_name("node", tensor.node, {name for host in hosts for name in host.program.ops})
    for host in hosts:
        if all(tensor.node in host.program.ops for tensor in given if tensor):
            flow = Flow(host.program)
            start, box_entry, end = (tensor and result_tensor(tensor, host.program) for tensor in given)
            entries = [input_at(start, flow)] if start else image_inputs(flow)
            routes = [Route(flow, entry, set(), end) for entry in entries]
            if (route := max(routes, key=_image_likeness, default=None)) and route.when:
                return Discovery(plan_of(route, host, {BOXES: hints.box_format}, {BOXES: box_entry}), host, hints=hints)
    raise TfExploreError(
        f"In {graph.name}, no image flows from {hints.image or 'an input'} to {hints.output or 'a random op'}. Check "
        "the names in the graph viewer, and pass both ", Argument("image"), " and ", Argument("output"), ".",
    )  # fmt: skip


def rediscover(before: Discovery, graph: Structure, model: Structure | None) -> Discovery:
    """Return the same pipeline from a copy of its graph in which constants were edited."""
    hints, image = before.hints, before.plan.image
    if not hints.names_tensors:
        found = discover(graph, model, hints.box_format) or filter(None, [fixed_preprocessing(graph, model)])
        for each in (each for original in found for each in (original, *original.copies)):
            if (each.host.graph.name, each.plan.image[:2]) == (before.host.graph.name, image[:2]):
                return each
    return between_named_tensors(graph, model, hints._replace(image=str(image.entry), output=str(image.output)))


def _routes(flow: Flow) -> list[Route]:
    entries = image_inputs(flow)
    content = set().union(*(flow.downstream(entry.tensor) | {entry.tensor.node} for entry in entries))
    return [Route(flow, entry, content) for entry in entries]


def _plans(host: Host, box_format: BoxFormat | None) -> Iterator[Plan]:
    if not any(op.chance for op in host.program):
        return
    routes = _routes(Flow(host.program))
    images = sorted((route for route in routes if route.is_augmentation), key=_image_likeness, reverse=True)
    while images:
        route = images.pop(0)
        plan, used = _plan_among(route, routes, host, box_format)
        images = [other for other in images if other.entry.tensor not in used and not other.streams & route.streams]
        yield plan


def _plan_among(
    route: Route, routes: list[Route], host: Host, box_format: BoxFormat | None
) -> tuple[Plan, set[Tensor]]:
    """Return the plan of one route, and the entries of all the images and masks that the plan uses."""
    apart = [other for other in routes if other is not route and other.entry.tensor.node not in route.reached]
    others = [other for other in apart if route.entry.tensor.node not in other.reached]
    partners = [other for other in others if route.is_mixed_with(other)]
    route.partner_pixels = set().union(*(partner.pixels for partner in partners))
    entries = {partner.entry.tensor for partner in partners}
    plan = plan_of(route, host, {BOXES: box_format}, {}, [other for other in others if other not in partners], partners)
    return plan, entries | {port.entry for port in plan.ports}


def _image_likeness(route: Route) -> tuple[bool, int, bool]:
    """Return a sort key that ranks an image above its mask: the image has more random steps, and has colour."""
    return bool(route.when), len(route.streams), 3 in (route.entry.shape or ())[-1:]


def _effects(plan: Plan) -> list[tuple[StepKind, object]]:
    return [(step.kind, step.effect.details) for step in plan.steps]


def _likelihood(plan: Plan) -> tuple[int, int, int]:
    random_steps = sum(bool(step.draws or step.when) for step in plan.steps)
    return random_steps, count_paths(plan.outline), len(plan.steps)


def _repeats(one: Discovery, other: Discovery) -> bool:
    """Return whether `one` is a copy of `other`, or one of its layers that was also saved as a function."""
    if one.host.is_unused_function:
        remaining = iter(_effects(other.plan))
        return all(effect in remaining for effect in _effects(one.plan))
    return _settings(one.plan) == _settings(other.plan) and _effects(one.plan) == _effects(other.plan)


def _settings(plan: Plan) -> list[bytes]:
    """Return the constants that set a pipeline's ranges and probabilities."""
    constants = (op for op in plan.program if op.type == "Const" and op.attr("dtype") == "float32")
    return sorted(op.proto.attr["value"].SerializeToString() for op in constants)
