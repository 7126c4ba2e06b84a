"""Generates a real per-op benchmark log, with tables from TensorFlow's stat summarizer.

The TensorFlow wheel does not include benchmark_model, so this module runs the same three passes and prints their wall
times in the same format.
"""

import time

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.util import _pywrap_stat_summarizer

RUNS = 200


def benchmark_log(graph_def: tf.GraphDef, name: str, outputs: list[str]) -> str:
    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # Grappler would fold the batch norm.
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    summarizer = _pywrap_stat_summarizer.StatSummarizer()
    feeds = {"image_tensor:0": np.random.default_rng(0).integers(0, 256, (1, 480, 640, 3), np.uint8)}
    lines, means = [f"Graph: [{name}]", f"Output layers: [{','.join(outputs)}]", "Num threads: [1]"], []
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")

        def timed(traced: bool) -> float:
            metadata = tf.RunMetadata()
            options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE if traced else 0)
            start = time.perf_counter()
            session.run([f"{output}:0" for output in outputs], feeds, options, metadata)
            microseconds = 1e6 * (time.perf_counter() - start)
            if traced:
                summarizer.ProcessStepStatsStr(metadata.step_stats.SerializeToString())
            return microseconds

        for runs, traced in ((1, False), (RUNS, False), (RUNS, True)):
            times = np.array([timed(traced) for _ in range(runs)])
            means.append(times.mean())
            lines += [
                f"Running benchmark for max {runs} iterations {'with' if traced else 'without'} detailed stat logging",
                f"count={runs} first={times[0]:.0f} curr={times[-1]:.0f} min={times.min():.0f} "
                f"max={times.max():.0f} avg={times.mean():.0f} std={times.std():.0f}",
            ]
    lines.append("Average inference timings in us: Warmup: {:.0f}, no stats: {:.0f}, with stats: {:.0f}".format(*means))
    return "\n".join([*lines, summarizer.GetOutputString()])
