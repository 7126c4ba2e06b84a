"""Finds the pipelines in a graph, with no hints."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfexplore.augment.find.assembly import Plan, plan_of
from tfexplore.augment.find.outline import count_paths
from tfexplore.augment.route.image_inputs import entries, entry_at
from tfexplore.augment.route.route import Route
from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.graph import Graph
from tfexplore.graph.node import Node
from tfexplore.graph.ops import is_draw, op_kind
from tfexplore.graph.packaging import LIVE_SIGNATURE
from tfexplore.graph.tensors import Tensor
from tfexplore.program.flow import Flow
from tfexplore.program.lowering import lower
from tfexplore.program.program import Program
from tfexplore.program.tf_data import chains, mapped_programs, stage_name


class Home(NamedTuple):
    """A Program that may hold a pipeline, and the graph, function or data set that it was made from."""

    program: Program
    graph: Graph
    stages: tuple[Node, ...] = ()


@dataclass
class Found:
    plan: Plan
    home: Home
    copies: list["Found"] = field(default_factory=list)

    @property
    def fixed_warps(self) -> list[str]:
        """Some people rotate each copy of an input by its own angle. With no draw, that is in no pipeline."""
        program = self.home.program
        warps = [op.name for op in program if "ProjectiveTransform" in op.kind and op.name not in self.plan.program.ops]
        drawn = program.wiring.downstream(op.name for op in program if op.stream) if warps else set()
        return [name for name in warps if name not in drawn]

    @property
    def serving_signatures(self) -> list[str]:
        """The signatures whose outputs the random steps reach, unless a flag such as is_training holds them off."""
        graph, program = self.home.graph, self.home.program
        if self.home.stages or graph.is_function or any(port.dtype == "bool" for port in self.plan.stand_ins):
            return []
        after = program.wiring.downstream([self.plan.image.output.node])

        def is_reached(tensor: str) -> bool:
            node = tensor.partition(":")[0]
            return node in after or any(name.startswith(f"{node}/") for name in after)  # a call is inlined

        stored = {name: sides for name, sides in graph.signatures.items() if name != LIVE_SIGNATURE}
        return [name for name, sides in stored.items() if any(map(is_reached, sides["outputs"].values()))]


def discover(graph: Graph) -> list[Found]:
    """Each distinct pipeline once, the likeliest first."""
    found = [Found(plan, home) for home in _homes(graph, needing_draws=True) for plan in _plans(Flow(home.program))]
    found.sort(key=lambda each: _promise(each.plan), reverse=True)
    distinct: list[Found] = []
    for each in found:
        if original := next((other for other in distinct if _repeats(each, other)), None):
            original.copies.append(each)
        else:
            distinct.append(each)
    return distinct


def as_told(graph: Graph, image: str | None, boxes: str | None, output: str | None) -> Found:
    """The pipeline between the named tensors; those not named are still discovered."""
    given = [Tensor.named(name) if name else None for name in (image, boxes, output)]
    homes = list(_homes(graph, needing_draws=False))
    for tensor in filter(None, given):
        if not any(tensor.node in home.program.ops for home in homes):
            raise unknown_name("node", tensor.node, {name for home in homes for name in home.program.ops})
    start, box_entry, end = given
    for home in homes:
        if all(tensor.node in home.program.ops for tensor in given if tensor):
            flow = Flow(home.program)
            routes = [Route(flow, entry, set(), end) for entry in ([entry_at(start, flow)] if start else entries(flow))]
            if (route := max(routes, key=_image_likeness, default=None)) and route.when and route.output:
                return Found(plan_of(route, route.output, boxes_entry=box_entry), home)
    raise TfExploreError(
        f"In {graph.name}, no image passes from {image or 'an input'} to {output or 'a random op'}. Check the "
        "names in the graph viewer, and give both image= and output=."
    )


def _homes(graph: Graph, needing_draws: bool) -> Iterator[Home]:
    def draws(part: Graph) -> bool:
        bodies = (part, *(graph.functions[name] for name in part.called_at_any_depth()))
        return any(is_draw(op) for body in bodies for op in body.by_op)

    # A function that is called or mapped is found through its caller.
    inlined = {
        name
        for part in graph.parts
        for node in part.by_name.values()
        for name in node.calls
        if stage_name(node) in ("Map", "MapAndBatch") or op_kind(node.op) == "control flow" or node.op == name
    }
    for part in graph.parts:
        if needing_draws and not draws(part):
            continue
        for chain in chains(part):
            yield from (Home(program, part, tuple(chain)) for program in mapped_programs(chain))
        if part is graph or part.name not in inlined:
            yield Home(lower(part), part)


def _plans(flow: Flow) -> Iterator[Plan]:
    if not any(op.stream for op in flow.program):
        return
    candidates = entries(flow)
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


def _doings(plan: Plan) -> list[str]:
    return [recipe.title for recipe in plan.recipes]


def _promise(plan: Plan) -> tuple[int, int, int]:
    random_steps = sum(bool(recipe.knobs or recipe.when) for recipe in plan.recipes)
    return random_steps, count_paths(plan.outline), len(plan.recipes)


def _repeats(one: Found, other: Found) -> bool:
    """Whether `one` is a copy of `other`, or a layer of it that was also saved as a function of its own."""
    if one.home.graph.is_function and not one.home.stages:
        remaining = iter(_doings(other.plan))
        return all(title in remaining for title in _doings(one.plan))
    return _settings(one.plan) == _settings(other.plan) and _doings(one.plan) == _doings(other.plan)


def _settings(plan: Plan) -> list[bytes]:
    """The constants that set a pipeline's ranges and probabilities."""
    constants = (op for op in plan.program if op.kind == "Const" and op.attr("dtype") == "float32")
    return sorted(op.proto.attr["value"].SerializeToString() for op in constants)
