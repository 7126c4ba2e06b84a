"""Detects edited settings that TensorFlow rejects only when the step runs."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from tfexplore.augment.settings.setting import Setting
from tfexplore.augment.trace import StoppedError, Trace
from tfexplore.errors import TfExploreError
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import format_list

_TEST_SAMPLE = Sample(np.full((320, 480, 3), 128, np.uint8), [[0.2, 0.2, 0.8, 0.8]])


def raise_if_rejected(
    changes: Mapping[Setting, float], run_before: Callable[..., Trace], run_after: Callable[..., Trace]
) -> None:
    """Raise an error if a changed step fails after the edit, although it ran before the edit.

    `run_before` and `run_after` take the id of a setting, and then the arguments of `Pipeline.run`. They run the path
    through that setting's step.
    """
    by_owner = defaultdict(list)
    for setting in changes:
        by_owner[setting.owner].append(setting)
    for settings in by_owner.values():
        if (error := _error_in_step(settings[-1], run_after)) and not _error_in_step(settings[-1], run_before):
            values = format_list([f"{each.name} = {changes[each]:g}" for each in settings])
            raise TfExploreError(
                f"TensorFlow rejects {values} for {settings[-1].title!r}: {error.reason}. Try another value."
            )


def _error_in_step(setting: Setting, run_through: Callable[..., Trace]) -> StoppedError | None:
    """Run the setting's step with random parameters, and then with each parameter at both ends of its range."""
    run = partial(run_through, setting.id, _TEST_SAMPLE, seed=0)
    try:
        steps = [step for step in run().steps if setting.step and step.id == setting.step.id]
        for parameter in (parameter for step in steps for parameter in step.dials):
            run(draws=parameter.pinned(parameter.low))
            run(draws=parameter.pinned(parameter.high))
    except StoppedError as error:
        return error
    return None
