"""The part of the format search that is particular to boxes."""

from dataclasses import replace

import numpy as np

from tfexplore.augment.annotations.feed import RESULT
from tfexplore.augment.annotations.format_search import Candidate, FormatSearch
from tfexplore.samples.box_formats import BoxFormat

_MIN_AREA_ADVANTAGE = 0.1  # Keeps rounding from deciding between xywh and center_xywh.


class BoxFormatSearch(FormatSearch):
    def refined(self, candidate: Candidate) -> Candidate:
        """Choose between xywh and center_xywh. A shift moves a corner and a centre alike, so only clipping differs."""
        in_pixels = candidate.format.in_pixels
        centred_format = BoxFormat("center_xywh", in_pixels)
        if candidate.format != BoxFormat("xywh", in_pixels) or centred_format not in self.form.formats:
            return candidate
        centred = self.attempt(centred_format)
        if not centred or not centred.result.is_aligned:
            return candidate
        return centred if self._area_kept(centred) > self._area_kept(candidate) + _MIN_AREA_ADVANTAGE else candidate

    def _area_kept(self, candidate: Candidate) -> float:
        """Return the area that remains of a box around the whole image."""
        location, result = candidate.observations[0].location, candidate.result
        whole = replace(self.experiment.sample(location.attempt.seed), boxes=[[0, 0, 1, 1]])
        self.feed_as(candidate.format)
        rows = self.annotation.raw_rows(self.experiment.run(location.attempt, whole), result.tensor)
        if rows is None or not len(rows) or RESULT not in location.regions:
            return 0.0
        box = result.format.read(rows, location.regions[RESULT].size)[0].clip(0, 1)
        return float(np.prod(box[2:] - box[:2]))
