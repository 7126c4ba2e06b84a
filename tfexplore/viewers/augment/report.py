"""A pipeline's part of a report, which shows its findings and the result of each of its likeliest paths."""

from tfexplore.augment.pipeline import Pipeline
from tfexplore.samples.sequence import Samples, load_partners
from tfexplore.viewers.augment.gallery import gallery
from tfexplore.viewers.augment.views import finding_views_of, path_frame
from tfexplore.viewers.previews import Section, render


def pipeline_section(pipeline: Pipeline, samples: Samples) -> Section:
    partners = load_partners(samples.partners_of(0)) if pipeline.plan.mixes_images else []
    sample = samples[0].loaded()
    cards = gallery(pipeline, sample, seed=0, partners=partners)
    frames = list(map(path_frame, cards))
    notes = [*pipeline.notes, *samples.remarks, *sample.notes]
    if len(frames) < pipeline.path_count:
        notes.insert(0, f"Only the {len(frames)} most likely of {pipeline.path_count:,} paths are shown.")
    findings = finding_views_of(pipeline)
    html = render("pictures", title=pipeline.description, frames=frames, notes=notes, findings=findings)
    return Section("Augmentation", html)
