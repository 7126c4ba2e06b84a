"""Recognises the common kinds of model output, and converts them to predictions."""

from tfexplore.prediction.decoders.class_scores import ClassScores
from tfexplore.prediction.decoders.decoder import Decoder, ModelOutputs
from tfexplore.prediction.decoders.detection_lists import DetectionLists
from tfexplore.prediction.decoders.pixel_scores import PixelScores
from tfexplore.prediction.decoders.yolo import Yolo

DECODERS: tuple[type[Decoder], ...] = (DetectionLists, Yolo, PixelScores, ClassScores)


def find_decoder(outputs: ModelOutputs) -> Decoder | None:
    return next(filter(None, (each.recognise(outputs) for each in DECODERS)), None)
