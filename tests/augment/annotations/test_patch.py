"""Tests of locating the test patch, and of the behaviour that all annotation types must have."""

import numpy as np
import pytest
from PIL import Image

import tfexplore as tx
from tfexplore.augment.annotations import FIELD_TYPES
from tfexplore.augment.annotations.patch import PLACES, Patch, find_patch, match, patch_image

SIZE = (100, 200)


@pytest.mark.parametrize("has_blank", [True, False])
@pytest.mark.parametrize("place", range(len(PLACES)))
def test_the_patch_is_found_where_it_was_put(place, has_blank):
    blank = patch_image(Patch(SIZE, place, is_blank=True)) if has_blank else None
    regions = find_patch(patch_image(Patch(SIZE, place)), blank)
    np.testing.assert_allclose(regions.boxes, [PLACES[place]], atol=0.03)
    assert match(np.array([PLACES[place]]), regions, may_be_hidden=False).is_aligned
    assert not match(np.array([PLACES[place - 1]]), regions, may_be_hidden=False).is_aligned


def test_a_reflection_is_a_separate_region():
    image, blank = (patch_image(Patch(SIZE, 0, is_blank)) for is_blank in (False, True))
    regions = find_patch(np.hstack([image, image[:, ::-1]]), np.hstack([blank, blank[:, ::-1]]))
    np.testing.assert_allclose(regions.boxes[:, [1, 3]], [[0.1, 0.215], [0.785, 0.9]], atol=0.01)


def test_scattered_bright_pixels_are_not_the_patch():
    noise = 255 * (np.random.default_rng(0).random((*SIZE, 1)) > 0.7)
    assert not len(find_patch(noise, None).boxes)


@pytest.mark.parametrize("annotation", FIELD_TYPES[:2])
def test_a_rotated_annotation_is_drawn_on_the_rotated_patch(annotation):
    patch = Patch(SIZE, 0)
    rotated, blank = (np.rot90(patch_image(each)) for each in (patch, patch._replace(is_blank=True)))
    step = tx.Step("", "", rotated, **{annotation.name: annotation.rotated(annotation.for_patch(patch))})
    drawn = np.asarray(annotation.draw(Image.fromarray(blank), step))
    expected, actual = (np.argwhere((image != blank).any(axis=2)) for image in (rotated, drawn))
    np.testing.assert_allclose([actual.min(axis=0), actual.max(axis=0)], [expected.min(0), expected.max(0)], atol=2)
