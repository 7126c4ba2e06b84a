"""The kinds of step and their properties. A kind that corresponds to one op type needs only a line here."""

from enum import Enum, auto
from typing import NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.tensors import Array


class Change(Enum):
    """The category of change that a step makes to the image."""

    FLIP = auto()
    TURN = auto()
    WARP = auto()
    CROP = auto()
    RESIZE = auto()
    PAD = auto()
    FILTER = auto()
    COLOUR = auto()
    INTENSITY = auto()
    CHANNEL_MIX = auto()
    CHANNEL_COUNT = auto()
    MIX = auto()  # The image is mixed with other images.
    ENCODING = auto()  # The image looks the same, but is stored as different numbers.
    OTHER = auto()


class Quantity(Enum):
    """What a random value sets. Each member has its key in `Step.params`, and its noun in the names of settings."""

    FACTOR = "factor", "factor"
    ANGLE = "angle", "angle"
    DEGREES = "angle (°)", "angle"  # an angle that the graph holds in radians
    PIXELS = "pixels", "shift"
    OFFSET = "offset", "offset"
    DELTA = "delta", "delta"
    QUALITY = "quality", "quality"
    WEIGHT = "weight", "weight"
    AMOUNT = "amount", "amount"
    CHOICE = "coin", "coin"  # a value that is only compared with a threshold

    def __init__(self, key: str, noun: str) -> None:
        self.key, self.noun = key, noun


