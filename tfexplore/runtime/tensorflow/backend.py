"""The Backend that runs a GraphDef in a TensorFlow session."""

import glob
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import convert_to_constants
from tensorflow.python.grappler import tf_optimizer
from tensorflow.python.util import _pywrap_util_port

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.runtime.backend import Feeds, OpEvent, TimedRuns
from tfexplore.runtime.step_stats import events_by_device
from tfexplore.runtime.tensorflow.kernels import KERNEL_ERRORS, plain_message

_CHECK_FEEDS = "Check the feeds' shapes and types against graph.summary()."


@contextmanager
def explaining(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (*KERNEL_ERRORS, RuntimeError, AssertionError) as error:
        node = getattr(error, "node_def", None)
        where = f" at node {node.name!r}" if node is not None and node.name else ""
        if isinstance(error, tf.errors.FailedPreconditionError):
            advice = "Its variables have no values: run their initializer, or give checkpoint=."
        raise TfExploreError(f"{what}{where}: {plain_message(error)}. {advice}") from None


class TensorFlowBackend:
    @explaining("TensorFlow cannot import the graph", "Export it again, with only the part that you need.")
    def __init__(self, graph_def: bytes, optimize: bool, threads: int | None) -> None:
        config = tf.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads)
        config.use_per_session_threads = bool(threads)
        if not optimize:
            config.graph_options.rewrite_options.disable_meta_optimizer = True
            config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
        with tf.Graph().as_default() as self.graph:
            tf.import_graph_def(tf.GraphDef.FromString(graph_def), name="")
        self.session = tf.Session(graph=self.graph, config=config)
        self.reads: dict[str, Any] = {}

    @explaining("The graph failed", _CHECK_FEEDS)
    def run(self, fetches: list[str], feeds: Feeds) -> list[Array | None]:
        return list(map(_as_array, self.session.run([self._fetch(name) for name in fetches], feeds)))

    @explaining("The graph failed", _CHECK_FEEDS)
    def time(self, fetches: list[str], feeds: Feeds, runs: int, traced: bool) -> TimedRuns:
        options = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE) if traced else None
        targets, wall_ms = [self._fetch(name) for name in fetches], []
        traces = [tf.RunMetadata() if traced else None for _ in range(runs)]
        for trace in traces:
            start = time.perf_counter()
            self.session.run(targets, feeds, options, trace)
            wall_ms.append(1000 * (time.perf_counter() - start))
        events = [_events(trace) for trace in traces] if traced else []
        return TimedRuns(wall_ms, events, {"onednn": _pywrap_util_port.IsMklEnabled()})

    def close(self) -> None:
        self.session.close()

    def restore(self, checkpoint: str, keys: dict[str, str]) -> list[str]:
        """Gives the variables that the checkpoint lacks. We read it, so the graph's own file ops never run."""
        values = read_checkpoint(checkpoint, keys)
        with explaining(f"Cannot restore {checkpoint}", "Give the graph's own checkpoint."):
            assignments, feeds = [], {}
            with self.graph.as_default():
                for name, value in values.items():
                    variable = self.graph.get_operation_by_name(name)
                    feeds[given := tf.placeholder(variable.get_attr("dtype"))] = value
                    if variable.type == "VarHandleOp":
                        assignments.append(tf.raw_ops.AssignVariableOp(resource=variable.outputs[0], value=given))
                    else:
                        assignments.append(tf.assign(variable.outputs[0], given).op)
            self.session.run(assignments, feeds)
        return [name for name in keys if name not in values]

    @explaining("Cannot freeze the graph", "Check the outputs against graph.summary().")
    def freeze(self, outputs: list[str]) -> bytes:
        graph_def = tf.graph_util.extract_sub_graph(self.graph.as_graph_def(add_shapes=True), outputs)
        if any(node.op in op_types.CALLS for node in graph_def.node):
            graph_def = _inlined(graph_def, outputs)  # variables that a call takes cannot become constants
        for node in graph_def.node:
            if node.op == "VarHandleOp":
                self._read(node.name)
        frozen = convert_to_constants.convert_variables_to_constants_from_session_graph(
            self.session, graph_def, outputs
        )
        return bytes(frozen.SerializeToString())

    def _fetch(self, name: str) -> Any:
        node, _, port = name.rpartition(":")
        operation = self.graph.get_operation_by_name(node)
        if operation.type == "VarHandleOp":
            return self._read(node)
        if int(port) >= max(1, len(operation.outputs)):
            raise TfExploreError(
                f"Node {node!r} has no output {port}. Its outputs end at {len(operation.outputs) - 1}."
            )
        return operation.outputs[int(port)] if operation.outputs else operation

    def _read(self, variable: str) -> Any:
        """Named as tf.Variable names it, since that is where freezing looks for a value."""
        if variable not in self.reads:
            handle = self.graph.get_operation_by_name(variable)
            with self.graph.as_default():
                self.reads[variable] = tf.raw_ops.ReadVariableOp(
                    resource=handle.outputs[0], dtype=handle.get_attr("dtype"), name=f"{variable}/Read/ReadVariableOp"
                )
        return self.reads[variable]


def read_checkpoint(checkpoint: str, keys: dict[str, str]) -> dict[str, Array]:
    with (
        explaining(f"Cannot restore {checkpoint}", "Give the prefix of its .index and .data files."),
        _plainly_named(checkpoint) as prefix,
    ):
        reader = tf.train.load_checkpoint(prefix)
        return {name: np.asarray(reader.get_tensor(key)) for name, key in keys.items() if reader.has_tensor(key)}


@contextmanager
def _plainly_named(checkpoint: str) -> Iterator[str]:
    """TensorFlow takes the path for a pattern and then for a name, so no escaping gets it past brackets."""
    if glob.escape(checkpoint) == checkpoint:
        yield checkpoint
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in glob.glob(f"{glob.escape(checkpoint)}*"):  # noqa: PTH207
            Path(folder, f"linked{file.removeprefix(checkpoint)}").symlink_to(file)
        yield f"{folder}/linked"


def _as_array(value: Any) -> Array | None:
    if isinstance(value, bytes):
        return np.asarray(value, object)
    return None if value is None else np.asarray(value)


def _events(trace: Any) -> list[OpEvent]:
    return [event for events in events_by_device(trace.step_stats).values() for event in events]


def _inlined(graph_def: Any, outputs: list[str]) -> Any:
    meta, config = tf.MetaGraphDef(graph_def=graph_def), tf.ConfigProto()
    meta.collection_def["train_op"].node_list.value.extend(outputs)
    config.graph_options.rewrite_options.optimizers.append("function")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return tf_optimizer.OptimizeGraph(config, meta)
