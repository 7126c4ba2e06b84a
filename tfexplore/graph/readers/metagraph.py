"""MetaGraphs and SavedModels, binary or text."""

import re
from contextlib import suppress
from pathlib import Path

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import Packaging, StoredGraph
from tfexplore.graph.readers.binary import holds_graph
from tfexplore.protos.messages import MetaGraphDef, SavedModel, VariableDef
from tfexplore.protos.text import TextError, parse_text

_FIRST_FIELDS: dict[str, type[SavedModel | MetaGraphDef]] = {
    "saved_model_schema_version|meta_graphs": SavedModel,
    "meta_info_def|graph_def": MetaGraphDef,
}
# A version and then a MetaGraph; or a MetaGraph's list of ops.
_BINARY_START = re.compile(
    rb"(\x08\x01\x12[\x80-\xff]{1,4}.)?\n[\x80-\xff]{1,3}.(\n..{0,40}?)?\x12[\x80-\xff]{1,3}.\n", re.DOTALL
)


def read(source: Source) -> StoredGraph | None:
    for message_class in _FIRST_FIELDS.values():
        if (message := protos.parse(message_class, source.data)) is not None and (
            graph := _graph_in(message, source, [])
        ):
            return graph
    for fields, message_class in _FIRST_FIELDS.items():
        if re.match(rf"(\s|#.*)*+({fields})\s*[:{{]", source.head):
            try:
                message, notes = parse_text(message_class, source.text)
            except TextError as error:
                raise TfExploreError(
                    f"{source.name} is a text {message_class.__name__} with a fault at {error} Copy it again."
                ) from None
            return _graph_in(message, source, notes)
    return None


def diagnose(source: Source) -> None:
    if _BINARY_START.match(source.data):
        raise TfExploreError(
            f"{source.name} begins as a MetaGraph or SavedModel, but is truncated or corrupt. Copy it again."
        )


def _graph_in(message: SavedModel | MetaGraphDef, source: Source, notes: list[str]) -> StoredGraph | None:
    metas = list(message.meta_graphs) if isinstance(message, SavedModel) else [message]
    meta = next((meta for meta in metas if "serve" in meta.meta_info_def.tags), metas[0] if metas else None)
    if meta is None or not holds_graph(meta.graph_def):
        return None
    if metas[1:]:
        notes.append(f"Of {len(metas)} MetaGraphs, this is the one tagged {', '.join(meta.meta_info_def.tags)}.")
    name, path = source.name, source.path
    if path and isinstance(message, SavedModel):
        name, path = path.resolve().parent.name, path.parent / "variables" / "variables.pb"
    return graph_of(meta, name, notes, path and _checkpoint(path.with_suffix("")))


def _checkpoint(prefix: Path) -> Path | None:
    return prefix.resolve() if Path(f"{prefix}.index").is_file() else None


def graph_of(meta: MetaGraphDef, name: str, notes: list[str], checkpoint: Path | None = None) -> StoredGraph:
    signatures = {
        key: {side: {k: t.name for k, t in sorted(getattr(signature, side).items())} for side in ("inputs", "outputs")}
        for key, signature in sorted(meta.signature_def.items())
        if not key.startswith("__")
    }
    return StoredGraph(meta.graph_def, name, notes, Packaging(signatures, _trainable(meta), checkpoint))


def _trainable(meta: MetaGraphDef) -> frozenset[str]:
    objects = meta.object_graph_def.nodes
    listings = [child for root in objects[:1] for child in root.children if child.local_name == "trainable_variables"]
    names = {node.variable.name for node in objects if node.variable.trainable}
    with suppress(IndexError):  # Keras 3 says only here that a layer is frozen
        names = {objects[each.node_id].variable.name for each in objects[listings[0].node_id].children}
    if "trainable_variables" in meta.collection_def:
        stored = (
            protos.parse(VariableDef, data) for data in meta.collection_def["trainable_variables"].bytes_list.value
        )
        names |= {variable.variable_name.partition(":")[0] for variable in stored if variable is not None}
    return frozenset(names)
