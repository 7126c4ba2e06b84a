"""Evidence from batch norm, which stores the mean and variance that its input had in training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.calls import producer
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.inputs.first_layer import ImagePath
from tfexplore.runtime.inputs.preprocessing import Scaling
from tfexplore.runtime.model import Example
from tfexplore.runtime.tensor_reader import TensorReader

_FUSED = op_types.OpSet(r"FusedBatchNorm(V\d)?")
_PASSING = op_types.IDENTITIES | op_types.RESHAPES | op_types.OpSet("Cast")
# On trained models, the right preset measured 0.1 to 0.4 on the bundled photographs, and the next one at least 3.6
# times as much. Training images of low contrast make a preset look like one with a narrower range. Such a wrong preset
# came down to 0.5, so a preset that has a wider neighbour must fit more closely.
_MAX_DIVERGENCE, _MAX_DIVERGENCE_IF_NARROW, _MIN_MARGIN = 0.9, 0.4, 3.5
_NEIGHBOUR_RATIOS = (1.5, 5)
_HOPELESS_MARGIN = 100  # Unusual images do not explain a divergence this many times that of another preset.
# Trained statistics follow the weights, so the stored and measured variances of the channels rise together.
_MIN_CORRELATION, _STRONG_CORRELATION = 0.6, 0.8
_MIN_CHANNELS_TO_CORRELATE = 4
_DEAD_VARIANCE = 1e-6  # A channel with less than this share of the largest variance has weights that decayed to zero.


class Fit(NamedTuple):
    """How well the statistics of some inputs match the stored ones."""

    divergence: float  # The mean over the channels of the symmetric Kullback-Leibler divergence.
    correlation: float

    @property
    def is_good(self) -> bool:
        return self.divergence <= _MAX_DIVERGENCE and self.correlation >= _MIN_CORRELATION

    def rules_out(self, other: "Fit") -> bool:
        is_trained = self.is_good or self.correlation >= _STRONG_CORRELATION
        return is_trained and other.divergence >= _HOPELESS_MARGIN * max(1, self.divergence)


class BatchNorm:
    """The first batch norm that the image reaches."""

    def __init__(self, reader: TensorReader, path: ImagePath, data: Tensor, mean: Array, variance: Array) -> None:
        self._reader, self._path, self._data = reader, path, data
        self._mean, self._variance = mean, variance

    @classmethod
    def find(cls, reader: TensorReader, path: ImagePath, example: Example) -> "BatchNorm | None":
        """Return None if the model has no batch norm, or its statistics still have their initial values."""
        varying = {node.name for node in path.nodes}
        tensors = next(filter(None, (_inputs_of_batch_norm(node, varying) for node in path.nodes)), None)
        if tensors is None or tensors[0].node in nodes_in_control_flow(path.nodes[0].graph):
            return None
        mean, variance = (np.asarray(each, float).ravel() for each in reader.read(example, tensors[1:], path.callers))
        is_trained = (
            mean.size == variance.size and mean.any() and np.isfinite([mean, variance]).all() and variance.any()
        )
        return cls(reader, path, tensors[0], mean, variance) if is_trained else None

    def fit(self, examples: Sequence[Example]) -> Fit:
        values = np.concatenate([self._rows(example) for example in examples])
        mean, variance = values.mean(axis=0, dtype=float), values.var(axis=0, dtype=float)
        live = (self._variance > _DEAD_VARIANCE * self._variance.max()) & (variance > 0)
        if not live.any():
            return Fit(np.inf, 0)
        stored, measured, offset = self._variance[live], variance[live], (self._mean - mean)[live] ** 2
        divergence = ((stored + offset) / measured + (measured + offset) / stored) / 2 - 1
        can_correlate = live.sum() >= _MIN_CHANNELS_TO_CORRELATE and np.ptp(stored) > 0 and np.ptp(measured) > 0
        fallback = _MIN_CORRELATION if len(live) < _MIN_CHANNELS_TO_CORRELATE else 0  # Such a layer normalises RGB.
        correlation = np.corrcoef(np.log(stored), np.log(measured))[0, 1] if can_correlate else fallback
        # The median would ignore the few channels that respond to brightness, which are the ones that show an offset.
        return Fit(float(divergence.mean()), float(correlation))

    def _rows(self, example: Example) -> Array:
        """Return the batch norm's input with a column for each channel."""
        values = np.asarray(self._reader.read(example, [self._data], self._path.callers)[0], np.float32)
        channels_last = values if values.shape[-1] == len(self._mean) else np.moveaxis(values, 1, -1)
        return channels_last.reshape(-1, len(self._mean))


def clear_winner(candidates: Sequence[Scaling], fits: Sequence[Fit]) -> int | None:
    """Return the position of the candidate that fits well, and far better than every other."""
    best, *others = sorted(range(len(fits)), key=lambda index: fits[index].divergence)
    is_far_better = all(fits[other].divergence >= _MIN_MARGIN * fits[best].divergence for other in others)
    ratios = [np.ptp(each.ends) / np.ptp(candidates[best].ends) for each in candidates]
    is_narrow = any(_NEIGHBOUR_RATIOS[0] <= ratio <= _NEIGHBOUR_RATIOS[1] for ratio in ratios)
    is_close = fits[best].is_good and (not is_narrow or fits[best].divergence <= _MAX_DIVERGENCE_IF_NARROW)
    return best if is_close and is_far_better else None


def _inputs_of_batch_norm(node: Node, varying: set[str]) -> list[Tensor] | None:
    """Return the input, the mean and the variance if a node is a batch norm, fused or written as arithmetic."""
    if node.op in _FUSED and not node.attr("is_training", True):
        return [_before_branch(node, index) for index in (0, 3, 4)]
    data = [tensor for tensor in node.sources if tensor.node in varying]
    if node.op != "Mul" or len(data) != 1:
        return None
    # tf.nn.batch_normalization computes x * scale + (beta - mean * scale), where scale = rsqrt(variance + e) * gamma.
    graph, [factor] = node.graph, [tensor for tensor in node.sources if tensor.node not in varying]
    scale = producer(graph[factor.node], 0, _PASSING)[0]
    roots = [each for each in (scale, *map(graph.__getitem__, scale.inputs)) if each.op == "Rsqrt"]
    products = [graph[name] for name in scale.consumers if graph[name].op == "Mul" and name not in varying]
    if not roots or not products or (total := graph[roots[0].inputs[0]]).op not in op_types.ADDITIONS:
        return None
    return [data[0], next(tensor for tensor in products[0].sources if tensor.node != scale.name), total.sources[0]]


def _before_branch(node: Node, index: int) -> Tensor:
    """Return an input from outside the branch that chooses between training and inference, if there is one."""
    tensor = node.sources[index]
    while node.graph[tensor.node].op in op_types.SWITCHES:
        tensor = node.graph[tensor.node].sources[0]
    return tensor
