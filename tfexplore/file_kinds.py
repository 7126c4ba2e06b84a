"""Files that people mistake for a graph or a log, each named for what it is."""

import re

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.protos import records

# A node's record: its tag and length, then its name, then the tag and length of its op.
FIRST_NODE = rb"\n[\x80-\xff]{0,4}[\x00-\x7f]\n[\x80-\xff]?.[ -~]+\x12[\x01-\x40][A-Z_]"
_IMAGE = rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*"
_GRAPH = "a graph. Open it with tx.load_graph() or %tfexplore graph; %tfexplore diff compares two."
_LOG = r"stat_summarizer|benchmark_model|\[node type\]|(?i:inference timings)|STARTING!"
_BY_BYTES = {
    _IMAGE: ("an image. Give the graph first, then the image to try on it."),
    FIRST_NODE: _GRAPH,
    rb"\x08[\x01-\x0f](\x12.[\w.-]|:)": (
        "an ONNX model. Open it in Netron, or give the TensorFlow model that it came from. Its ONNX Runtime "
        "profile does open here."
    ),
    rb"%PDF-": "a PDF document. Copy the graph or the log out of it as text.",
}
_BY_TEXT = {
    r"\Aversion https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch the file.",
    r"(?i)\A\s*<(!doctype html|html)": "an HTML page. Download the file itself, with the page's Raw or Download link.",
    r"\A\s*\{\s*\"cells\"": "a Jupyter notebook. Open it in JupyterLab instead.",
    r"(?m)^\s*(model|train_config|train_input_reader)\s*:?\s*\{": (
        "an Object Detection pipeline config. Give the graph.pbtxt or .meta file that training with it wrote."
    ),
    r"\Amodel_checkpoint_path:": "a list of checkpoints. Give the .meta file beside it.",
    _LOG: ("a benchmark log. Open it with tx.load_profile() or %tfexplore timings."),
    r"(?m)^\s*(node|library)\s*\{": _GRAPH,
}


_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
_CHECKPOINT = (
    "part of a checkpoint, which holds only variables' values. Give the .meta file or the SavedModel's folder; "
    "tx.Session takes this as checkpoint=."
)


class UnknownKindError(TfExploreError):
    """A file that is of no kind that we can name."""


def is_image(source: Source) -> bool:
    return bool(re.match(_IMAGE, source.data, re.DOTALL))


def is_log(source: Source) -> bool:
    """Told from its start alone, so not always."""
    return bool(re.search(_LOG, source.head))


def wrong_kind(source: Source, wanted: str, advice: str) -> TfExploreError:
    """The error for a file that no reader of `wanted` recognises."""
    found = [what for pattern, what in _BY_BYTES.items() if re.match(pattern, source.data, re.DOTALL)]
    found += [what for pattern, what in _BY_TEXT.items() if re.search(pattern, source.head)]
    # A checkpoint's data is bare numbers, so only its name can tell.
    if re.search(r"\.data-\d+-of-\d+$", source.name) or source.data.endswith(_TABLE_MAGIC):
        found.insert(0, _CHECKPOINT)
    if records.begins_with_record(source.data):
        found.insert(0, "a TFRecord data set. Read it with tx.load_samples().")
    if found and not found[0].startswith(wanted):
        return TfExploreError(f"{source.name} is not {wanted}. It is {found[0]}")
    return UnknownKindError(f"{source.name} is not {wanted} in any format that tfexplore reads. {advice}")
