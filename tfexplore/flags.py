"""Puts a message that names Python's arguments in terms of a command's flags."""

import re
from collections.abc import Container

_FLAGS = {"outputs": "--output", "shapes": "--shape", "values": "--set"}
_ARGUMENT = re.compile(
    r"(?<= )(?P<name>[a-z_]+)="
    r"(?:\{'(?P<input>[^']*)': \((?P<sizes>[\d, ]*)\)\}|(?P<value>-?\d+|'\w*')?(?=[.,]?(?: |$)))"
    r"|^(?P<first>[a-z_]+)="
)


def in_terms_of(flags: Container[str], message: str) -> str:
    """Such as "--box-format" for "box_format=". An argument that has no flag stays as it is."""

    def flag_for(found: re.Match[str]) -> str:
        name = found["name"] or found["first"]
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        if flag not in flags:
            return found[0]
        if found["input"]:
            return f"{flag} {found['input']}={found['sizes'].replace(' ', '').rstrip(',')}"
        return f"{flag} {found['value'] or ''}" if found["value"] or found["first"] else flag

    return _ARGUMENT.sub(flag_for, message)
