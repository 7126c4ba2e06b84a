"""Starts the worker early. This module imports little, so that a command can use it before it imports the rest."""

from tfexplore.worker import Remote, worker


def start_worker() -> None:
    """Start TensorFlow in the background, so that it is ready by the time that a pipeline has been found."""
    worker.preload(Remote("tfexplore.augment.execute.tasks:run"))
