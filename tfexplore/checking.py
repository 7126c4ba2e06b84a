"""Checks a pipeline for common mistakes, by running it on test images."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tfexplore.augment.batches import Batches, is_python_data
from tfexplore.augment.checks import findings_from, for_validation, not_checked
from tfexplore.augment.checks.batch_values import value_findings
from tfexplore.augment.checks.coverage import checked_parts
from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.loading import NoPipelineError, pipelines_or_preprocessing
from tfexplore.augment.pipeline import Pipeline
from tfexplore.errors import TfExploreError
from tfexplore.findings import Finding, findings_table
from tfexplore.graph.graph import load_graph
from tfexplore.prediction.input_range import first_images, input_range
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample
from tfexplore.utils.text_columns import TEXT

_RUNS_PER_SAMPLE = 20
_MAX_SAMPLES = 100


def check(source: object, samples: object = None, *, training: bool = True) -> pd.DataFrame:
    """Return a row per finding: rule, node, message, remedy. The table is empty only if every check ran and passed.

    The table's `attrs["checked"]` lists what was checked.

    Args:
        source: A Pipeline, anything that `load_pipeline` takes, a PyDataset or a generator. For a pair of a live data
            set and its model, the data set's values are also compared with the range that the model expects.
        samples: A data set on which to also measure lost and tiny boxes. Up to 100 evenly spaced samples are used.
        training: False for validation or test data, in which no step should be random.
    """
    data, model = source if isinstance(source, tuple | list) and len(source) == 2 else (source, None)
    model, checks = None if model is None else load_graph(model), _Checks(samples, training)
    if is_python_data(data):
        checks.add_batches(Batches(data))
        checks.findings.append(not_checked.python_source())
    elif model is None:
        checks.add_pipelines(data)
    else:
        data = load_graph(data)
        checks.add_pipelines((data, model) if model.packaging.format.uses_tensorflow_ops else data)
        checks.inputs = checks.inputs or first_images(data)
    # A finding about the scaling already gives the cause of a wrong range.
    if model is not None and all(finding.rule not in ("scaled-twice", "never-scaled") for finding in checks.findings):
        checks.findings += input_range(checks.inputs, model)
    return checks.table()


@dataclass
class _Checks:
    samples: Any
    training: bool
    findings: list[Finding[RunEvidence]] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    inputs: list[Sample] = field(default_factory=list)  # real images, as the model receives them

    def add_pipelines(self, source: object) -> None:
        try:
            pipelines = pipelines_or_preprocessing(source, self.training)
        except NoPipelineError as error:
            self.findings.append(
                not_checked.finding("Nothing was checked, because no image pipeline was found.", str(error))
            )
            return
        given = None if self.samples is None else load_samples(self.samples)
        for pipeline in pipelines:
            if given is None:
                found = findings_from(pipeline.evidence)
            else:
                found = pipeline.audit(given[:: math.ceil(len(given) / _MAX_SAMPLES)], _RUNS_PER_SAMPLE).found
            self.findings += found if self.training else for_validation(found, pipeline.evidence)
            self.checked += checked_parts(pipeline.evidence)
        self._add_generator(pipelines[0])

    def _add_generator(self, pipeline: Pipeline) -> None:
        """Read real batches of a live Dataset whose only augmentation, if it has any, is in Python."""
        dataset = pipeline.graph.packaging.live_source
        if dataset is not None and pipeline.evidence.source.is_python and not pipeline.is_random:
            with suppress(TfExploreError):  # The not-checked row already says that the images were not examined.
                self.add_batches(Batches(dataset))

    def add_batches(self, batches: Batches) -> None:
        known = {finding.rule for finding in self.findings}
        self.findings += [
            each for each in value_findings(batches.examples, *batches.value_range) if each.rule not in known
        ]
        self.checked.append(f"the values of {len(batches.examples)} real images")
        self.inputs = [Sample(each.image).altered(is_model_input=True) for each in batches.examples]

    def table(self) -> pd.DataFrame:
        table = findings_table(self.findings, dict.fromkeys(["rule", "node", "message", "remedy"], TEXT))
        table = table.drop_duplicates(["rule", "message"], ignore_index=True)
        table.attrs["checked"] = list(dict.fromkeys(self.checked))
        return table
