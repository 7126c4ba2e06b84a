"""Saves the worker's coverage data. The worker is killed rather than asked to exit, so it cannot save at exit."""

import sys


def is_measuring():
    return "coverage" in sys.modules and sys.modules["coverage"].Coverage.current() is not None


def save():
    sys.modules["coverage"].Coverage.current().save()
