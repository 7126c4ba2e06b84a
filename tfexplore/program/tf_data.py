"""tf.data graphs: which nodes are stages, and in what order."""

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
BATCHING = ("Batch", "PaddedBatch", "MapAndBatch")


def stage_name(node: Node) -> str | None:
    """Such as "Map" for ParallelMapDatasetV2; None if the node is no data set."""
    match = _DATASET.fullmatch(node.op)
    return match[1] if match else None


def stage_label(node: Node) -> str | None:
    """What the profiler calls the stage: its name=, or one such as MapDataset:3."""
    if "metadata" not in node.proto.attr:
        return None
    metadata = node.proto.attr["metadata"].s  # a message whose only field is that name
    return metadata[protos.varint(metadata, 1)[1] :].decode(errors="replace") if metadata else None


def chains(graph: Structure) -> Iterator[list[Node]]:
    """Each data set that no other reads, as its stages from first to last."""
    datasets = {name: graph[name] for op, names in graph.by_op.items() if _DATASET.fullmatch(op) for name in names}
    read = {source.node for node in datasets.values() for source in node.sources}
    ends = [node for name, node in datasets.items() if name not in read]
    joins = [node for node in datasets.values() if stage_name(node) != "Zip"]  # a Zip's inputs run as one
    sides = [datasets[s.node] for node in joins for s in node.sources[1:] if s.node in datasets]
    zipped = [
        stage
        for node in datasets.values()
        if stage_name(node) == "Zip"
        for side in inputs_of(node)[1:]
        for stage in _beyond_stretch(side)
    ]
    for end in ends + sides + zipped:
        stages = {end.name: end}
        while end.sources and (name := end.sources[0].node) in datasets and name not in stages:
            end = stages[name] = datasets[name]
        yield list(reversed(stages.values()))


def inputs_of(stage: Node) -> list[Node]:
    """The data sets that a stage reads."""
    sources = (stage.graph.by_name.get(source.node) for source in stage.sources)
    return [source for source in sources if source and stage_name(source)]


def passes_elements(stage: Node) -> bool:
    """Whether the elements that leave a stage can be followed back to those that entered it."""
    return stage_name(stage) in (*MAPS, *BATCHING, *KEEPING_ELEMENTS, "Unbatch", "Zip") and bool(inputs_of(stage))


def _beyond_stretch(stage: Node) -> list[Node]:
    """The data set, if any, that lies before the stages whose elements can be followed up to this one."""
    for _ in stage.graph.by_name:  # bounded, since a damaged graph may have a cycle
        if not passes_elements(stage):
            break
        stage = inputs_of(stage)[0]
    return inputs_of(stage)[:1]


def is_input_pipeline(graph: Structure) -> bool:
    """Whether the graph only defines a data set, with no model to read it."""
    has_data = any(any(chains(part)) for part in graph.parts)
    return has_data and not graph.of_any(op_types.ITERATOR_READS) and not graph.packaging.signatures
