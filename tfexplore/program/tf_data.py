"""Identifies the stages of a tf.data graph and their order."""

import re
from collections.abc import Iterator

from tfexplore import protos
from tfexplore.graph import op_types
from tfexplore.graph.structure import Node, Structure

_DATASET = re.compile(r"(?:Experimental|Legacy)?(?:Parallel)?(\w+)Dataset(?:V\d)?")
MAPS = ("Map", "MapAndBatch")
KEEPING_ELEMENTS = (
    "Shuffle", "ShuffleAndRepeat", "Repeat", "Prefetch", "Cache", "Take", "TakeWhile", "Skip", "Shard", "AutoShard",
    "Filter", "Options", "Optimize", "Model", "IgnoreErrors", "AssertCardinality", "MaxIntraOpParallelism",
    "PrivateThreadPool", "Finalize", "Snapshot",
)  # fmt: skip
SHUFFLES = ("Shuffle", "ShuffleAndRepeat")
BATCHING = ("Batch", "PaddedBatch", "MapAndBatch")


def stage_name(node: Node) -> str | None:
    """Return the kind of stage, such as "Map" for ParallelMapDatasetV2, or None if the node is not a data set."""
    match = _DATASET.fullmatch(node.op)
    return match[1] if match else None


def stage_label(node: Node) -> str | None:
    """Return the profiler's name for a stage: the name= that the user passed, or a default such as MapDataset:3."""
    if "metadata" not in node.proto.attr:
        return None
    metadata = node.proto.attr["metadata"].s  # a serialised message whose only field is the name
    return metadata[protos.varint(metadata, 1)[1] :].decode(errors="replace") if metadata else None


def chains(graph: Structure) -> Iterator[list[Node]]:
    """Yield the stages, from first to last, of each final data set and of each side input."""
    datasets = {name: graph[name] for op, names in graph.by_op.items() if _DATASET.fullmatch(op) for name in names}
    read = {source.node for node in datasets.values() for source in node.sources}
    ends = [node for name, node in datasets.items() if name not in read]
    # The inputs of a Zip are combined into one chain.
    joins = [node for node in datasets.values() if stage_name(node) != "Zip"]
    sides = [datasets[s.node] for node in joins for s in node.sources[1:] if s.node in datasets]
    zips = [node for node in datasets.values() if stage_name(node) == "Zip"]
    zipped = [stage for node in zips for side in inputs_of(node)[1:] for stage in _untraceable_input(side)]
    for end in ends + sides + zipped:
        stages = {end.name: end}
        while end.sources and (name := end.sources[0].node) in datasets and name not in stages:
            end = stages[name] = datasets[name]
        yield list(reversed(stages.values()))


def inputs_of(stage: Node) -> list[Node]:
    """Return the data sets that a stage reads."""
    sources = (stage.graph.by_name.get(source.node) for source in stage.sources)
    return [source for source in sources if source and stage_name(source)]


def scalar_input(stage: Node, index: int) -> int | None:
    """Return the value of a stage's input, such as a batch size or a seed, if it is a constant integer."""
    source = stage.graph.by_name.get(stage.sources[index].node) if index < len(stage.sources) else None
    is_scalar = source and source.op == "Const" and source.shape == () and source.dtype == "int64"
    return int(source.value) if source and is_scalar and source.value is not None else None


def types_of(stage: Node) -> list[str]:
    """Return the type of each component of a stage's elements."""
    return list(stage.attr("output_types", stage.attr("Toutput_types", [])))


def passes_elements(stage: Node) -> bool:
    """Return whether the output elements of a stage can be traced back to its input elements."""
    return stage_name(stage) in (*MAPS, *BATCHING, *KEEPING_ELEMENTS, "Unbatch", "Zip") and bool(inputs_of(stage))


def _untraceable_input(stage: Node) -> list[Node]:
    """Go back to the first stage whose elements cannot be traced, and return its input data set if it has one."""
    for _ in stage.graph.by_name:  # The loop is bounded, because a damaged graph may have a cycle.
        if not passes_elements(stage):
            break
        stage = inputs_of(stage)[0]
    return inputs_of(stage)[:1]


def is_input_pipeline(graph: Structure) -> bool:
    """Return whether a graph only defines a data set, and has no model that reads it."""
    has_data = any(any(chains(part)) for part in graph.parts)
    return has_data and not graph.of_any(op_types.ITERATOR_READS) and not graph.packaging.signatures
