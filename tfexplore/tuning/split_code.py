"""Writes the code that runs a model whose middle part is a TFLite file."""

from tfexplore.graph.graph import Graph
from tfexplore.runtime.split import Cut
from tfexplore.tuning.conversion import signature_keys

_TEMPLATE = """\
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

BEFORE = {before}
MIDDLE_INPUTS = {inputs}
MIDDLE_OUTPUTS = {outputs}
OUTPUTS = {results}


def load(path):
    # The result is a function from a dict of the inputs {entries} to a dict of the outputs.
    with open(path.removesuffix(".tflite") + "_rest.pb", "rb") as file, tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(file.read()), name="")
    session, middle = tf.compat.v1.Session(graph=graph), Interpreter(path).get_signature_runner()

    def run(feeds):
        values = feeds | dict(zip(BEFORE, session.run(BEFORE, feeds)))
        results = middle(**{{key: values[tensor] for tensor, key in MIDDLE_INPUTS.items()}})
        return session.run(OUTPUTS, values | {{tensor: results[key] for tensor, key in MIDDLE_OUTPUTS.items()}})

    return run
"""


def split_model_code(rest: Graph, cut: Cut) -> str:
    signature = rest.signatures["serving_default"]
    return _TEMPLATE.format(
        before=list(dict.fromkeys([*cut.inputs, *cut.bypassing])),
        inputs=signature_keys(cut.inputs),
        outputs=signature_keys(cut.outputs),
        results={name: str(rest.tensor(tensor)) for name, tensor in signature["outputs"].items()},
        entries=[str(rest.tensor(tensor)) for tensor in signature["inputs"].values()],
    )
