"""The graph viewer's probe: which image is chosen, and what a node's tensor looks like on it."""

import math

import numpy as np
from PIL import Image

from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array
from tfexplore.runtime.image_feeds import image_input
from tfexplore.runtime.probe import Probe
from tfexplore.samples.axis_order import layout_of, size_of
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.viewers.graph import inspector
from tfexplore.viewers.graph.state import ProbeMenu, ValueView
from tfexplore.viewers.previews import encoded
from tfexplore.wording import shape_text

_MAPS, _MAP_PIXELS, _LISTED = 16, 72, 200


class Probing:
    def __init__(self, graph: Graph, samples: Samples) -> None:
        self.graph, self.samples = graph, samples
        self.probe: Probe | None = None
        self.chosen = ""

    def controls(self) -> ProbeMenu | None:
        names = [self.samples.name(index) for index in range(min(len(self.samples), _LISTED))]
        return {"names": names, "chosen": self.chosen} if image_input(self.graph) else None

    def choose(self, name: str, sample: Sample | None) -> None:
        replacement = Probe(self.graph, sample.image) if sample else None
        if self.probe:
            self.probe.close()
        self.probe, self.chosen = replacement, name

    def tensor_view(self, node: str) -> ValueView | None:
        try:
            values = self.probe.tensor(node) if self.probe else None
        except TfExploreError as error:
            return ValueView(about=str(error))
        if values is None:
            return None
        about = f"{shape_text(values.shape)} {values.dtype}"
        if self.graph[node].quantization:
            about += f", the real values of {self.graph[node].dtype}"
        return inspector.about_values(values) | ValueView(about=about, maps=channel_maps(self._channels_last(values)))

    def _channels_last(self, values: Array) -> Array:
        """A model may transpose on the way, so each tensor is judged by which two axes have the image's proportions."""
        entry = image_input(self.graph)
        image = self.probe.feeds.get(entry.name) if self.probe and entry else None
        if values.ndim not in (3, 4) or image is None or image.ndim < 3 or not values.size:
            return values
        height, width = size_of(image[0] if image.ndim == 4 else image, layout_of(image.shape))
        first, middle, last = values.shape[-3:]
        as_last, as_first = (abs(math.log(h * width / (w * height))) for h, w in ((first, middle), (middle, last)))
        is_first = layout_of(image.shape).endswith("CHW") if as_first == as_last else as_first < as_last
        return np.moveaxis(values, -3, -1) if is_first else values


def channel_maps(values: Array) -> str | None:
    """The first channels side by side, each scaled to its own range, with NaN in red."""
    values = values[0] if values.ndim == 4 and len(values) else values
    if values.ndim != 3 or values.dtype.kind not in "fiub" or min(values.shape[:2]) < 2 or not values.size:
        return None
    count = min(_MAPS, values.shape[2])
    columns, pitch = math.ceil(count**0.5), _MAP_PIXELS + 2
    sheet = Image.new("RGB", (columns * pitch, math.ceil(count / columns) * pitch), "grey")
    for index in range(count):
        plane = values[..., index].astype(float)
        finite = np.nan_to_num(plane, nan=0, posinf=0, neginf=0)
        grey = 255 * (finite - finite.min()) / (np.ptp(finite) or 1)
        pixels = np.where(np.isfinite(plane)[..., None], grey[..., None], [220, 40, 40]).astype(np.uint8)
        tile = Image.fromarray(pixels).resize((_MAP_PIXELS, _MAP_PIXELS), Image.Resampling.BOX)
        sheet.paste(tile, (1 + index % columns * pitch, 1 + index // columns * pitch))
    return encoded(sheet)
