import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from google.protobuf import text_format

import tfexplore as tx
from benchmarks.harness import Result, corpus, times_ms
from tfexplore.protos.messages import GraphDef


def results() -> Iterator[Result]:
    path = corpus("core/ssd_train.pbtxt")
    text = path.read_text()
    ours, parse = times_ms(lambda: tx.load_graph(path).nodes, lambda: text_format.Parse(text, GraphDef()), repeats=3)
    yield Result("SSD text graph to `nodes`, against `text_format.Parse` alone", ours, parse, "ms", at_most=0.25)

    ssd, large = (_scaled(tx.load_graph(path).proto, nodes) for nodes in (24_346, 250_000))
    with tempfile.TemporaryDirectory() as folder:
        for form, suffix in (("text", "pbtxt"), ("binary", "pb")):
            files = [tx.Graph(proto).save(f"{folder}/{len(proto.node)}.{suffix}") for proto in (ssd, large)]
            rounds = [[_cost(_VIEW, file) for file in files] for _ in range(5)]
            (small_ms, small_mb), (large_ms, large_mb) = np.moveaxis(rounds, 0, -1)
            yield Result(f"Viewing 250,000 nodes, against the SSD graph, as {form}", large_ms, small_ms, "ms", 12)
            yield Result(
                f"Memory to view 250,000 nodes, against the SSD graph, as {form}", large_mb, small_mb, "MB", at_most=12
            )
        for nodes in (24_346, 1_000_000):
            file = tx.Graph(_scaled(ssd, nodes)).save(f"{folder}/towers.pb")
            ours, baseline = np.transpose([[_cost(script, file)[0] for script in (_VIEW, _PASS)] for _ in range(3)])
            yield Result(
                f"Viewing {nodes:,} binary nodes, against a parse and one pass", ours, baseline, "ms", at_most=4
            )
        file = tx.Graph(_heavy()).save(f"{folder}/heavy.pb")
        heavy_mb = _cost(_VIEW, file)[1]
        yield Result(
            "Memory to view a graph of weights, against its size",
            heavy_mb,
            file.stat().st_size / 1e6,
            "MB",
            at_most=2.5,
        )
    for what, make in (
        ("One node with 20,000 inputs", _wide),
        ("Selecting among 20,000 densely connected nodes", _dense),
    ):
        large_ms, small_ms = times_ms(*(partial(_view_and_select, make(count)) for count in (20_000, 2_000)))
        yield Result(f"{what}, against 2,000", large_ms, small_ms, "ms", at_most=12)
    code = "import time; start = time.perf_counter(); import tfexplore; print(1000 * (time.perf_counter() - start))"
    yield Result(
        "`import tfexplore`", float(subprocess.check_output([sys.executable, "-c", code])), None, "ms", at_most=100
    )


_VIEW = "tx.view(sys.argv[1])"
_PASS = "[(n.name, n.op, list(n.input)) for n in GraphDef.FromString(open(sys.argv[1], 'rb').read()).node]"
_COST_SCRIPT = """
import sys, time, tfexplore as tx
from tfexplore.protos.messages import GraphDef
def megabytes(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field)) * 1.024e-3
tx.view(tx.examples.regression)
before, start = megabytes("VmRSS"), time.perf_counter()
{}
print(1000 * (time.perf_counter() - start), megabytes("VmHWM") - before)
"""


def _cost(statement: str, file: Path) -> list[float]:
    """Return the milliseconds and the added megabytes that a statement takes in a new process."""
    return list(
        map(float, subprocess.check_output([sys.executable, "-c", _COST_SCRIPT.format(statement), file]).split())
    )


def _scaled(proto: GraphDef, nodes: int) -> GraphDef:
    """Return a graph with this many nodes, made of copies of `proto`."""
    towers = GraphDef(library=proto.library)
    for index in range(nodes):
        tower, node = f"tower_{index // len(proto.node)}/", towers.node.add()
        node.CopyFrom(proto.node[index % len(proto.node)])
        node.name = tower + node.name
        node.input[:] = ["^" * name.startswith("^") + tower + name.lstrip("^") for name in node.input]
    return towers


def _wide(count: int) -> GraphDef:
    leaves = [{"name": f"n{index}x", "op": "Placeholder"} for index in range(count)]
    return GraphDef(node=[*leaves, {"name": "sum", "op": "AddN", "input": [leaf["name"] for leaf in leaves]}])


def _dense(count: int) -> GraphDef:
    """Return a graph in which each node has ten randomly chosen earlier nodes as inputs."""
    random = np.random.default_rng(0)
    reads = ([f"n{source}x" for source in random.integers(index or 1, size=min(index, 10))] for index in range(count))
    return GraphDef(node=[{"name": f"n{index}x", "op": "AddN", "input": names} for index, names in enumerate(reads)])


def _view_and_select(proto: GraphDef) -> None:
    tx.view(tx.Graph(proto)).selection = proto.node[-1].name


def _heavy() -> GraphDef:
    graph = GraphDef(node=[{"name": "layer_0", "op": "Placeholder"}])
    for index in range(50):
        weights = graph.node.add(name=f"weights_{index}", op="Const").attr["value"].tensor
        weights.dtype, weights.tensor_content = 1, bytes(10**7)
        weights.tensor_shape.dim.add(size=10**7 // 4)
        graph.node.add(name=f"layer_{index + 1}", op="Mul", input=[f"layer_{index}", f"weights_{index}"])
    return graph
