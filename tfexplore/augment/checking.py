"""Checks a pipeline for the mistakes that people make, by running it on test pictures."""

import math
from collections.abc import Iterable

import pandas as pd

from tfexplore.augment.checks import findings_from, not_checked
from tfexplore.augment.checks.evidence import PipelineFinding
from tfexplore.augment.examination import Gap
from tfexplore.augment.loading import NoPipelineError, pipelines_or_preprocessing
from tfexplore.samples.readers import load_samples
from tfexplore.utils.text_columns import TEXT

_RUNS_A_SAMPLE = 20
_MOST_SAMPLES = 100


def check(source: object, samples: object = None) -> pd.DataFrame:
    """A row per finding: rule, node, message, remedy. It is empty only if every check ran and passed.

    Args:
        source: A Pipeline, or anything that `load_pipeline` takes.
        samples: The user's own, to measure lost and tiny boxes on too. Up to 100 are taken, evenly spaced.
    """
    try:
        pipelines = pipelines_or_preprocessing(source)
    except NoPipelineError as error:
        gap = Gap(None, "no image was found to follow", str(error))
        return _table([not_checked.from_gap(gap)])
    if samples is None:
        return _table(finding for pipeline in pipelines for finding in findings_from(pipeline.evidence))
    given = load_samples(samples)
    some = given[:: math.ceil(len(given) / _MOST_SAMPLES)]
    return _table(finding for pipeline in pipelines for finding in pipeline.audit(some, _RUNS_A_SAMPLE).found)


def _table(findings: Iterable[PipelineFinding]) -> pd.DataFrame:
    rows = [(finding.rule, finding.node, finding.message, finding.remedy) for finding in findings]
    table = pd.DataFrame(rows, columns=["rule", "node", "message", "remedy"]).astype(TEXT)
    return table.drop_duplicates(["rule", "message"], ignore_index=True)
