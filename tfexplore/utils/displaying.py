"""Lets a result display itself in a notebook."""

from importlib import import_module


class Displayable:
    """A class whose objects show a static preview when they are the last line of a cell."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        # The viewers import the results, and are slow to import, so they are found by name.
        return str(import_module("tfexplore.viewers.results").static_view(self))
