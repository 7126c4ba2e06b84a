"""Orders a Program for a single pass, with each loop gathered into a block that repeats."""

from __future__ import annotations

from dataclasses import dataclass, field

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.graph.wiring import in_dependency_order
from tfexplore.runtime.program import Op, Program

Frames = tuple[str, ...]  # the loops around an op, outermost first


@dataclass(eq=False)
class Loop:
    name: str
    body: list[Op | Loop] = field(default_factory=list)
    variables: list[Op] = field(default_factory=list)  # Merges of an Enter and a NextIteration
    members: list[str] = field(default_factory=list)  # nested loops' ops too
    condition: str = ""


def loop_frames(program: Program) -> dict[str, Frames]:
    """The loops that each op's results belong to."""
    frames: dict[str, Frames] = {}
    for op in program:
        around = max((frames.get(need, ()) for need in op.needs), key=len, default=())
        if op.kind == "Enter":
            around = (*around, op.attr("frame_name", ""))
            if len(around) > limits.NESTING:
                raise TfExploreError(
                    f"Loops nest deeper than the limit of {limits.NESTING} at {op.name!r}. Export the graph again."
                )
        frames[op.name] = around[:-1] if op.kind == "Exit" else around
    return frames


def schedule(program: Program) -> list[Op | Loop]:
    frames = loop_frames(program)
    loops: dict[Frames, Loop] = {(): Loop("")}
    homes: dict[str, Frames] = {}
    for op in program:
        # An Enter runs once, before its loop; an Exit once, after it.
        home = homes[op.name] = frames[op.name][:-1] if op.kind == "Enter" else frames[op.name]
        for depth in range(1, len(home) + 1):
            if home[:depth] not in loops:
                loops[home[:depth]] = Loop(op.name)
                loops[home[: depth - 1]].body.append(loops[home[:depth]])
            loops[home[:depth]].members.append(op.name)
        if op.kind == "LoopCond":
            loops[home].condition = op.name
        is_variable = op.kind == "Merge" and any(program[t].kind == "NextIteration" for t in op.inputs)
        (loops[home].variables if is_variable else loops[home].body).append(op)
    for loop in loops.values():
        _order(loop, program)
    return loops[()].body


def _order(loop: Loop, program: Program) -> None:
    """Put a block in dependency order, counting each loop within it as one op."""
    items = set(loop.body)
    nested = {name: item for item in loop.body if isinstance(item, Loop) for name in item.members}

    def needs(item: Op | Loop) -> list[Op | Loop]:
        ops = [item] if isinstance(item, Op) else [program.ops[name] for name in item.members]
        needed = [nested.get(name) or program.ops[name] for op in ops for name in op.needs]
        return [need for need in needed if need in items]

    loop.body = in_dependency_order(loop.body, needs)
