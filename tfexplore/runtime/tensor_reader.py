"""Computes any tensor of a model, at the top level or inside a function."""

from collections.abc import Sequence

from tfexplore.errors import TfExploreError
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.inner_outputs import with_function_outputs
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.model import Example, Model

_MAX_OPEN_FUNCTIONS = 3  # Each has its own copy of the weights.


class TensorReader:
    """Opens one more Session for each function that is read. `notes` lists the inputs that got synthetic values."""

    def __init__(self, model: Model) -> None:
        self.model, self.notes = model, list[str]()
        self._functions: dict[tuple[Node, ...], tuple[Model, dict[Tensor, str]]] = {}

    def read(self, example: Example, tensors: Sequence[Tensor], callers: tuple[Node, ...] = ()) -> list[Array | None]:
        """Return the values of tensors in the function that `callers` lead to, or else at the top level."""
        model, names = self.model, list(map(str, tensors))
        if callers:
            model, exposed = self._open(callers)
            if missing := [str(tensor) for tensor in tensors if tensor not in exposed]:
                raise TfExploreError(f"{missing[0]!r} has no value that can be shown. Choose another node.")
            names = [exposed[tensor] for tensor in tensors]
        return model.tensors(self.complete(self.model.session_feeds(example), names, model), names)

    def complete(self, example: Example, fetches: Sequence[str], model: Model | None = None) -> Example:
        """Return the example with synthetic values for any other inputs that the fetches need."""
        examples = Examples(model or self.model, feeds=example, shapes={}, fetches=fetches)
        self.notes += [note for note in examples.notes if note not in self.notes]
        return examples[0]

    def close(self) -> None:
        """Close the Sessions of the functions. The model stays open."""
        while self._functions:
            self._functions.popitem()[1][0].close()

    def _open(self, callers: tuple[Node, ...]) -> tuple[Model, dict[Tensor, str]]:
        if callers not in self._functions:
            if len(self._functions) == _MAX_OPEN_FUNCTIONS:
                self._functions.pop(next(iter(self._functions)))[0].close()
            graph, names = with_function_outputs(self.model.graph, callers)
            model = Model.open(graph, inputs=[], checkpoint=self.model.session.checkpoint, optimize=False)
            self._functions[callers] = model, names
        return self._functions[callers]
