"""Reads per-op times from LiteRT's profiler, which is available only through its C API."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import ai_edge_litert
from ai_edge_litert import schema_py_generated as schema

from tfexplore.graph.tensors import Array
from tfexplore.runtime.backend import NoProfilerError, OpEvent, ProfiledRun, kernel_row

_CPU, _LOCK_FOR_WRITING = 1, 1
_MARK, _OPERATOR, _DELEGATE_KERNEL, _REPORT = 1, 2, 8, 32  # These are the types of event.
_TENSOR_TYPE_BYTES = 512  # This is more than enough for the struct, which we only pass on.
_NO_DESTRUCTOR = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: None)  # This is for memory that Python owns.

_IS_VARIABLE_SLOT = 14  # The position of that field in the vtable of a tensor.
# XNNPACK gives this name to a kernel that replaces one or more elementwise int8 ops with a table of their results.
_CLEARER_NAMES = {"Invalid Unary Op": "Lookup Table"}


class _Event(ctypes.Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("type", c_int),
        ("start_us", c_uint64),
        ("elapsed_us", c_uint64),
        ("memory", c_size_t * 6),
        ("number", c_uint64),  # The operator's number in its subgraph, or the kernel's in its partition.
        ("subgraph", c_uint64),
        ("source", c_int),
    )


@cache
def _library() -> ctypes.CDLL:
    for file in Path(ai_edge_litert.__file__).parent.glob("libLiteRt.*"):
        return ctypes.CDLL(str(file))
    raise NoProfilerError("the library libLiteRt is missing")


def _call(name: str, *arguments: object) -> None:
    if (function := getattr(_library(), f"LiteRt{name}", None)) is None:
        raise NoProfilerError(f"the library has no function LiteRt{name}")
    if status := function(*arguments):
        raise NoProfilerError(f"LiteRt{name} returned status {status}")


def _get(name: str, *arguments: object) -> c_void_p:
    """Call a function that writes its result, a handle or a count, to its last argument."""
    result = c_void_p()
    _call(name, *arguments, byref(result))
    return result


@contextmanager
def _states_hidden(data: Any) -> Iterator[None]:
    """Mark the stateful tensors of a model, such as those of an LSTM, as ordinary ones for a while.

    The C API's loader rejects stateful tensors. Its runtime supports them, and reads the same memory later.
    """
    model = schema.Model.GetRootAs(memoryview(data).cast("B"))
    subgraphs = map(model.Subgraphs, range(model.SubgraphsLength()))
    tensors = (subgraph.Tensors(index) for subgraph in subgraphs for index in range(subgraph.TensorsLength()))
    flags = [tensor._tab.Pos + tensor._tab.Offset(_IS_VARIABLE_SLOT) for tensor in tensors if tensor.IsVariable()]
    for position in flags:
        data[position] = 0
    yield
    for position in flags:
        data[position] = 1


class Profiler:
    """Profiles a model's first signature, which must have fixed shapes. `names` lists each subgraph's operators."""

    def __init__(self, data: bytes, names: list[list[str]], delegate: bool, threads: int) -> None:
        self._data, self._names, self._owned = ctypes.create_string_buffer(data), names, ExitStack()
        self._options = {
            b"runtime_options_string": b"enable_profiling = true",
            b"cpu_options": b"num_threads = %d\n%s" % (threads, b"" if delegate else b'kernel_mode = "builtin"'),
        }
        self._environment = self._create("Environment", "", 0, None)
        with _states_hidden(self._data):
            model = self._create("Model", "FromBuffer", self._environment, self._data, c_size_t(len(data)))
        options = self._create("Options", "")
        _call("SetOptionsHardwareAccelerators", options, _CPU)
        for name, text in self._options.items():
            _call("AddOpaqueOptions", options, _get("CreateOpaqueOptions", name, text, _NO_DESTRUCTOR))
        self._compiled = self._create("CompiledModel", "", self._environment, model, options)
        self._profiler = _get("CompiledModelGetProfiler", self._compiled)
        signature = _get("GetModelSignature", model, c_size_t(0))
        self._inputs, self._outputs = (self._buffers(signature, side) for side in ("Input", "Output"))

    def run(self, inputs: list[Array]) -> ProfiledRun:
        for buffer, value in zip(self._inputs, inputs, strict=True):
            _write(c_void_p(buffer), value)
        buffers = (c_size_t(len(self._inputs)), self._inputs, c_size_t(len(self._outputs)), self._outputs)
        _call("StartProfiler", self._profiler)  # This discards earlier events.
        _call("RunCompiledModel", self._compiled, c_size_t(0), *buffers)
        count = _get("GetNumProfilerEvents", self._profiler).value or 0
        events = (_Event * (2 * count))()  # Leave room in case the struct has grown.
        _call("GetProfilerEvents", self._profiler, count, events)
        if any(event.type.bit_count() != 1 for event in events[:count]):
            raise NoProfilerError("the profiler's events have an unknown layout")
        # We do not time the call itself, because it also registers the buffers, which the Interpreter does not do.
        wall_us = next((e.elapsed_us for e in events[:count] if (e.tag, e.type) == (b"Invoke", _MARK)), None)
        if wall_us is None:
            raise NoProfilerError("the profiler recorded no run")
        return ProfiledRun(wall_us / 1000, list(self._op_events(events[:count])))

    def close(self) -> None:
        self._owned.close()

    def _create(self, kind: str, how: str, *arguments: object) -> c_void_p:
        handle = _get(f"Create{kind}{how}", *arguments)
        self._owned.callback(getattr(_library(), f"LiteRtDestroy{kind.removeprefix('Managed')}"), handle)
        return handle

    def _buffers(self, signature: c_void_p, side: str) -> Any:
        buffers = []
        for index in map(c_size_t, range(_get(f"GetNumSignature{side}s", signature).value or 0)):
            tensor_type = ctypes.create_string_buffer(_TENSOR_TYPE_BYTES)
            _call("GetRankedTensorType", _get(f"GetSignature{side}TensorByIndex", signature, index), tensor_type)
            needs = _get(f"GetCompiledModel{side}BufferRequirements", self._compiled, c_size_t(0), index)
            buffers.append(
                self._create("ManagedTensorBuffer", "FromRequirements", self._environment, tensor_type, needs)
            )
        return (c_void_p * len(buffers))(*buffers)

    def _op_events(self, events: list[_Event]) -> Iterator[OpEvent]:
        """Convert the events. A mark and a report enclose each subgraph. A kernel starts when the last event ended."""
        depth, now = 0, 0
        for event in events:
            tag = (event.tag or b"").decode(errors="replace")
            tag = next((tag.replace(old, new) for old, new in _CLEARER_NAMES.items() if old in tag), tag)
            if tag == "Invoke" and event.type in (_MARK, _REPORT):
                depth += 1 if event.type == _MARK else -1
                now = event.start_us or now
            elif event.type in (_OPERATOR, _DELEGATE_KERNEL):
                is_operator = event.type == _OPERATOR
                names = self._names[event.subgraph] if is_operator else []
                name = names[event.number] if event.number < len(names) else kernel_row(tag, event.number)
                start = event.start_us or now
                now = start + event.elapsed_us
                yield OpEvent(name, tag, start, event.elapsed_us, is_nested=depth > 1)


def _write(buffer: c_void_p, value: Array) -> None:
    if value.dtype.kind in "OSU" or value.nbytes > (_get("GetTensorBufferSize", buffer).value or 0):
        raise NoProfilerError("the profiler does not accept string inputs, or inputs whose size changes")
    memory = c_void_p()
    _call("LockTensorBuffer", buffer, byref(memory), _LOCK_FOR_WRITING)
    ctypes.memmove(memory, value.tobytes(), value.nbytes)
    _call("UnlockTensorBuffer", buffer)
