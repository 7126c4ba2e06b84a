"""Access to private names in other libraries, which any release of those libraries may remove."""

import pkgutil
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from tfexplore.errors import TfExploreError


class MissingPrivateNameError(TfExploreError):
    """Raised when the installed version of a library lacks a private name that a feature needs."""


@dataclass(frozen=True)
class PrivateName:
    """A private name that is imported on first use, so that its absence disables only one feature."""

    path: str  # In the form "module:attribute".
    feature: str  # Completes the sentence "tfexplore cannot ...".

    @cached_property
    def value(self) -> Any:
        try:
            return pkgutil.resolve_name(self.path)
        except (ImportError, AttributeError):
            raise self.missing() from None

    @property
    def exists(self) -> bool:
        try:
            return self.value is not None
        except MissingPrivateNameError:
            return False

    def missing(self) -> MissingPrivateNameError:
        library = import_module(self.path.partition(":")[0].partition(".")[0])
        return MissingPrivateNameError(
            f"tfexplore cannot {self.feature} with {library.__name__} {library.__version__}, which lacks {self.path}. "
            f"Upgrade tfexplore, or install an earlier version of {library.__name__}."
        )
