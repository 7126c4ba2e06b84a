"""Finds the loops in a Program."""

from dataclasses import dataclass, field

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.program.program import Op, Program

Frames = tuple[str, ...]  # the loops that contain an op, outermost first


@dataclass(eq=False)
class Loop:
    variables: list[Op] = field(default_factory=list)  # the Merge ops that join an Enter and a NextIteration
    members: set[str] = field(default_factory=set)  # the ops that run again in each iteration
    condition: str = ""


def loop_frames(program: Program) -> dict[str, Frames]:
    """Return the loops that the results of each op belong to."""
    frames: dict[str, Frames] = {}
    for op in program:
        around = max((frames.get(need, ()) for need in op.needs), key=len, default=())
        if op.type == "Enter":
            around = (*around, op.attr("frame_name", ""))
            if len(around) > limits.NESTING:
                raise TfExploreError(
                    f"Loop nesting exceeds the limit of {limits.NESTING} at {op.name!r}. Export the graph again."
                )
        frames[op.name] = around[:-1] if op.type == "Exit" else around
    return frames


def loops_by_exit(program: Program) -> dict[str, Loop]:
    """Return the loop that each Exit op leaves."""
    frames = loop_frames(program)
    loops: dict[Frames, Loop] = {}
    for op in program:
        runs_in = frames[op.name][:-1] if op.type == "Enter" else frames[op.name]  # An Enter runs before its loop.
        for depth in range(1, len(runs_in) + 1):
            loops.setdefault(runs_in[:depth], Loop()).members.add(op.name)
        if runs_in and op.type == "LoopCond":
            loops[runs_in].condition = op.name
        elif runs_in and op.type == "Merge" and program[op.inputs[-1]].type == "NextIteration":
            loops[runs_in].variables.append(op)
    exits = {op.name: frames[op.inputs[0].node] for op in program if op.type == "Exit" and op.inputs}
    return {name: loops[frame] for name, frame in exits.items() if frame in loops and loops[frame].condition}
