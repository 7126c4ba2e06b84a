"""The TensorFlow sessions behind tx.Session. Belongs in the worker."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.runtime.tensorflow.kernels import KERNEL_ERRORS, plain_message

_sessions: dict[str, "Host"] = {}
Feeds = dict[str, Array]


def start(key: str, graph_def: bytes, optimize: bool, threads: int | None) -> None:
    with _explaining("TensorFlow cannot import the graph", "Export it again, with only the part that you need."):
        _sessions[key] = Host(graph_def, optimize, threads)


def is_open(key: str) -> bool:
    return key in _sessions


def stop(key: str) -> None:
    if host := _sessions.pop(key, None):
        host.session.close()


def call(key: str, method: str, *arguments: object) -> Any:
    with _explaining("The graph failed", "Check the feeds' shapes and types against graph.summary()."):
        return getattr(_sessions[key], method)(*arguments)


@contextmanager
def _explaining(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (*KERNEL_ERRORS, RuntimeError, AssertionError) as error:
        node = getattr(error, "node_def", None)
        where = f" at node {node.name!r}" if node is not None and node.name else ""
        if isinstance(error, tf.errors.FailedPreconditionError):
            advice = "Its variables have no values: run their initializer, or give checkpoint=."
        raise TfExploreError(f"{what}{where}: {plain_message(error)}. {advice}") from None


class Host:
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

    def run(self, fetches: list[str], feeds: Feeds) -> list[Array | None]:
        values = self.session.run([self._fetch(name) for name in fetches], feeds)
        return [
            None if value is None else np.asarray(value, object if isinstance(value, bytes) else None)
            for value in values
        ]

    def restore(self, checkpoint: str, keys: dict[str, str]) -> list[str]:
        """Gives the variables that the checkpoint lacks. We read it, so the graph's own file ops never run."""
        with _explaining(f"Cannot restore {checkpoint}", "Give the prefix of its .index and .data files."):
            reader = tf.train.load_checkpoint(checkpoint)
            values = {name: reader.get_tensor(key) for name, key in keys.items() if reader.has_tensor(key)}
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

    def freeze(self, outputs: list[str]) -> bytes:
        from tensorflow.python.framework import convert_to_constants

        graph_def = tf.graph_util.extract_sub_graph(self.graph.as_graph_def(add_shapes=True), outputs)
        if any(node.op.endswith("PartitionedCall") for node in graph_def.node):
            graph_def = _inlined(graph_def, outputs)  # variables that a call takes cannot become constants
        frozen = convert_to_constants.convert_variables_to_constants_from_session_graph(
            self.session, graph_def, outputs
        )
        return bytes(frozen.SerializeToString())

    def with_nans(self, fetches: list[str], feeds: Feeds) -> list[str]:
        values = self.session.run(fetches, feeds)
        return [name for name, value in zip(fetches, values, strict=True) if np.isnan(value).any()]

    def time(self, fetches: list[str], feeds: Feeds, runs: int, traced: bool) -> list[tuple[float, bytes]]:
        """For each run, its wall time in milliseconds and its RunMetadata."""
        options, results = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE) if traced else None, []
        targets = [self._fetch(name) for name in fetches]
        for _ in range(runs):
            metadata = tf.RunMetadata() if traced else None
            start = time.perf_counter()
            self.session.run(targets, feeds, options, metadata)
            results.append((1000 * (time.perf_counter() - start), metadata.SerializeToString() if metadata else b""))
        return results

    def _fetch(self, name: str) -> Any:
        node, _, port = name.rpartition(":")
        operation = self.graph.get_operation_by_name(node)
        if operation.type == "VarHandleOp":
            if node not in self.reads:
                with self.graph.as_default():
                    self.reads[node] = tf.raw_ops.ReadVariableOp(
                        resource=operation.outputs[0], dtype=operation.get_attr("dtype")
                    )
            return self.reads[node]
        if int(port) >= max(1, len(operation.outputs)):
            raise TfExploreError(
                f"Node {node!r} has no output {port}. Its outputs end at {len(operation.outputs) - 1}."
            )
        return operation.outputs[int(port)] if operation.outputs else operation


def _inlined(graph_def: Any, outputs: list[str]) -> Any:
    from tensorflow.python.grappler import tf_optimizer

    meta, config = tf.MetaGraphDef(graph_def=graph_def), tf.ConfigProto()
    meta.collection_def["train_op"].node_list.value.extend(outputs)
    config.graph_options.rewrite_options.optimizers.append("function")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return tf_optimizer.OptimizeGraph(config, meta)
