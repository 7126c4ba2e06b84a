"""Protobuf's text format, through its C++ parser, which is several times faster than the Python one."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from google.protobuf import text_format
from google.protobuf.message import Message

from tfexplore import limits, protos
from tfexplore.errors import TfExploreError
from tfexplore.protos import Parsed
from tfexplore.protos.messages import DESCRIPTORS

# `python -m grpc_tools.protoc` starts more slowly, and adds a search path that overrides our descriptors.
_PROTOC = (
    "import os, sys; from grpc_tools import _protoc_compiler as protoc;"
    "sys.exit(protoc.run_main([*map(os.fsencode, sys.argv)]))"
)
_SMALL = 8_000  # characters; Python's parser is done before protoc has started
_PIECE = 1_000_000


class TextError(TfExploreError):
    """Text that does not parse; the message begins with the position."""


def parse_text(message_class: type[Parsed], text: str) -> tuple[Parsed, list[str]]:
    """The message, and a note if fields had to be skipped."""
    message = parse_quickly(message_class, text) if len(text) > _SMALL else None
    return _parse_tolerantly(message_class, text) if message is None else (message, [])


def parse_quickly(message_class: type[Parsed], text: str) -> Parsed | None:
    """None if there is anything wrong with the text."""
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda piece: _encode(message_class, piece), _pieces(text)))
    if any(result.returncode for result in results):
        return None
    # Encodings that follow one another merge, just as the pieces of text did.
    return protos.parse(message_class, b"".join(result.stdout for result in results))


def _pieces(text: str) -> list[str]:
    """The text cut between top-level nodes, a piece for each core."""
    count = max(1, min(os.cpu_count() or 1, 8, len(text) // _PIECE))
    cuts = {text.find("\nnode {", len(text) * index // count) for index in range(1, count)} - {-1}
    return [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)])]


def _encode(message_class: type[Message], text: str) -> subprocess.CompletedProcess[bytes]:
    options = [f"--descriptor_set_in={DESCRIPTORS}", f"--encode={message_class.DESCRIPTOR.full_name}"]
    command = [sys.executable, "-P", "-c", _PROTOC, *options]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=False)


def _parse_tolerantly(message_class: type[Parsed], text: str) -> tuple[Parsed, list[str]]:
    try:
        return _parse(message_class, text, skip_unknown=False), []
    except TextError as error:
        unknown = re.match(r'(line \d+).* has no field named "(.*?)"', str(error))
        if not unknown:
            raise
    note = f"Skipped fields that this TensorFlow does not know; the first is {unknown[2]!r} on {unknown[1]}."
    return _parse(message_class, text, skip_unknown=True), [note]


def _parse(message_class: type[Parsed], text: str, skip_unknown: bool) -> Parsed:
    try:
        return text_format.Parse(text, message_class(), allow_unknown_field=skip_unknown)
    except text_format.ParseError as error:
        reason = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error))
        raise TextError(f"line {error.GetLine()}, column {error.GetColumn()}: {reason[:200]}") from None
    except RecursionError:
        raise TextError(f"some line: messages nest deeper than the limit of {limits.NESTING}.") from None
    except ValueError as error:
        raise TextError(f"some line: {error}.") from None
