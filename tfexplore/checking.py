"""Checks a pipeline for common mistakes, by running it on test images."""

import math
from collections.abc import Iterable

import pandas as pd

from tfexplore.augment.checks import findings_from, not_checked
from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.loading import NoPipelineError, pipelines_or_preprocessing
from tfexplore.findings import Finding, findings_table
from tfexplore.graph.graph import load_graph
from tfexplore.prediction.input_range import input_range
from tfexplore.samples.readers import load_samples
from tfexplore.utils.text_columns import TEXT

_RUNS_PER_SAMPLE = 20
_MAX_SAMPLES = 100


def check(source: object, samples: object = None) -> pd.DataFrame:
    """Return a row per finding: rule, node, message, remedy. The table is empty only if every check ran and passed.

    Args:
        source: A Pipeline, or anything that `load_pipeline` takes. For a pair of a live data set and its model, the
            data set's values are also compared with the range that the model expects.
        samples: A data set on which to also measure lost and tiny boxes. Up to 100 evenly spaced samples are used.
    """
    if not isinstance(source, tuple | list) or len(source) != 2:
        return _table(_pipeline_findings(source, samples))
    data, model = map(load_graph, source)
    findings = _pipeline_findings((data, model) if model.packaging.format.uses_tensorflow_ops else data, samples)
    if all(finding.rule != "scaled-twice" for finding in findings):  # That rule already gives the cause.
        findings += input_range(data, model)
    return _table(findings)


def _pipeline_findings(source: object, samples: object) -> list[Finding[RunEvidence]]:
    try:
        pipelines = pipelines_or_preprocessing(source)
    except NoPipelineError as error:
        return [not_checked.finding("Nothing was checked, because no image pipeline was found.", str(error))]
    if samples is None:
        return [finding for pipeline in pipelines for finding in findings_from(pipeline.evidence)]
    given = load_samples(samples)
    subset = given[:: math.ceil(len(given) / _MAX_SAMPLES)]
    return [finding for pipeline in pipelines for finding in pipeline.audit(subset, _RUNS_PER_SAMPLE).found]


def _table(findings: Iterable[Finding[RunEvidence]]) -> pd.DataFrame:
    table = findings_table(findings, dict.fromkeys(["rule", "node", "message", "remedy"], TEXT))
    return table.drop_duplicates(["rule", "message"], ignore_index=True)
