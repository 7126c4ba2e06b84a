"""The numeric precisions that a model can be converted to."""

from enum import StrEnum


class Precision(StrEnum):
    FLOAT32 = "float32"
    FLOAT16 = "float16"  # Only the weights are float16.
    DYNAMIC_RANGE = "dynamic range"  # The weights are int8, and activations are quantised during each run.
    INT8 = "int8"
