"""A gallery of images with a model's predictions, beside the truth."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypedDict

from tfexplore.prediction.answer import UNKNOWN_CLASS, Answer
from tfexplore.prediction.predictions import Predictions
from tfexplore.prediction.tasks.detection import CONFIDENT_SCORE
from tfexplore.timing.saving import as_csv
from tfexplore.utils.formatting import format_count, percent
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import Card, ChartViewer, Headline
from tfexplore.viewers.graph.viewer import GraphViewer
from tfexplore.viewers.prediction.confusion import confusion_chart
from tfexplore.viewers.prediction_cards import PredictionCard, class_name, prediction_card
from tfexplore.viewers.previews import render

_METRICS = {
    "top1": ("Top-1 accuracy", "The share of the images whose top class is right."),
    "top5": ("Top-5 accuracy", "The share of the images whose true class is among the five with the highest scores."),
    "map50": (
        "mAP at IoU 0.5",
        "Mean average precision, where a box is right if its IoU is at least 0.5. 100% is perfect.",
    ),
    "map": (
        "COCO mAP",
        "Mean average precision over IoU thresholds from 0.5 to 0.95. Good detectors reach 30% to 60%.",
    ),
    "miou": ("Mean IoU", "The overlap of the predicted and true pixels, averaged over the classes. 100% is perfect."),
}
_ORDERS = {"worst": "Worst mistakes first", "unsure": "Lowest score first", "given": "In the order given"}
_TABS = {"gallery": "Gallery", "confusion": "Confusion matrix"}
_TOP_K = 5


class GalleryControls(TypedDict):
    tabs: list[tuple[str, str]]
    tab: str
    orders: list[tuple[str, str]]
    order: str
    classes: list[tuple[int, str]]
    chosenClass: int | None
    threshold: float | None  # None if the task has no scores to filter by.
    code: str | None


class GalleryPage(TypedDict):
    cards: list[PredictionCard]
    page: int
    size: int
    count: int


class PredictionViewer(ChartViewer):
    """`probe` returns the graph viewer that opens a clicked image. By default one is added below the gallery."""

    script = "predictions"
    pieces = (*ChartViewer.pieces, "controls", "gallery")
    heading = "Predictions"

    def __init__(self, result: Predictions, probe: Callable[[], GraphViewer] | None = None) -> None:
        super().__init__()
        self.result, self._probe = result, probe or self._own_graph_viewer
        self.graph_viewer: GraphViewer | None = None
        self._tab, self._order = "gallery", "worst" if result.pairs else "given"
        self._class: int | None = None
        self._threshold = CONFIDENT_SCORE if result.task == "detection" else 0.0
        self._page, self._page_size = 0, 18 if result.task == "classification" else 12
        self.publish(headline=_headline(result))
        self._refresh()

    def description(self) -> str:
        return f"Prediction viewer: {self.result!r}"

    def caption(self) -> str:
        chosen_class = self._class is not None and class_name(self.result.class_names, self._class)
        filters = [_ORDERS[self._order], chosen_class] if self._tab == "gallery" else []
        threshold = self._threshold and f"minimum score {percent(self._threshold)}"
        return " · ".join(text for text in (_TABS[self._tab], *filters, threshold) if text)

    def preview(self) -> str:
        return super().preview() + (self.graph_viewer.preview() if self.graph_viewer else "")

    def static_details(self, is_for_report: bool) -> str:
        if self._tab != "gallery" and not is_for_report:
            return ""
        indices = self.shown
        cards = self._cards(indices, is_static=True)
        return render(
            "predictions", title=_ORDERS[self._order] if is_for_report else "", cards=cards, count=len(indices)
        )

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {_TABS["confusion"]: partial(confusion_chart, self.result, self._threshold)}

    @property
    def shown(self) -> list[int]:
        """The indices of the samples that pass the filters, in the chosen order."""
        indices = [index for index in self.result.readable_indices if self._passes_filters(index)]
        if self._order == "given":
            return indices
        return sorted(indices, key=self._badness if self._order == "worst" else self._top_score)

    @action
    def show_tab(self, tab: str) -> None:
        self._tab = tab
        self._refresh(self._page)

    @action
    def sort_by(self, order: str) -> None:
        self._order = order
        self._refresh()

    @action
    def filter_by_class(self, label: int | None) -> None:
        """Show only the images in which this class is predicted or true."""
        self._class = label
        self._refresh()

    @action
    def set_threshold(self, threshold: float) -> None:
        """Hide the boxes that score less or, for a classifier, the images whose top class does."""
        self._threshold = threshold
        self._refresh()

    @action
    def show_page(self, page: int) -> None:
        self._refresh(page)

    @action
    def open_sample(self, index: int) -> None:
        """Open an image in the probe, with the preprocessing that was used for the predictions."""
        self._probe().probe_sample(index, self.result.chosen_preprocessing)

    @action
    def download(self) -> None:
        self.offer_download("predictions.csv", as_csv(self.result.table), "text/csv")

    def _own_graph_viewer(self) -> GraphViewer:
        self.graph_viewer = self.graph_viewer or GraphViewer(self.result.graph, samples=self.result.samples)
        self.children = (self.panel, self.graph_viewer)
        return self.graph_viewer

    def _answer(self, index: int) -> Answer | None:
        answer = self.result.answers[index]
        return answer and answer.above(self._threshold)

    def _labels(self, index: int) -> set[int]:
        decoder, answer = self.result.decoder, self._answer(index)
        both = (decoder.task.reported(answer) if decoder and answer else None, self.result.truths[index])
        return {label for each in both if each for label in each.labels.tolist()} - {UNKNOWN_CLASS}

    def _passes_filters(self, index: int) -> bool:
        is_too_low = self.result.task == "classification" and self._top_score(index) < self._threshold
        return not is_too_low and (self._class is None or self._class in self._labels(index))

    def _top_score(self, index: int) -> float:
        answer = self.result.answers[index]
        return float(answer.scores.max(initial=0)) if answer else 0.0

    def _badness(self, index: int) -> tuple[float, float]:
        """Return a sort key. Among a classifier's mistakes, the most confident ones come first."""
        decoder, answer, truth = self.result.decoder, self.result.answers[index], self.result.truths[index]
        if not (decoder and answer and truth):
            return 2, 0
        score = decoder.task.score(answer, truth)
        if self.result.task != "classification":
            return score, 0
        return (1, self._top_score(index)) if score == 1 else (0, -self._top_score(index))

    def _cards(self, indices: list[int], is_static: bool = False) -> list[PredictionCard]:
        result, start = self.result, self._page * self._page_size
        return [
            prediction_card(i, result.samples[i], self._answer(i), result.truths[i], result.class_names, is_static)
            for i in indices[start : start + self._page_size]
        ]

    def _refresh(self, page: int = 0) -> None:
        result, indices, self._page = self.result, self.shown, page
        labels = {label for index in result.readable_indices for label in self._labels(index)} | {self._class}
        classes = [(label, class_name(result.class_names, label)) for label in labels if label is not None]
        controls = GalleryControls(
            tabs=list(_TABS.items())[: 2 if result.pairs else 1],
            tab=self._tab,
            orders=[(key, text) for key, text in _ORDERS.items() if result.task and (result.pairs or key != "worst")],
            order=self._order,
            classes=sorted(classes, key=lambda each: each[1].casefold() if result.class_names else each[0]),
            chosenClass=self._class,
            threshold=self._threshold if result.task in ("classification", "detection") else None,
            code=result.preprocessing_code,
        )
        gallery = GalleryPage(cards=self._cards(indices), page=page, size=self._page_size, count=len(indices))
        self.publish(controls=controls, gallery=gallery)
        self.show_chart(self.figures().get(_TABS[self._tab]))


def _headline(result: Predictions) -> Headline:
    cards = []
    class_count = result.decoder.class_count if result.decoder else None
    for metric, value, low, high in result.metrics.to_numpy():
        if metric != "top5" or (class_count or _TOP_K + 1) > _TOP_K:  # With five classes or fewer it is always 100%.
            title, tooltip = _METRICS[metric]
            cards.append(Card(title, percent(value), f"95% interval: {percent(low)} to {percent(high)}", tooltip))
    cards.append(Card("Images", f"{len(result):,}", f"{len(result.pairs):,} with labels"))
    cards.append(
        Card(
            "Preprocessing",
            result.preprocessing,
            "scaling of the pixels",
            "How the pixels were scaled before the model ran.",
        )
    )
    about = f"{result.graph.name} · {result.task or 'raw outputs'}"
    about += f", {format_count(class_count, 'class', 'classes')}" if class_count else ""
    notes = [note for note in result.notes if note not in result.warnings]
    return Headline(about=about, cards=cards, explanation="", notes=notes, warnings=result.warnings)
