import pytest

from tests.augment.checks.random_pipelines import Recipe, outcome


@pytest.mark.parametrize("seed", range(24))
def test_a_random_pipeline_is_accused_only_if_its_boxes_are_misaligned(seed):
    verdict, findings = outcome(seed)
    assert verdict == ("found" if Recipe.random(seed).mistake else "passed"), findings["message"].tolist()
