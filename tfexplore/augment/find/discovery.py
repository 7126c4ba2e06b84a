"""Finds the pipelines in a graph, with no hints."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfexplore.augment.find.assembly import plan_of
from tfexplore.augment.model import Plan, Serving
from tfexplore.augment.paths import count_paths
from tfexplore.augment.route.image_inputs import image_inputs, input_at
from tfexplore.augment.route.route import Route
from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, op_category
from tfexplore.graph.packaging import LIVE_SIGNATURE
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor
from tfexplore.program.flow import Flow
from tfexplore.program.lowering import lower
from tfexplore.program.program import Program
from tfexplore.program.tf_data import MAPS, chains, mapped_programs, stage_name


class Host(NamedTuple):
    """A Program that may hold a pipeline, and the graph, function or data set that it was made from."""

    program: Program
    graph: Structure
    stages: tuple[Node, ...] = ()


@dataclass
class Discovery:
    """A pipeline's plan, where it was found, and its copies elsewhere in the graph."""

    plan: Plan
    host: Host
    copies: list["Discovery"] = field(default_factory=list)

    @property
    def fixed_warps(self) -> list[str]:
        """Some people rotate each copy of an input by its own angle. With no draw, that is in no pipeline."""
        program = self.host.program
        warps = [
            op.name for op in program if op.type in op_types.PROJECTIVE_WARPS and op.name not in self.plan.program.ops
        ]
        drawn = program.wiring.downstream(op.name for op in program if op.stream) if warps else set()
        return [name for name in warps if name not in drawn]

    @property
    def serving(self) -> Serving | None:
        """Where this pipeline or a copy of it runs in serving, if it does."""
        for each in (self, *self.copies):
            if signatures := each._serving_signatures:
                return Serving(signatures[0], [step.node for step in each.plan.steps if step.is_random])
        return None

    @property
    def _serving_signatures(self) -> list[str]:
        """The signatures whose outputs the random steps reach, unless a flag such as is_training holds them off."""
        graph, program = self.host.graph, self.host.program
        if self.host.stages or graph.is_function or any(port.dtype == "bool" for port in self.plan.stand_ins):
            return []
        after = program.wiring.downstream([self.plan.image.output.node])

        def is_reached(tensor: str) -> bool:
            node = tensor.partition(":")[0]
            return node in after or any(name.startswith(f"{node}/") for name in after)  # a call is inlined

        stored = {name: sides for name, sides in graph.packaging.signatures.items() if name != LIVE_SIGNATURE}
        return [name for name, sides in stored.items() if any(map(is_reached, sides["outputs"].values()))]


def discover(graph: Structure) -> list[Discovery]:
    """Each distinct pipeline once, the likeliest first."""
    found = [Discovery(plan, host) for host in _hosts(graph, needing_draws=True) for plan in _plans(Flow(host.program))]
    found.sort(key=lambda each: _likelihood(each.plan), reverse=True)
    distinct: list[Discovery] = []
    for each in found:
        if original := next((other for other in distinct if _repeats(each, other)), None):
            original.copies.append(each)
        else:
            distinct.append(each)
    return distinct


def as_told(graph: Structure, image: str | None, boxes: str | None, output: str | None) -> Discovery:
    """The pipeline between the named tensors; those not named are still discovered."""
    given = [Tensor.named(name) if name else None for name in (image, boxes, output)]
    hosts = list(_hosts(graph, needing_draws=False))
    for tensor in filter(None, given):
        if not any(tensor.node in host.program.ops for host in hosts):
            raise unknown_name("node", tensor.node, {name for host in hosts for name in host.program.ops})
    start, box_entry, end = given
    for host in hosts:
        if all(tensor.node in host.program.ops for tensor in given if tensor):
            flow = Flow(host.program)
            routes = [
                Route(flow, entry, set(), end) for entry in ([input_at(start, flow)] if start else image_inputs(flow))
            ]
            if (route := max(routes, key=_image_likeness, default=None)) and route.when and route.output:
                return Discovery(plan_of(route, route.output, boxes_entry=box_entry), host)
    raise TfExploreError(
        f"In {graph.name}, no image passes from {image or 'an input'} to {output or 'a random op'}. Check the "
        "names in the graph viewer, and give both image= and output=."
    )


def _hosts(graph: Structure, needing_draws: bool) -> Iterator[Host]:
    def draws(part: Structure) -> bool:
        bodies = (part, *(graph.functions[name] for name in part.called_at_any_depth()))
        return any(body.of_any(op_types.DRAWS) for body in bodies)

    # A function that is called or mapped is found through its caller.
    inlined = {
        name
        for part in graph.parts
        for node in part.by_name.values()
        for name in node.calls
        if stage_name(node) in MAPS or op_category(node.op) is Category.CONTROL_FLOW or node.op == name
    }
    for part in graph.parts:
        if needing_draws and not draws(part):
            continue
        for chain in chains(part):
            yield from (Host(program, part, tuple(chain)) for program in mapped_programs(chain))
        if part is graph or part.name not in inlined:
            yield Host(lower(part), part)


def _plans(flow: Flow) -> Iterator[Plan]:
    if not any(op.stream for op in flow.program):
        return
    candidates = image_inputs(flow)
    content = set().union(*(flow.onward(entry.tensor) | {entry.tensor.node} for entry in candidates))
    routes = [route for entry in candidates if (route := Route(flow, entry, content)).anchors]
    images = sorted((route for route in routes if route.is_augmentation), key=_image_likeness, reverse=True)
    while images:
        route = images.pop(0)
        twins = [other for other in images if other.streams & route.streams]
        images = [other for other in images if other not in twins]
        apart = [twin for twin in twins if twin.entry.tensor.node not in route.reached]
        others = [twin for twin in apart if route.entry.tensor.node not in twin.reached]
        partners = [twin for twin in others if route.is_blended_with(twin)]
        masks = next((twin for twin in others if twin not in partners), None)
        if masks:
            masks.end_apart_from(route)
        if route.output:
            yield plan_of(route, route.output, masks, partners=[partner.entry.tensor for partner in partners])


def _image_likeness(route: Route) -> tuple[bool, int, bool]:
    """Of an image and its mask, the image has more done to it, and has colour."""
    return bool(route.when), len(route.streams), 3 in (route.entry.shape or ())[-1:]


def _titles(plan: Plan) -> list[str]:
    return [step.title for step in plan.steps]


def _likelihood(plan: Plan) -> tuple[int, int, int]:
    random_steps = sum(step.is_random for step in plan.steps)
    return random_steps, count_paths(plan.outline), len(plan.steps)


def _repeats(one: Discovery, other: Discovery) -> bool:
    """Whether `one` is a copy of `other`, or a layer of it that was also saved as a function of its own."""
    if one.host.graph.is_function and not one.host.stages:
        remaining = iter(_titles(other.plan))
        return all(title in remaining for title in _titles(one.plan))
    return _settings(one.plan) == _settings(other.plan) and _titles(one.plan) == _titles(other.plan)


def _settings(plan: Plan) -> list[bytes]:
    """The constants that set a pipeline's ranges and probabilities."""
    constants = (op for op in plan.program if op.type == "Const" and op.attr("dtype") == "float32")
    return sorted(op.proto.attr["value"].SerializeToString() for op in constants)
