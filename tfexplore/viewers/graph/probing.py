"""The graph viewer's probe, which shows a node's value for the chosen image."""

import math
from typing import Any

import numpy as np
from PIL import Image

from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.prediction.probe import Probe
from tfexplore.prediction.tasks.detection import CONFIDENT_SCORE
from tfexplore.runtime.inputs.images import image_input
from tfexplore.runtime.inputs.preprocessing import PRESETS, Preprocessing
from tfexplore.runtime.inputs.synthetic import UnknownShapeError
from tfexplore.samples.axis_order import layout_of, size_of
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.utils.formatting import format_list, shape_text
from tfexplore.viewers.graph import inspector
from tfexplore.viewers.graph.state import PreprocessingMenu, ProbePrediction, ValueView
from tfexplore.viewers.prediction_cards import PredictionCard, prediction_card
from tfexplore.viewers.previews import encoded
from tfexplore.viewers.sample_menu import SampleChoices, SampleMenu

_MAPS, _MAP_PIXELS = 16, 72


class Probing:
    def __init__(self, graph: Graph, samples: Samples, caveat: str = "") -> None:
        self.graph, self.choices, self.caveat = graph, SampleChoices(samples), caveat
        self.probe: Probe | None = None
        self.chosen: int | None = None
        self.feeds: dict[str, Any] = {}
        self.preprocessing: Preprocessing | None = None  # None means that it is inferred.
        self.prediction: ProbePrediction | None = None
        self._offered: dict[str, Preprocessing] = {preset.name: preset for preset in PRESETS}

    def menu(self) -> SampleMenu | None:
        return self.choices.menu(self.chosen) if image_input(self.graph) else None

    def preprocessing_menu(self) -> PreprocessingMenu | None:
        if self.probe is None:
            return None
        automatic = "automatic" if self.preprocessing else f"automatic ({self.probe.preprocessing})"
        choices = [("", automatic), *((name, name) for name in self._offered)]
        return PreprocessingMenu(choices=choices, chosen=self.preprocessing.name if self.preprocessing else "")

    def choose(self, index: int | None) -> None:
        """Probe another image. If it cannot be read, the current one is kept."""
        self.configure(index, self.feeds, self.preprocessing)

    def choose_preprocessing(self, name: str) -> None:
        self.configure(self.chosen, self.feeds, self._offered.get(name))

    def configure(self, index: int | None, feeds: dict[str, Any], preprocessing: Preprocessing | None) -> None:
        """Probe with these inputs. If that fails, the current probe is kept."""
        sample = None if index is None else self.choices[index]
        if self.probe and sample and feeds is self.feeds and preprocessing == self.preprocessing:
            self.probe.show(sample)
        else:
            replacement = Probe(self.graph, sample, feeds, preprocess=preprocessing) if sample else None
            if self.probe:
                self.probe.close()
            self.probe = replacement
        self.chosen, self.feeds, self.preprocessing = index, feeds, preprocessing
        self._offered |= {preprocessing.name: preprocessing} if preprocessing else {}
        self.prediction = self._describe_prediction(self.probe, sample) if self.probe and sample else None

    def static_card(self) -> PredictionCard | None:
        if self.probe is None or self.chosen is None:
            return None
        return self._describe_prediction(self.probe, self.choices[self.chosen], is_static=True)["card"]

    def _describe_prediction(self, probe: Probe, sample: Sample, is_static: bool = False) -> ProbePrediction:
        answer = probe.prediction and probe.prediction.above(CONFIDENT_SCORE)
        names = probe.predictor.match([answer], [probe.predictor.truth(sample)]).names
        card = prediction_card(0, sample, answer, None, names | probe.predictor.names, is_static)
        notes = [note for note in probe.notes if note not in probe.warnings]
        return ProbePrediction(card=card, warnings=probe.warnings, notes=notes)

    def tensor_view(self, node: Node, port: int = 0) -> ValueView | None:
        if self.probe is None:
            return None
        function = node.graph.function_name
        if not function and node.name not in self.graph:
            return {"about": f"{self.graph.name} has no such node."}
        try:
            values = self.probe.tensor(str(Tensor(node.name, port)) if port else node.name, function)
        except UnknownShapeError as error:
            return {"about": f"This node needs values for {format_list(error.names, 6)}. Enter them under Inputs."}
        except TfExploreError as error:
            return {"about": str(error)}
        if values is None:
            return None
        about = f"{shape_text(values.shape)} {values.dtype}"
        if node.quantization:
            about += f", dequantised from {node.dtype}"
        shown = [*self.prediction["notes"], *self.prediction["warnings"]] if self.prediction else []
        caveats = [note for note in (self.caveat, *self.probe.notes) if note and note not in shown]
        maps = channel_maps(self._channels_last(values))
        return inspector.value_details(values) | ValueView(about=about, caveats=caveats, maps=maps)

    def _channels_last(self, values: Array) -> Array:
        """Move the channel axis to the end. The spatial axes are the two whose ratio is closest to the image's."""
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
    """Return an image of the first channels side by side, each scaled to its own range, with NaN in red."""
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
