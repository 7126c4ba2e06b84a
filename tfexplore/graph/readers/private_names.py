"""The private TensorFlow names that the graph readers use."""

from typing import Any

from tfexplore.utils.private_names import PrivateName

LIST_TRACES = PrivateName(
    "tensorflow.python.eager.def_function:Function._list_all_concrete_functions",
    "read a tf.function that has no input signature",
)


def traces_of(function: Any) -> Any:
    """Return the concrete functions that a tf.function has traced so far. TensorFlow has no public API for this."""
    # The method is looked up on the object, because a function that was loaded from a SavedModel overrides it.
    if not hasattr(function, "_list_all_concrete_functions"):
        raise LIST_TRACES.missing()
    return function._list_all_concrete_functions()