class StepKind(Enum):
    """Each member has a default title, a Change, a pattern of the op types that always mean it, and a Quantity.

    Kinds without a pattern are recognised from an op's operands (steps/op_effects.py), or from several
    ops (steps/idioms.py).
    """

    INPUT = "Input", Change.OTHER

    FLIP_LEFT_RIGHT = "Flip left-right", Change.FLIP
    FLIP_UP_DOWN = "Flip up-down", Change.FLIP
    FLIP_ANY_AXIS = "Flip", Change.TURN
    TRANSPOSE = "Swap rows and columns", Change.TURN
    TURN_ANTICLOCKWISE = "Rotate 90° anticlockwise", Change.TURN
    TURN_CLOCKWISE = "Rotate 90° clockwise", Change.TURN
    TURN_HALF = "Rotate 180°", Change.TURN
    ROTATE = "Rotate", Change.WARP, "", Quantity.ANGLE
    SHEAR = "Shear", Change.WARP
    ZOOM = "Zoom", Change.WARP
    SHIFT = "Shift", Change.WARP, "", Quantity.PIXELS
    WARP = "Warp", Change.WARP
    ROLL = "Shift, wrapping round", Change.WARP, "Roll"
    CROP = "Crop", Change.CROP, r"ExtractGlimpse(V2)?", Quantity.OFFSET
    CROP_AND_RESIZE = "Crop and resize", Change.CROP, "CropAndResize", Quantity.OFFSET
    RESIZE = "Resize", Change.RESIZE
    PAD = "Pad", Change.PAD, r"Pad(V2)?"
    MIRROR_PAD = "Pad by mirroring", Change.PAD, "MirrorPad"

    FILTER = "Blur or sharpen", Change.FILTER, r"Conv2D.*|Depthwise.*"
    CONTRAST = "Contrast", Change.COLOUR, r"AdjustContrast(v2)?"
    HUE = "Hue", Change.COLOUR, "AdjustHue", Quantity.DELTA
    SATURATION = "Saturation", Change.COLOUR, "AdjustSaturation"
    HUE_AND_SATURATION = "Hue and saturation", Change.COLOUR
    ADJUST_HSV = "Adjust in HSV", Change.COLOUR
    AUTO_CONTRAST = "Auto-contrast", Change.COLOUR
    EQUALISE = "Equalise", Change.COLOUR
    RECOLOUR = "Recolour", Change.COLOUR
    GAMMA = "Gamma", Change.COLOUR, "Pow"
    INVERT = "Invert", Change.COLOUR
    SOLARISE = "Solarise", Change.COLOUR
    POSTERISE = "Posterise", Change.COLOUR
    SHARPNESS = "Sharpness", Change.COLOUR
    JPEG_QUALITY = "JPEG quality", Change.COLOUR, "", Quantity.QUALITY
    ERASE = "Erase a patch", Change.COLOUR
    REPLACE_PIXELS = "Replace some pixels", Change.COLOUR
    SHUFFLE_CHANNELS = "Shuffle the colour channels", Change.COLOUR
    BLEND_WITH_COPY = "Blend with a changed copy", Change.COLOUR
    BRIGHTNESS = "Brightness", Change.INTENSITY, "", Quantity.DELTA
    GAIN = "Brightness, by a factor", Change.INTENSITY
    NOISE = "Add noise", Change.INTENSITY
    CLIP = "Clip", Change.INTENSITY, "ClipByValue"

    GREY = "Convert to grey", Change.CHANNEL_MIX, "Mean"
    MIX_CHANNELS = "Mix the colour channels", Change.CHANNEL_MIX, "MatMul"
    JOIN_CHANNELS = "Join channels", Change.CHANNEL_COUNT, r"Concat(V2)?"
    REPEAT_CHANNELS = "Repeat channels", Change.CHANNEL_COUNT, "Tile"
    SELECT_CHANNELS = "Select channels", Change.CHANNEL_COUNT

    MIXUP = "Mixup", Change.MIX, "", Quantity.WEIGHT
    CUTMIX = "CutMix", Change.MIX, "", Quantity.AMOUNT
    MOSAIC = "Mosaic", Change.MIX, "", Quantity.AMOUNT

    RESCALE = "Scale values", Change.ENCODING
    TO_INTEGERS = "Convert to integers", Change.ENCODING
    STANDARDISE = "Standardise to mean 0, deviation 1", Change.ENCODING
    SUBTRACT_MEAN = "Subtract the image's own mean", Change.ENCODING
    DIVIDE_BY_SPREAD = "Divide by the image's own spread", Change.ENCODING
    REORDER_CHANNELS = "Reorder the channels", Change.ENCODING

    ADD_MEAN = "Add the mean", Change.OTHER
    BLEND = "Blend", Change.OTHER
    TO_HSV = "Convert to HSV", Change.OTHER, "RGBToHSV"
    FROM_HSV = "Convert to RGB", Change.OTHER, "HSVToRGB"
    ENCODE = "Encode", Change.OTHER, r"Encode.*"
    DECODE = "Decode", Change.OTHER, r"Decode.*"
    SHIFT_BITS_RIGHT = "Shift bits right", Change.OTHER, "RightShift"
    SHIFT_BITS_LEFT = "Shift bits left", Change.OTHER, "LeftShift"
    PYTHON = "Python callback", Change.OTHER, op_types.CALLBACK_RESULT
    BRANCHES_MEET = "Branches meet", Change.OTHER  # This is never a step. It separates steps.
    TAKE_PARTNER = "Take another image of the batch", Change.OTHER  # This occurs only inside a mixing step.
    UNKNOWN = "Unknown", Change.OTHER

    def __init__(self, title: str, change: Change, ops: str = "", quantity: Quantity = Quantity.FACTOR) -> None:
        self.title, self.change, self.ops, self.quantity = title, change, OpSet(ops), quantity

    @property
    def may_move_pixels(self) -> bool:
        moving = (Change.FLIP, Change.TURN, Change.WARP, Change.CROP, Change.RESIZE, Change.PAD)
        return self.change in moving or self in (StepKind.MOSAIC, StepKind.PYTHON, StepKind.UNKNOWN)

    @property
    def may_lose_boxes(self) -> bool:
        return self.change in (Change.CROP, Change.WARP) or self is StepKind.PYTHON

    @property
    def may_hide_pixels(self) -> bool:
        return self.change is Change.MIX or self in (StepKind.ERASE, StepKind.REPLACE_PIXELS, StepKind.PYTHON)

    @property
    def changes_values(self) -> bool:
        return self.change in (Change.COLOUR, Change.INTENSITY)

    @property
    def only_recodes(self) -> bool:
        """Whether the step changes only how the colours are stored, and not how the image looks."""
        return self.change is Change.ENCODING


FLIP_OF_AXIS = {"W": StepKind.FLIP_LEFT_RIGHT, "H": StepKind.FLIP_UP_DOWN}


class Effect(NamedTuple):
    """What some ops do to an image."""

    kind: StepKind
    title: str
    details: object = None  # the facts, such as a size, that distinguish this title from others of its kind
    is_guess: bool = False  # If so, the effect is confirmed by running the ops.
    plain_titles: tuple[str, ...] = ()  # the titles according to the ops alone, if they differ; force= accepts them
    line: tuple[Array, Array] | None = (
        None  # for a known change of encoding, its scale and shift, by channel or overall
    )

    @classmethod
    def of(cls, kind: StepKind, is_guess: bool = False) -> "Effect":
        return cls(kind, kind.title, is_guess=is_guess)

    @property
    def plainly(self) -> tuple[str, ...]:
        return self.plain_titles or (self.title,)

    def retitled(self, kind: StepKind, title: str | None = None, is_guess: bool = False) -> "Effect":
        return Effect(kind, title or kind.title, self.details if title else None, is_guess, self.plainly)
