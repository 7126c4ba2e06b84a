"""The one private LiteRT name that the runtime uses. The C API, which only profiling needs, is in profiler.py."""

from typing import Any

from tfexplore.utils.private_names import PrivateName

_WRAPPER = PrivateName("ai_edge_litert.interpreter:Interpreter._interpreter", "run a model's other subgraphs")


class OtherSubgraph:
    """Offers the Interpreter's methods for another subgraph than the first, which its public methods cannot reach."""

    def __init__(self, interpreter: Any, index: int) -> None:
        if not hasattr(interpreter, "_interpreter"):
            raise _WRAPPER.missing()
        self._wrapper, self._index = interpreter._interpreter, index

    def resize_tensor_input(self, number: int, shape: Any) -> None:
        self._wrapper.ResizeInputTensor(number, shape, False, self._index)

    def allocate_tensors(self) -> None:
        self._wrapper.AllocateTensors(self._index)

    def set_tensor(self, number: int, value: Any) -> None:
        self._wrapper.SetTensor(number, value, self._index)

    def invoke(self) -> None:
        self._wrapper.Invoke(self._index)

    def get_tensor(self, number: int) -> Any:
        return self._wrapper.GetTensor(number, self._index)
