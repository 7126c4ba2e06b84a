"""Reads a route's ops as steps: Transpose then Reverse is one rotation, and six ops are one change of hue."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tfexplore.augment.route.route import Route, When
from tfexplore.augment.steps.op_effects import JOIN, Verb, verb_of
from tfexplore.augment.steps.rescaling import clipping_title, rescaling_title
from tfexplore.program.program import Op


class Phrase(NamedTuple):
    verb: Verb
    ops: list[Op]


_IDIOMS = {
    r"to_hsv (\w+ )*?from_hsv": Verb("hsv", ""),
    r"centre (affine )*spread": Verb("standardise", "Standardise to mean 0, deviation 1"),
    r"centre gain restore": Verb("colour", "Contrast"),
    r"flip_lr swap|swap flip_ud": Verb("turn", "Rotate 90° anticlockwise"),
    r"swap flip_lr|flip_ud swap": Verb("turn", "Rotate 90° clockwise"),
    r"encode decode": Verb("colour", "JPEG quality"),
    r"shift_right shift_left": Verb("colour", "Posterise"),
    r"mix stack": Verb("mix", "Convert to grey"),
    r"(affine )+(clip )*to_int|(clip )+to_int|affine( affine)*": Verb("affine", ""),
    r"clip( clip)*": Verb("clip", ""),
}
_CONVEYING = ("Switch", "Merge", "Enter", "Exit", "NextIteration", "TensorArray", "TensorList")
_TELLING_FIRST = ("warp", "crop", "filter", "colour", "noise", "offset", "gain", "mix", "affine")


def phrases(route: Route) -> list[Phrase]:
    by_condition: dict[When, list[Op]] = defaultdict(list)
    for op in route.ops:
        by_condition[route.when[op.name]].append(op)
    found = [phrase for ops in by_condition.values() for phrase in _idioms(list(_words(ops, route)), route)]
    return sorted(found, key=lambda phrase: route.program.position[phrase.ops[-1].name])


def _words(ops: list[Op], route: Route) -> Iterator[Phrase]:
    """The ops one by one; but where the image is taken apart, all up to where it is whole again."""
    working = [(index, op) for index, op in enumerate(ops) if not op.kind.startswith(_CONVEYING)]
    last_read = {tensor.node: index for index, op in working for tensor in route.image_inputs(op)}
    verbs = [verb_of(op, route) for op in ops]
    start = open_until = 0
    for index, op in enumerate(ops):
        if verbs[index] is not JOIN and not op.kind.startswith(_CONVEYING):
            open_until = max([open_until, *(last_read[tensor.node] for tensor in route.image_inputs(op))])
        if index < open_until and verbs[index] is not JOIN:
            open_until = max(open_until, last_read.get(op.name, 0))
            continue
        said = [(verb, op) for verb, op in zip(verbs[start : index + 1], ops[start:], strict=False) if verb]
        if said and (said[-1][0] is JOIN or len(said) == 1):
            yield from (Phrase(verb, [op]) for verb, op in said)
        elif said:
            yield Phrase(_most_telling([verb for verb, _ in said]), ops[start : index + 1])
        start = index + 1


def _most_telling(verbs: list[Verb]) -> Verb:
    codes = {verb.code for verb in verbs}
    if codes <= {"affine", "stack"}:
        return Verb("reorder", "Adjust each channel")
    if verbs[-1].title == "Solarise":
        return verbs[-1]
    if "gain" in codes and "blend" in codes:
        return Verb(
            "colour",
            "Saturation" if "mix" in codes else "Sharpness" if "filter" in codes else "Blend with a changed copy",
        )
    return next((verb for code in _TELLING_FIRST for verb in reversed(verbs) if verb.code == code), verbs[-1])


def _idioms(words: list[Phrase], route: Route) -> Iterator[Phrase]:
    start = 0
    while start < len(words):
        rest = " ".join(word.verb.code for word in words[start : start + 40])
        matches = ((re.match(rf"({pattern})\b", rest), verb) for pattern, verb in _IDIOMS.items())
        idiom = next(((len(m[0].split()), verb) for m, verb in matches if m and "join" not in m[0]), None)
        length, verb = idiom or (1, words[start].verb)
        spanned = words[start : start + length]
        start += length
        if verb is not JOIN:
            yield Phrase(verb if verb.title else _titled(verb, spanned, route), [op for w in spanned for op in w.ops])


def _titled(verb: Verb, words: list[Phrase], route: Route) -> Verb:
    ops = [op for word in words for op in word.ops]
    if verb.code == "clip":
        return Verb("clip", clipping_title(ops, route))
    if verb.code == "affine":
        return Verb("affine", rescaling_title(ops, route) or words[-1].verb.title)
    drawn = {op.kind for op in ops if route.direct_draws(op)}
    changes = ["Hue"] * bool(drawn & {"Add", "AddV2"}) + ["saturation"] * ("Mul" in drawn)
    return Verb("colour", " and ".join(changes).capitalize() or "Adjust in HSV")
