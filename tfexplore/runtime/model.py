"""The one interface through which models of every format are run, timed and inspected."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from tfexplore.errors import Argument, TfExploreError, unknown_name
from tfexplore.files import PathLike
from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.graph import Graph
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.quantization import Quantization
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Tensor, numpy_dtype
from tfexplore.protos.messages import GraphDef
from tfexplore.runtime.backend import Backend, ProfiledRun, Request
from tfexplore.runtime.benchmark import Schedule, time_calls
from tfexplore.runtime.formats import RUNNERS
from tfexplore.runtime.hosting import HostedBackend
from tfexplore.runtime.session import Session
from tfexplore.worker import worker

# The values for one run. A key is the name of a model's input, or of any other tensor. Floats are quantised if the
# tensor is. Integers are fed as they are. This is not related to tf.train.Example.
Example: TypeAlias = dict[str, Array]


class Model:
    """One signature of a graph, ready to run. It quantises its inputs and dequantises its outputs where needed.

    Attributes:
        inputs: The tensor for each input name.
        outputs: The tensor for each output name.
        threads: The number of threads that the model runs on.
        notes: Caveats about the model's weights.
    """

    def __init__(self, session: Session, inputs: dict[str, str], outputs: dict[str, str], threads: int) -> None:
        self.session, self.graph = session, session.graph
        self.inputs, self.outputs, self.threads = inputs, outputs, threads
        self.notes: list[str] = []

    @classmethod
    def open(
        cls,
        graph: Graph,
        *,
        signature: str | None = None,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        checkpoint: PathLike | None = None,
        optimize: bool = True,
        delegate: bool = True,
        threads: int | None = None,
        use_all_cores: bool = False,
        session_type: type[Session] = Session,
    ) -> "Model":
        """Open a signature of a graph, by default its main one. `inputs` and `outputs` override its tensors."""
        runner = RUNNERS[graph.packaging.format]
        threads = threads or (runner.parallel_threads if use_all_cores else None)
        optimize = delegate if runner.uses_delegate else optimize
        session = session_type(graph, checkpoint, optimize=optimize, threads=threads)
        default_inputs, named_outputs = _inputs_and_outputs(graph, signature, outputs)
        named_inputs = default_inputs if inputs is None else {name: name for name in inputs}
        model = Model(session, named_inputs, named_outputs, threads or runner.default_threads)
        model._initialize_variables()
        return model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.session.close()

    def backend(self) -> HostedBackend:
        return self.session.backend()

    @property
    def input_nodes(self) -> dict[str, Node]:
        return {name: self.graph[tensor] for name, tensor in self.inputs.items()}

    @property
    def is_quantised(self) -> bool:
        return bool(self.graph.packaging.quantization)

    @property
    def deployable_graph(self) -> Graph:
        """The graph that a user would save in order to deploy this model."""
        return self.graph

    @property
    def size_bytes(self) -> int:
        file = self.graph.packaging.file
        return len(file.data) if file else self.frozen.proto.ByteSize()

    def request(self, example: Example, fetches: Sequence[str] | None = None) -> Request:
        """Return the checked arguments of a run that computes `fetches`, by default the outputs."""
        if fetches is None and not self.outputs:
            raise TfExploreError(
                f"The outputs of {self.graph.name} could not be identified. Use tx.Session(graph).freeze(outputs) to "
                "extract the part that you want to run."
            )
        fetches = list(self.outputs.values()) if fetches is None else fetches
        return self.session.checked(fetches, self.session_feeds(example))

    def select_inputs(self, example: Example) -> Example:
        """Return the example without the inputs that this model lacks, such as those used only by a removed Assert."""
        return {name: example[name] for name in self.inputs}

    def session_feeds(self, example: Example) -> dict[str, Array]:
        """Return the example in the form that a Session takes."""
        feeds = {self.inputs.get(name, name): value for name, value in example.items()}
        return {tensor: _quantize_if_needed(self.graph[tensor], value) for tensor, value in feeds.items()}

    def run(self, example: Example) -> dict[str, Array]:
        """Return the outputs by name."""
        return self.run_batch([example])[0]

    def run_batch(self, examples: Sequence[Example]) -> list[dict[str, Array]]:
        """Return the outputs for each example. They run one at a time, but in one call to the worker."""
        results = self.backend().apply(_run_each, list(map(self.request, examples)))
        quantizations = [self.graph[tensor].quantization for tensor in self.outputs.values()]
        return [dict(zip(self.outputs, map(dequantize, quantizations, values), strict=True)) for values in results]

    def tensors(self, example: Example, names: Sequence[str]) -> list[Array | None]:
        """Return the value of each named tensor, or None for a node that has no output."""
        request = self.request(example, names)
        values = zip(request.fetches, self.backend().call("run", request), strict=True)
        return [
            None if value is None else dequantize(self.graph[tensor].quantization, value) for tensor, value in values
        ]

    def time(self, example: Example, schedule: Schedule) -> Array:
        """Return the duration of each run in milliseconds."""
        return time_models([(self, example)], schedule).ravel()

    def profile(self, example: Example, runs: int) -> list[ProfiledRun]:
        """Time each op, in each of several runs."""
        return self.backend().apply(_profile, self.request(example), runs)

    @cached_property
    def layers(self) -> list[str]:
        """The float and quantised nodes between the inputs and the outputs, in order, outside loops and branches."""
        graph, wiring = self.graph, self.graph.wiring
        inputs, outputs = ({graph[tensor].name for tensor in side.values()} for side in (self.inputs, self.outputs))
        between = (wiring.downstream(inputs) & wiring.upstream(outputs)) - inputs - nodes_in_control_flow(graph)
        nodes = (graph[name] for name in wiring.ordered if name in between)
        numeric = (node for node in nodes if "float" in (node.dtype or "") or node.quantization)
        # The float outputs of TensorArray and TensorList ops are only handles.
        return [node.name for node in numeric if "Tensor" not in node.op]

    @property
    def final_nodes(self) -> list[str]:
        """The nodes that a copy of the graph must keep: the outputs, and those that fill the tables that they read."""
        graph = self.graph
        outputs = list(dict.fromkeys(graph[tensor].name for tensor in self.outputs.values()))
        needed = graph.wiring.upstream(outputs)
        return outputs + [name for name in graph.of_any(op_types.TABLE_INITIALIZERS) if graph[name].inputs[0] in needed]

    @cached_property
    def frozen(self) -> Graph:
        """The graph with its calls inlined and its variables frozen, so that every layer is a top-level node."""
        if not (self.graph.variables or self.graph.of_any(op_types.CALLS)):
            return self.graph
        frozen = self.session.freeze(self.final_nodes)
        return self.graph_from_proto(frozen.proto, self.graph.name)

    def graph_from_proto(self, proto: GraphDef, name: str) -> Graph:
        """Wrap `proto` in a Graph whose signature has this model's outputs and the inputs that `proto` still has."""
        present = {node.name for node in proto.node}
        inputs = {key: tensor for key, tensor in self.inputs.items() if Tensor.named(tensor).node in present}
        return Graph(proto, name, packaging=Packaging({"serving_default": {"inputs": inputs, "outputs": self.outputs}}))

    def _initialize_variables(self) -> None:
        """Run the initializers of a graph whose variables have no stored values."""
        graph = self.graph
        if graph.variables and not (self.session.checkpoint or graph.packaging.initializer):
            assignments = graph.of_any(op_types.ASSIGNMENTS)
            initializers = [name for name in assignments if graph.roles[name] == "initializer"]
            self.session.run(initializers)
            result = "its weights have their random initial values" if initializers else "its layers cannot run"
            self.notes.append(f"{graph.name} has no checkpoint, so {result}.")


