"""Writes edited settings as the Object Detection API's `data_augmentation_options`.

Its users configure their crops and flips in pipeline.config, and never call the ops themselves.
"""

from collections.abc import Iterable, Sequence
from textwrap import indent

from tfexplore.augment.model import Decision, Plan, PlannedStep
from tfexplore.augment.paths import walk_items
from tfexplore.augment.settings.setting import Setting
from tfexplore.augment.step_kinds import StepKind

_CROP_FIELDS = {
    "min_object_covered": "min_object_covered",
    "aspect_ratio_range[0]": "min_aspect_ratio",
    "aspect_ratio_range[1]": "max_aspect_ratio",
    "area_range[0]": "min_area",
    "area_range[1]": "max_area",
    "threshold": "overlap_thresh",
}
_FLIP_SCOPE = "RandomHorizontalFlip"  # The API's flip has the same ops as any other, so only its scope identifies it.
# The API treats a probability of 0 as missing.
_NO_FLIP = "With the Object Detection API, remove the random_horizontal_flip option from pipeline.config."

_Operation = dict[str, Setting]  # the settings of one crop, by argument


def config_texts(plan: Plan, settings: Sequence[Setting]) -> dict[str, str]:
    """Return the text for pipeline.config that gives each setting its value, by id. Most pipelines have none."""
    decisions = [item for item in plan.outline if isinstance(item, Decision)] if plan.boxes else []
    texts: dict[str, str] = {}
    for operations in filter(None, (_ssd_operations(decision, settings) for decision in decisions)):
        text = _option("ssd_random_crop", (_block("operations", _fields(each)) for each in operations))
        texts |= {each[key].id: text for each in operations for key in (*_CROP_FIELDS, "probability") if key in each}
    flips = [each.id for each in decisions if _is_flip(each) and (texts or _FLIP_SCOPE in each.id)]
    for setting in (each for each in settings if each.owner in flips and each.argument == "probability"):
        remark = "# Keep any keypoint_flip_permutation. Old versions of the API have no probability."
        text = _option("random_horizontal_flip", [remark, f"probability: {setting.value:g}"])
        texts[setting.id] = text if setting.value else _NO_FLIP
    return texts


def _ssd_operations(decision: Decision, settings: Sequence[Setting]) -> list[_Operation]:
    """Recognise an even choice between crops that each drop boxes by their overlap, and may each be skipped."""
    if len({round(option.probability or 0, 4) for option in decision.options}) > 1 or not decision.is_chance:
        return []
    operations = []
    for option in decision.options:
        items = list(walk_items(option.contents))
        if [item.kind for item in items if isinstance(item, PlannedStep)] != [StepKind.CROP]:
            return []
        operations.append({each.argument: each for each in settings if each.owner in {item.id for item in items}})
    return operations if all(each.keys() >= _CROP_FIELDS.keys() for each in operations) else []


def _is_flip(decision: Decision) -> bool:
    steps = [item for item in walk_items([decision]) if isinstance(item, PlannedStep)]
    return [step.kind for step in steps] == [StepKind.FLIP_LEFT_RIGHT]


def _fields(operation: _Operation) -> list[str]:
    values = {field: operation[argument].value for argument, field in _CROP_FIELDS.items()}
    values["random_coef"] = round(1 - operation["probability"].value, 6) if "probability" in operation else 0
    return [f"{field}: {value:g}" for field, value in values.items()]


def _option(name: str, lines: Iterable[str]) -> str:
    heading = f"# With the Object Detection API, replace the {name} option in pipeline.config with this."
    return f"{heading}\n{_block('data_augmentation_options', [_block(name, lines)])}"


def _block(name: str, lines: Iterable[str]) -> str:
    return "\n".join([f"{name} {{", *(indent(line, "  ") for line in lines), "}"])
