"""Groups the ops on a route into steps."""

from collections import defaultdict
from collections.abc import Iterator

from tfexplore.augment.model import When
from tfexplore.augment.route.route import Route
from tfexplore.augment.step_kinds import Change, Effect, StepKind
from tfexplore.augment.steps.idioms import OpGroup, with_idioms_joined
from tfexplore.augment.steps.op_effects import effect_of
from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.program.program import Op

_PASS_THROUGH = op_types.LOOP_EDGES | op_types.TENSOR_LISTS | OpSet("Switch|Merge")

# A cluster of ops is named after the first of these effects that it contains.
_NAMING_PRIORITY = (
    Change.WARP,
    Change.CROP,
    Change.FILTER,
    Change.COLOUR,
    StepKind.NOISE,
    StepKind.BRIGHTNESS,
    StepKind.GAIN,
    Change.CHANNEL_MIX,
    StepKind.RESCALE,
)


def op_groups(route: Route) -> list[OpGroup]:
    """Return a group of ops for each step, in execution order."""
    by_branch: dict[When, list[Op]] = defaultdict(list)
    for op in route.ops:
        by_branch[route.when[op.name]].append(op)
    groups: list[OpGroup] = []
    for ops in by_branch.values():
        groups += with_idioms_joined(list(_single_effects(ops, route)), route)
    return sorted(groups, key=lambda group: route.program.position[group.ops[-1].name])


def _single_effects(ops: list[Op], route: Route) -> Iterator[OpGroup]:
    effects = {op: effect for op in ops if (effect := effect_of(op, route))}
    meetings = {op for op, effect in effects.items() if effect.kind is StepKind.BRANCHES_MEET}
    for cluster in _clusters(ops, meetings, route):
        acting = [op for op in cluster if op in effects]
        if len(acting) > 1 and acting[-1] not in meetings:
            yield OpGroup(_effect_of_cluster({op: effects[op] for op in acting}, route), cluster)
        else:
            yield from (OpGroup(effects[op], [op]) for op in acting)


def _clusters(ops: list[Op], meetings: set[Op], route: Route) -> Iterator[list[Op]]:
    """Yield single ops, or a cluster of ops from where the image is used twice to where those uses merge."""
    last_read: dict[str, int] = {}
    for index, op in enumerate(ops):
        if op.type not in _PASS_THROUGH:
            last_read |= {tensor.node: index for tensor in route.image_inputs(op)}
    start = open_until = 0
    for index, op in enumerate(ops):
        if op not in meetings:
            if op.type not in _PASS_THROUGH:
                open_until = max([open_until, *(last_read[tensor.node] for tensor in route.image_inputs(op))])
            if index < open_until:
                open_until = max(open_until, last_read.get(op.name, 0))
                continue
        yield ops[start : index + 1]
        start = index + 1


def _effect_of_cluster(effects: dict[Op, Effect], route: Route) -> Effect:
    own = [effect for effect in effects.values() if effect.kind is not StepKind.TAKE_PARTNER]
    main = _main_effect(own or list(effects.values()))
    if len(own) < len(effects) or any(effect.kind.change is Change.MIX for effect in own):
        kind = StepKind.MOSAIC if any(map(route.joins_side_by_side, effects)) else StepKind.MIXUP
        return main.retitled(kind, is_guess=True)
    resize = next((effect for effect in own if effect.kind is StepKind.RESIZE), None)
    if resize and main.kind is not StepKind.RESIZE:
        kind = main.kind if main.kind.may_move_pixels else StepKind.RESIZE
        main = main.retitled(kind, f"{main.title}, and {resize.title[0].lower()}{resize.title[1:]}")
    is_certain = main.kind is StepKind.SOLARISE or (
        main.kind.only_recodes and main.kind is not StepKind.REORDER_CHANNELS
    )
    return main._replace(is_guess=not is_certain)


def _main_effect(effects: list[Effect]) -> Effect:
    kinds = {effect.kind for effect in effects}
    changes = {kind.change for kind in kinds}
    if all(kind is StepKind.RESCALE or kind.change is Change.CHANNEL_COUNT for kind in kinds):
        return Effect(StepKind.REORDER_CHANNELS, "Adjust each channel", frozenset(kinds))
    if effects[-1].kind is StepKind.SOLARISE:
        return effects[-1]
    if kinds >= {StepKind.GAIN, StepKind.BLEND}:  # A blend with a copy is named after how the copy was made.
        if Change.CHANNEL_MIX in changes:
            return Effect.of(StepKind.SATURATION)
        return Effect.of(StepKind.SHARPNESS if Change.FILTER in changes else StepKind.BLEND_WITH_COPY)
    for main in _NAMING_PRIORITY:
        for effect in reversed(effects):
            if main in (effect.kind, effect.kind.change):
                return effect
    return effects[-1]
