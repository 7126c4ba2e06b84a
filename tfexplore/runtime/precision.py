"""The forms in which TFLite's converter stores and computes a model."""

from enum import StrEnum


class Precision(StrEnum):
    FLOAT32 = "float32"
    FLOAT16 = "float16"  # of the weights only
    DYNAMIC_RANGE = "dynamic range"  # int8 weights, with activations quantised as they come
    INT8 = "int8"
