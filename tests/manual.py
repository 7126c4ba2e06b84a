"""Helpers for the tests that compare the manual with the code."""

import inspect
import re


def run_examples(page):
    """Run the Python examples of a Markdown page in order, and return their variables."""
    namespace = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), namespace)
    return namespace


def bare_signature(function):
    """Return a function's signature as text, without its annotations."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))
