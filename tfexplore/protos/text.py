"""Parsing of protobuf's text format. Long texts go to the C++ parser, which is several times faster than Python's."""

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

# We avoid `python -m grpc_tools.protoc`, which starts more slowly and adds a search path that overrides our
# descriptors.
_PROTOC = (
    "import os, sys; from grpc_tools import _protoc_compiler as protoc;"
    "sys.exit(protoc.run_main([*map(os.fsencode, sys.argv)]))"
)
_MAX_CHARACTERS_IN_PYTHON = 8_000  # Python parses a text this short in less time than protoc needs to start.
_MIN_CHARACTERS_PER_CHUNK = 1_000_000


class TextError(TfExploreError):
    """Raised for text that cannot be parsed. The message begins with the position of the error."""


def parse_text(message_class: type[Parsed], text: str) -> tuple[Parsed, list[str]]:
    """Return the parsed message, and a list with a note if unknown fields were skipped."""
    message = parse_with_protoc(message_class, text) if len(text) > _MAX_CHARACTERS_IN_PYTHON else None
    return _parse_tolerantly(message_class, text) if message is None else (message, [])


def parse_with_protoc(message_class: type[Parsed], text: str) -> Parsed | None:
    """Parse the text with protoc, in parallel. Return None if the text has any error."""
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda chunk: _encode(message_class, chunk), _chunks(text)))
    if any(result.returncode for result in results):
        return None
    # Concatenating binary messages merges them, so the result is the same as for the whole text.
    return protos.parse(message_class, b"".join(result.stdout for result in results))


def _chunks(text: str) -> list[str]:
    """Split the text between top-level nodes, into at most one chunk per CPU core."""
    count = max(1, min(os.cpu_count() or 1, 8, len(text) // _MIN_CHARACTERS_PER_CHUNK))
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
    note = f"Skipped fields that tfexplore does not recognise. The first is {unknown[2]!r} on {unknown[1]}."
    return _parse(message_class, text, skip_unknown=True), [note]


def _parse(message_class: type[Parsed], text: str, skip_unknown: bool) -> Parsed:
    try:
        return text_format.Parse(text, message_class(), allow_unknown_field=skip_unknown)
    except text_format.ParseError as error:
        reason = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error))
        raise TextError(f"line {error.GetLine()}, column {error.GetColumn()}: {reason[:200]}") from None
    except RecursionError:
        raise TextError(f"an unknown line: messages nest deeper than the limit of {limits.NESTING}.") from None
    except ValueError as error:
        raise TextError(f"an unknown line: {error}.") from None
