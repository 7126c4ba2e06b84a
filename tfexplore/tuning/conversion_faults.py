"""Detects common faults of a converted model, each of which has a known remedy."""

from collections.abc import Mapping, Sequence

import numpy as np

from tfexplore.graph import op_types
from tfexplore.graph.calls import producer
from tfexplore.runtime.inputs.images import calibrated_range
from tfexplore.runtime.model import Example, Model
from tfexplore.utils.formatting import format_list, number, percent

_PASSING = op_types.IDENTITIES | op_types.RESHAPES | op_types.OpSet("Transpose|(DE)?QUANTIZE|RESHAPE|TRANSPOSE")
_JOINS = op_types.JOINS | op_types.OpSet("CONCATENATION|PACK")
_MIN_CLIPPED = 0.005
_CLIPPING_MARGIN = 0.01  # As a fraction of the range. Rounding the zero point moves the range's ends by up to 0.2%.
_MIN_USED_RANGE = 0.1


def calibration_warnings(model: Model, examples: Sequence[Example]) -> list[str]:
    """Return a warning for each quantised input whose range does not fit the real values."""
    warnings = []
    for name, node in model.input_nodes.items():
        if limits := calibrated_range(node):
            (low, high), values = limits, np.concatenate([each[name].ravel() for each in examples])
            margin = _CLIPPING_MARGIN * (high - low)
            clipped, used = np.mean((values < low - margin) | (values > high + margin)), np.ptp(values) / (high - low)
            if clipped >= _MIN_CLIPPED or 0 < used < _MIN_USED_RANGE:
                problem = f"clips {percent(float(clipped))} of" if clipped >= _MIN_CLIPPED else "is far wider than"
                warnings.append(
                    f"The input {name!r} of {model.graph.name} was quantised for {number(low)}..{number(high)}, which "
                    f"{problem} the real values ({number(values.min())}..{number(values.max())}). Calibrate it on "
                    "correctly preprocessed samples."
                )
    return warnings


def output_order_warnings(before: Model, after: Model, pairs: Mapping[str, str]) -> list[str]:
    """Return a warning if a converted model lists its outputs in another order. `pairs` maps the output names."""
    counterparts = {other: name for name, other in pairs.items()}
    order = [counterparts[name] for name in after.outputs if name in counterparts]
    if after.graph.packaging.format.uses_tensorflow_ops or order == [name for name in before.outputs if name in pairs]:
        return []
    keys = [before.graph.packaging.output_keys.get(name, name) for name in order]
    return [
        f"The Interpreter returns the outputs in another order than the original: {format_list(keys, 8)}. Read them by "
        "name, with get_signature_runner()."
    ]


def shared_scale_advice(model: Model, output: str) -> str | None:
    """Return a sentence that names the op which joins an output's parts, if they then share a quantisation scale."""
    node, port = model.graph.tensor(model.outputs[output])
    source, _ = producer(model.graph[node], port, _PASSING)
    if source.op not in _JOINS or not source.quantization:
        return None
    return (
        f"The {source.op} op {source.name!r} joins values of very different ranges, so they share one quantisation "
        "scale. Export them as separate outputs, or scale them to the same range."
    )
