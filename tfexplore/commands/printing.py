"""Prints a result in a terminal, as text or as JSON."""

import json
from argparse import Namespace
from collections.abc import Iterable, Mapping
from typing import Any

from tfexplore.commands.parser import option

JSON = option("--json", action="store_true", help="print JSON")


def print_result(
    arguments: Namespace, tables: Mapping[str, Any], sentences: Iterable[str] = (), **facts: object
) -> None:
    """Print the tables and the sentences. JSON has lists of rows, the sentences as notes, and also the facts."""
    notes = list(filter(None, sentences))
    if arguments.json:
        rows = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
        print(json.dumps({**facts, **rows, "notes": notes}, indent=2, default=_as_json))
    else:
        shown = (table.dropna(axis=1, how="all") for table in tables.values() if len(table))
        texts = [table.to_string(index=False, na_rep="", float_format="{:.4g}".format) for table in shown]
        print(*filter(None, [*texts, "\n".join(notes)]), sep="\n\n")


def _as_json(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else repr(value)
