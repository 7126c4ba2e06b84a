"""The Backend that runs a GraphDef in a TensorFlow session."""

import glob
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.runtime.backend import ProfiledRun, Request
from tfexplore.runtime.benchmark import Schedule, time_calls
from tfexplore.runtime.step_stats import events_by_device
from tfexplore.runtime.tensorflow import private
from tfexplore.runtime.tensorflow.kernels import KERNEL_ERRORS, plain_message


@contextmanager
def explain_errors(problem: str, advice: str) -> Iterator[None]:
    """Convert TensorFlow's errors to a TfExploreError that names the node."""
    try:
        yield
    except (*KERNEL_ERRORS, RuntimeError, AssertionError) as error:
        node = getattr(error, "node_def", None)
        where = f" at node {node.name!r}" if node is not None and node.name else ""
        if isinstance(error, tf.errors.FailedPreconditionError) and "uninitialized" in error.message:
            raise TfExploreError(
                f"{problem}{where}, because its variables have no values. If it is a SavedModel in an archive, extract "
                "the archive and open the folder. Otherwise, run the initializer, or load the values with ",
                Argument("checkpoint"),
                ".",
            ) from None
        raise TfExploreError(f"{problem}{where}: {plain_message(error)}. ", advice) from None


_explain_failed_run = explain_errors("The graph failed", "Compare the feeds' shapes and types with graph.summary().")


class TensorFlowBackend:
    @explain_errors("TensorFlow cannot import the graph", "Export it again, with only the part that you need.")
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
        self.settings: dict[str, object] = {"optimize": optimize}
        if private.is_onednn_enabled.exists:
            self.settings["onednn"] = private.is_onednn_enabled.value()

    @_explain_failed_run
    def run(self, request: Request) -> list[Array | None]:
        return list(map(_as_array, self.session.run(list(map(self._fetch, request.fetches)), request.feeds)))

    def prepare(self, request: Request) -> Callable[..., object]:
        return partial(_explain_failed_run(self.session.run), list(map(self._fetch, request.fetches)), request.feeds)

    @_explain_failed_run
    def profile(self, request: Request) -> ProfiledRun:
        options, trace = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE), tf.RunMetadata()
        wall_ms = time_calls([partial(self.prepare(request), options=options, run_metadata=trace)], Schedule(runs=1))
        events = [event for on_device in events_by_device(trace.step_stats).values() for event in on_device]
        return ProfiledRun(wall_ms.item(), events)

    def close(self) -> None:
        self.session.close()

    def restore(self, checkpoint: str, keys: dict[str, str]) -> list[str]:
        """Restore the variables without running the graph's own file ops. Return those that the checkpoint lacks."""
        values = read_checkpoint(checkpoint, keys)
        with explain_errors(f"Cannot restore {checkpoint}", "Use the graph's own checkpoint."):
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

    @explain_errors("Cannot freeze the graph", "Compare the outputs with graph.summary().")
    def freeze(self, outputs: list[str]) -> bytes:
        graph_def = tf.graph_util.extract_sub_graph(self.graph.as_graph_def(add_shapes=True), outputs)
        if any(node.op in op_types.CALLS for node in graph_def.node):
            graph_def = _inlined(graph_def, outputs)  # Variables that are passed to a call cannot become constants.
        for node in graph_def.node:
            if node.op == "VarHandleOp":
                self._read(node.name)
        frozen = private.convert_variables.value(self.session, graph_def, outputs)
        return bytes(frozen.SerializeToString())

    def _fetch(self, name: str) -> Any:
        node, _, port = name.rpartition(":")
        operation = self.graph.get_operation_by_name(node)
        if operation.type == "VarHandleOp":
            return self._read(node)
        if int(port) >= max(1, len(operation.outputs)):
            raise TfExploreError(
                f"Node {node!r} has no output {port}. Its last output is {len(operation.outputs) - 1}."
            )
        return operation.outputs[int(port)] if operation.outputs else operation

    def _read(self, variable: str) -> Any:
        """Return an op that reads the variable. Freezing finds the op only if it is named as tf.Variable names it."""
        if variable not in self.reads:
            handle = self.graph.get_operation_by_name(variable)
            with self.graph.as_default():
                self.reads[variable] = tf.raw_ops.ReadVariableOp(
                    resource=handle.outputs[0], dtype=handle.get_attr("dtype"), name=f"{variable}/Read/ReadVariableOp"
                )
        return self.reads[variable]


def read_checkpoint(checkpoint: str, keys: dict[str, str]) -> dict[str, Array]:
    with (
        explain_errors(f"Cannot restore {checkpoint}", "Use the prefix of its .index and .data files."),
        _without_glob_characters(checkpoint) as prefix,
    ):
        reader = tf.train.load_checkpoint(prefix)
        return {name: np.asarray(reader.get_tensor(key)) for name, key in keys.items() if reader.has_tensor(key)}


@contextmanager
def _without_glob_characters(checkpoint: str) -> Iterator[str]:
    """Yield a prefix without brackets. TensorFlow uses it as a pattern and then as a name, so escaping fails."""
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


def _inlined(graph_def: Any, outputs: list[str]) -> Any:
    meta, config = tf.MetaGraphDef(graph_def=graph_def), tf.ConfigProto()
    meta.collection_def["train_op"].node_list.value.extend(outputs)
    config.graph_options.rewrite_options.optimizers.append("function")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return private.optimize_graph.value(config, meta)
