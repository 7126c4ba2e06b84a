"""The viewer for a PyDataset or a generator, which shows real images because there are no steps to show."""

from dataclasses import replace

from tfexplore.augment.batches import Batches
from tfexplore.augment.checks import not_checked
from tfexplore.augment.checks.batch_values import value_findings
from tfexplore.augment.trace import ImageFacts
from tfexplore.utils.formatting import format_count
from tfexplore.viewers.augment import pictures
from tfexplore.viewers.base import Viewer
from tfexplore.viewers.findings import finding_views
from tfexplore.viewers.previews import render


class BatchesViewer(Viewer):
    script, heading = "batches", "Real batches"
    pieces = ("findings", "pictures", "notes")

    def __init__(self, batches: Batches) -> None:
        super().__init__()
        self.batches, examples = batches, batches.examples
        unchecked = replace(not_checked.python_source(), remedy="Compare each image below with its annotations.")
        self.publish(
            findings=finding_views([*value_findings(examples, *batches.value_range), unchecked]),
            pictures=[(each.title, pictures.view_of(each, 260, {})) for each in examples],
            notes=[f"The first image is {pictures.describe_image(ImageFacts.of(examples[0].image))}.", *batches.notes],
        )

    def description(self) -> str:
        return f"Batch viewer: {format_count(len(self.batches.examples), 'image')} from {self.batches.name}"

    def preview(self) -> str:
        frames = [(pictures.static_image(each, 180), each.title, "") for each in self.batches.examples]
        findings, notes = self.panel.findings, self.panel.notes
        return render("pictures", title=self.description(), frames=frames, notes=notes, findings=findings)
