"""The reader of MetaGraphs and SavedModels, in binary or text format."""

import re
from contextlib import suppress
from pathlib import Path

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import Packaging, StoredGraph, checkpoint_digest
from tfexplore.graph.readers.binary import holds_graph
from tfexplore.protos.messages import MetaGraphDef, SavedModel, VariableDef
from tfexplore.protos.text import TextError, parse_text

_FIRST_FIELDS: dict[str, type[SavedModel | MetaGraphDef]] = {
    "saved_model_schema_version|meta_graphs": SavedModel,
    "meta_info_def|graph_def": MetaGraphDef,
}
# A binary SavedModel starts with a version and a MetaGraph. A binary MetaGraph starts with its list of ops.
_BINARY_START = re.compile(
    rb"(\x08\x01\x12[\x80-\xff]{1,4}.)?\n[\x80-\xff]{1,3}.(\n..{0,40}?)?\x12[\x80-\xff]{1,3}.\n", re.DOTALL
)


def read(source: Source) -> StoredGraph | None:
    for message_class in _FIRST_FIELDS.values():
        message = protos.parse(message_class, source.data)
        if message is not None and (graph := _graph_in(message, source, [])):
            return graph
    for fields, message_class in _FIRST_FIELDS.items():
        if re.match(rf"(\s|#.*)*+({fields})\s*[:{{]", source.head):
            try:
                message, notes = parse_text(message_class, source.text)
            except TextError as error:
                raise TfExploreError(
                    f"{source.name} is a text {message_class.__name__} with an error at {error} Export it again."
                ) from None
            return _graph_in(message, source, notes)
    return None


def diagnose(source: Source) -> None:
    """Raise an error if the file looks like a damaged binary MetaGraph or SavedModel."""
    if _BINARY_START.match(source.data):
        raise TfExploreError(
            f"{source.name} begins like a MetaGraph or SavedModel, but it is truncated or corrupt. Copy it again."
        )


def _graph_in(message: SavedModel | MetaGraphDef, source: Source, notes: list[str]) -> StoredGraph | None:
    metas = list(message.meta_graphs) if isinstance(message, SavedModel) else [message]
    meta = next((meta for meta in metas if "serve" in meta.meta_info_def.tags), metas[0] if metas else None)
    if meta is None or not holds_graph(meta.graph_def):
        return None
    if metas[1:]:
        notes.append(f"Read the MetaGraph tagged {', '.join(meta.meta_info_def.tags)}. The file has {len(metas)}.")
    name, path = source.name, source.path
    if path and isinstance(message, SavedModel):
        name, path = path.resolve().parent.name, path.parent / "variables" / "variables.pb"
    checkpoint = path.with_suffix("").resolve() if path and path.with_suffix(".index").is_file() else None
    return graph_of(meta, name, notes, checkpoint)


def graph_of(meta: MetaGraphDef, name: str, notes: list[str], checkpoint: Path | None = None) -> StoredGraph:
    signatures = {
        key: {side: {k: t.name for k, t in sorted(getattr(signature, side).items())} for side in ("inputs", "outputs")}
        for key, signature in sorted(meta.signature_def.items())
        if not key.startswith("__")
    }
    return StoredGraph(
        meta.graph_def, name, notes, Packaging(signatures, _trainable(meta), checkpoint, checkpoint_digest(checkpoint))
    )


def _trainable(meta: MetaGraphDef) -> frozenset[str]:
    objects = meta.object_graph_def.nodes
    listings = [child for root in objects[:1] for child in root.children if child.local_name == "trainable_variables"]
    names = {node.variable.name for node in objects if node.variable.trainable}
    with suppress(IndexError):  # Keras 3 records only in this list that a layer is frozen.
        names = {objects[each.node_id].variable.name for each in objects[listings[0].node_id].children}
    if "trainable_variables" in meta.collection_def:
        definitions = meta.collection_def["trainable_variables"].bytes_list.value
        stored = (protos.parse(VariableDef, data) for data in definitions)
        names |= {variable.variable_name.partition(":")[0] for variable in stored if variable is not None}
    return frozenset(names)
