"""Identifies files that are often mistaken for a graph or a log, so that errors can say what they are."""

import re

from tfexplore.errors import Argument, TfExploreError
from tfexplore.files import Source
from tfexplore.protos import records

# A binary graph starts with a node: its tag and length, then its name, then the tag and length of its op.
FIRST_NODE = rb"\n[\x80-\xff]{0,4}[\x00-\x7f]\n[\x80-\xff]?.[ -~]+\x12[\x01-\x40][A-Z_]"
_IMAGE = rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*"
_LOG = r"stat_summarizer|benchmark_model|\[node type\]|(?i:inference timings)|STARTING!"
_CHECKPOINT_INDEX_END = bytes.fromhex("57fb808b247547db")

_Kind = tuple[str | Argument, ...]  # the name of a kind of file, followed by the parts of the advice

_GRAPH = ("a graph", "Open it with tx.load_graph() or %tfexplore graph. To compare two graphs, use %tfexplore diff.")
_CHECKPOINT = (
    "part of a checkpoint",
    "Open the .meta file or the SavedModel folder instead. To run the model with the checkpoint's variables, use ",
    Argument("checkpoint"),
    " when you create a Session or measure the model.",
)
_BY_BYTES = {
    _IMAGE: ("an image", "Pass the graph first, and then the image."),
    FIRST_NODE: _GRAPH,
    rb"\x08[\x01-\x0f](\x12.[\w.-]|:)": (
        "an ONNX model",
        "Open it in Netron, or pass the original TensorFlow model. tfexplore can read ONNX Runtime profiles.",
    ),
    rb"%PDF-": ("a PDF document", "Copy the graph or the log from the document into a text file."),
}
_BY_TEXT = {
    r"\Aversion https://git-lfs": ("a Git LFS pointer", "Run `git lfs pull` to download the real file."),
    r"(?i)\A\s*<(!doctype html|html)": ("an HTML page", "Use the page's Raw or Download link to get the real file."),
    r"\A\s*\{\s*\"cells\"": ("a Jupyter notebook", "Open it in JupyterLab instead."),
    r"(?m)^\s*(model|train_config|train_input_reader)\s*:?\s*\{": (
        "an Object Detection pipeline config",
        "Open the graph.pbtxt or .meta file that the training run wrote.",
    ),
    r"\Amodel_checkpoint_path:": ("a list of checkpoints", "Open the .meta file in the same folder."),
    _LOG: ("a benchmark log", "Open it with tx.load_profile() or %tfexplore timings."),
    r"(?m)^\s*(node|library)\s*\{": _GRAPH,
}


class UnknownKindError(TfExploreError):
    """Raised for a file whose kind cannot be identified."""


def is_image(start: bytes) -> bool:
    return bool(re.match(_IMAGE, start, re.DOTALL))


def is_log(head: str) -> bool:
    """Return whether the start of a file looks like a benchmark log. This misses logs that begin with other text."""
    return bool(re.search(_LOG, head))


def wrong_kind(source: Source, wanted: str, advice: str) -> TfExploreError:
    """Return the error for a file that no reader recognises. `wanted` is "a graph" or "a benchmark log"."""
    name, *specific_advice = _identify(source) or (wanted,)
    if name != wanted:
        return TfExploreError(f"{source.name} is not {wanted}. It is {name}. ", *specific_advice)
    return UnknownKindError(f"{source.name} is not {wanted} in any format that tfexplore reads. {advice}")


def _identify(source: Source) -> _Kind | None:
    if records.begins_with_record(source.data):
        return ("a TFRecord data set", "Read it with tx.load_samples().")
    # A checkpoint's data file holds only raw numbers, so only its name identifies it.
    if re.search(r"\.data-\d+-of-\d+$", source.name) or source.data.endswith(_CHECKPOINT_INDEX_END):
        return _CHECKPOINT
    by_bytes = [kind for pattern, kind in _BY_BYTES.items() if re.match(pattern, source.data, re.DOTALL)]
    by_text = [kind for pattern, kind in _BY_TEXT.items() if re.search(pattern, source.head)]
    return next(iter(by_bytes + by_text), None)
