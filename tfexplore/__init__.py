"""Explore TensorFlow graphs, their augmentation and their timings in JupyterLab."""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the public names. Each is imported on first use, which keeps this import fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
