"""Writes a preprocessing as NumPy code that a user can paste."""

from typing import Any

import numpy as np

from tfexplore.graph.tensors import numpy_dtype
from tfexplore.runtime.inputs.images import ImageInput
from tfexplore.runtime.inputs.preprocessing import Scaling


def numpy_code(scaling: Scaling, target: ImageInput) -> str:
    """Return the source of a function `preprocess`, which gives the same tensor that tfexplore feeds."""
    lines = ["image = Image.fromarray(image)"]
    if target.height or target.width:
        size = f"{target.width or 'image.width'}, {target.height or 'image.height'}"
        lines.append(f"image = image.resize(({size}), Image.Resampling.BILINEAR)")
    is_grey = target.channels == 1
    lines.append(
        'x = np.asarray(image.convert("L"), np.float32)[..., None]' if is_grey else "x = np.asarray(image, np.float32)"
    )
    mean, std = (_literal((float(np.mean(each)),) if is_grey else each) for each in (scaling.mean, scaling.std))
    if (mean, std) != ("0", "1"):
        centred = "x" if mean == "0" else f"(x - {mean})" if std != "1" else f"x - {mean}"
        lines.append(f"x = {centred}" if std == "1" else f"x = {centred} / {std}")
    if scaling.is_bgr and not is_grey:
        lines.append("x = x[..., ::-1]  # RGB to BGR")
    lines += _layout_lines(target)
    dtype: Any = numpy_dtype(target.node.dtype or "")
    if quantization := target.node.quantization:
        scale, zero_point, limits = quantization.scale[0], quantization.zero_point[0], np.iinfo(dtype)
        lines.append(f"x = np.clip(np.round(x / {scale!s}) + {zero_point}, {limits.min}, {limits.max})  # quantise")
    lines.append(f'return x.astype("{dtype}")')
    header = 'def preprocess(image):\n    """Convert an RGB uint8 array to the model\'s input."""\n'
    return "import numpy as np\nfrom PIL import Image\n\n\n" + header + "".join(f"    {line}\n" for line in lines)


def _literal(values: tuple[float, ...]) -> str:
    numbers = [f"{value:z.7g}" for value in values]
    return numbers[0] if len(set(numbers)) == 1 else f"np.float32([{', '.join(numbers)}])"


def _layout_lines(target: ImageInput) -> list[str]:
    lines = []
    if target.layout.endswith("CHW"):
        lines.append("x = x.transpose(2, 0, 1)  # channels first")
    if "C" not in target.layout:
        lines.append("x = x[..., 0]")
    if "N" in target.layout:
        lines.append("x = x[None]  # a batch of one" if target.batch == 1 else f"x = np.stack([x] * {target.batch})")
    return lines
