"""The annotations that must stay aligned with an image, such as its boxes and masks.

To add a type, subclass `Annotation` in a new file and list the class in `ANNOTATION_TYPES`.
"""

from typing import cast

from tfexplore.augment.annotations.base import Annotation
from tfexplore.augment.annotations.boxes import Boxes
from tfexplore.augment.annotations.keypoints import Keypoints
from tfexplore.augment.annotations.masks import Masks
from tfexplore.augment.annotations.target import Target
from tfexplore.augment.model import Plan

# The types are fed and tested in this order, so a type can rely on earlier ones (a stack of masks has one per box).
# They look for their inputs in the reverse order, because the search for boxes accepts the widest range of tensors.
ANNOTATION_TYPES: tuple[type[Annotation], ...] = (Boxes, Masks, Target, Keypoints)
# The type that stores, draws and transforms each field of a Sample. A target shares its field with the masks.
FIELD_TYPES = tuple(each for each in ANNOTATION_TYPES if "name" in vars(each))


def annotations_of(plan: Plan) -> dict[str, Annotation]:
    """Return the annotations that the pipeline carries, by name."""
    return cast("dict[str, Annotation]", plan.annotations)