def time_models(models: Sequence[tuple[Model, Example]], schedule: Schedule) -> Array:
    """Time each model on its example, interleaved. The durations have the shape (rounds, models, runs)."""
    return worker.call(_time, [(model.backend(), model.request(example)) for model, example in models], schedule)


def choose_signature(graph: Graph, name: str | None = None, fed: Iterable[str] = ()) -> str | None:
    """Return the named signature, or else the one that takes most of the `fed` tensors, or None if there is none."""
    signatures = graph.signatures
    if name is not None and not signatures:
        raise TfExploreError(f"{graph.name} has no signatures. Remove ", Argument("signature"), ".")
    if name is not None and name not in signatures:
        raise unknown_name("signature", name, signatures)
    fed_nodes = {graph[each].name for each in fed}

    def preference(signature: str) -> tuple[int, bool]:
        inputs = {Tensor.named(tensor).node for tensor in signatures[signature]["inputs"].values()}
        return len(inputs & fed_nodes), signature == "serving_default"

    return name or max(signatures, key=preference, default=None)


def _inputs_and_outputs(
    graph: Graph, signature: str | None, outputs: Sequence[str] | None
) -> tuple[dict[str, str], dict[str, str]]:
    if not outputs and (signature := choose_signature(graph, signature)):
        return dict(graph.signatures[signature]["inputs"]), dict(graph.signatures[signature]["outputs"])
    outputs = outputs or graph.outputs
    needed = graph.wiring.upstream(graph[name].name for name in outputs)
    inputs = needed.intersection(graph.of_any(op_types.PLACEHOLDERS))
    return {name: name for name in (*graph.inputs, *sorted(inputs)) if name in inputs}, {name: name for name in outputs}


def dequantize(quantization: Quantization | None, stored: Array) -> Array:
    return quantization.real(stored) if quantization else stored


def _quantize_if_needed(node: Node, value: Array) -> Array:
    dtype = numpy_dtype(node.dtype or "")
    return node.quantization.stored(value, dtype) if node.quantization and dtype and value.dtype.kind == "f" else value


def _run_each(backend: Backend, requests: Sequence[Request]) -> list[list[Array]]:
    return [list(map(np.asarray, backend.run(request))) for request in requests]


def _time(jobs: Sequence[tuple[Backend, Request]], schedule: Schedule) -> Array:
    return time_calls([backend.prepare(request) for backend, request in jobs], schedule)


def _profile(backend: Backend, request: Request, runs: int) -> list[ProfiledRun]:
    return [backend.profile(request) for _ in range(runs)]
