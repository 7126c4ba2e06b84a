"""A Runner for each model format."""

from tfexplore.graph.packaging import TENSORFLOW, TFLITE, ModelFormat
from tfexplore.runtime.formats.runner import Runner
from tfexplore.runtime.formats.tensorflow import TensorFlowRunner
from tfexplore.runtime.formats.tflite import TfLiteRunner

RUNNERS: dict[ModelFormat, type[Runner]] = {TENSORFLOW: TensorFlowRunner, TFLITE: TfLiteRunner}
