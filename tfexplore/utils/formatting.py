"""Formats numbers, shapes and counts for messages and viewers."""

from collections.abc import Sequence


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return a count with its noun, such as "1 box" or "1,200 boxes"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(names: Sequence[str], most: int = 3) -> str:
    """Return the first few names, such as "a, b, c and 2 more"."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"


def milliseconds(ms: float) -> str:
    return f"{ms:,.1f} ms" if abs(ms) >= 10 else f"{ms:.3g} ms"


def format_si(value: float, unit: str = "") -> str:
    """Format a number with an SI prefix, such as "24.9 MB"."""
    for prefix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(value) >= size * 0.9995:  # 999,600 rounds to 1 M, not to 1e+03 k.
            return f"{value / size:.3g} {prefix}{unit}"
    return f"{value:.3g} {unit}".rstrip()


def shape_text(shape: Sequence[int | None] | None) -> str:
    if shape is None:
        return "unknown shape"
    return "×".join("?" if size is None else str(size) for size in shape) or "scalar"


def shorten_middle(text: str, most: int) -> str:
    """Shorten a text by removing its middle, because both ends of a node's name matter."""
    head = (most - 1) // 3
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"
