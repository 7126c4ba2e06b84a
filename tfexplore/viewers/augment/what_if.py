"""The stepper's Settings tab, which compares a pipeline before and after the user's edits."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from tfexplore.augment.audit.audit import Audit
from tfexplore.augment.audit.changes import RATES
from tfexplore.augment.forcing import possible_picks
from tfexplore.augment.model import Decision, Picks
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.trace import Request
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.utils.formatting import format_count, percent
from tfexplore.viewers.augment import pictures
from tfexplore.viewers.augment.changes import in_words
from tfexplore.viewers.augment.gallery import attempt
from tfexplore.viewers.augment.state import SettingsView, SettingView

_AUDITED_RUNS, _AUDITED_SAMPLES = 300, 50


class WhatIf:
    def __init__(self, original: Pipeline, samples: Samples) -> None:
        self.original = self.edited = original
        self._samples = samples[:_AUDITED_SAMPLES]
        self._values: dict[str, float] = {}
        self._rates: list[tuple[str, str, str, str]] = []
        self._latest: str | None = None  # the id of the setting that was changed last

    def change(self, values: Mapping[str, float] | None) -> None:
        """Apply new values, or with None restore the original. If a value is rejected, nothing changes."""
        merged = {} if values is None else self._values | dict(values)
        edited = self.original.with_settings(merged) if merged else self.original
        rates = []
        if merged and edited.plan.boxes:
            rows = in_words(self._first_audit.compare(self._audit(edited))).to_dict("records")
            rates = [(r["title"], r["was"], r["now"], r["interval"]) for r in rows if r["measure"] in RATES[:2]]
        self.edited, self._values, self._rates = edited, merged, rates
        self._latest = next(iter(values or ()), None)

    def picks_showing_change(self, pipeline: Pipeline) -> Picks:
        """Return the options that lead to the step that was changed last, if a run can take it."""
        return possible_picks(pipeline.plan, pipeline.picks_through(self._latest)) if self._latest else {}

    def view(self, sample: Sample, request: Request, forced: Picks) -> SettingsView:
        first = self.original.settings.set_index("id")["value"]
        rows = [
            SettingView(id=id_, step=step, name=name, value=value, was=first[id_])
            for id_, step, name, value in self.edited.settings.to_numpy()
        ]
        sides = [self.original, self.edited] if self._values else [self.original]
        ends = []
        for side in sides:
            picks = possible_picks(side.plan, forced) or self.picks_showing_change(side)
            ends.append(attempt(side, sample, request._replace(force=picks))[0].steps[-1])
        changes = self.edited.changes[["step", "in_code"]].to_numpy()
        return SettingsView(
            rows=rows,
            pictures=[pictures.view_of(step, 360, sample.class_names) for step in ends],
            effects=[*self._changed_chances(), *self._rates],
            basis=self._basis() if self._rates else "",
            inCode=[f"{step}: {text}" for step, text in changes if "\n" not in text],
            configs=list(dict.fromkeys(text for _, text in changes if "\n" in text)),
        )

    def _basis(self) -> str:
        runs, images = len(self._first_audit.runs), format_count(len(self._samples), "image")
        return f"The rates of lost boxes come from {runs:,} runs on {images}, with the same seeds before and after."

    @cached_property
    def _first_audit(self) -> Audit:
        return self._audit(self.original)

    def _audit(self, pipeline: Pipeline) -> Audit:
        return pipeline.audit(self._samples, runs=max(1, _AUDITED_RUNS // len(self._samples)))

    def _changed_chances(self) -> Iterator[tuple[str, str, str, str]]:
        def written(decision: Decision) -> str:
            options = decision.options[:1] if decision.is_yes_or_no else decision.options
            return ", ".join("?" if each.probability is None else percent(each.probability) for each in options)

        before = {decision.id: written(decision) for decision in self.original.plan.decisions}
        for decision in self.edited.plan.decisions:
            if before.get(decision.id, "?") != written(decision):
                yield f"Probability of {decision.name!r}", before.get(decision.id, "?"), written(decision), ""
