"""Progress bars. In a notebook they are plain text, because a saved widget shows an error when it is reopened."""

import io
import sys
from typing import Any

from tqdm import tqdm


class _NotebookLine(io.StringIO):
    """A stream that shows only its latest text, in a single notebook output."""

    _output: Any = None

    def write(self, text: str) -> int:
        if text and self._output is None:
            self._output = sys.modules["IPython"].display.display({"text/plain": ""}, raw=True, display_id=True)
        if text:
            self._output.update({"text/plain": text.strip()}, raw=True)
        return len(text)


def is_in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def progress(title: str, total: int, unit: str = "run", delay: float = 0) -> Any:
    """Return a tqdm progress bar that appears after `delay` seconds, and disappears when it is closed."""
    if is_in_notebook():
        return tqdm(
            desc=title, total=total, unit=unit, leave=False, file=_NotebookLine(), ascii=False, ncols=100, delay=delay
        )
    return tqdm(desc=title, total=total, unit=unit, leave=False, disable=None, delay=delay)
