"""Times a live tf.data Dataset. It is the user's own program, so it runs in their process."""

import math
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph import op_types
from tfexplore.graph.edit import GraphEditor, Use
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.tensors import Shape, element_count
from tfexplore.program.tf_data import SHUFFLES, chains, stage_name
from tfexplore.runtime.benchmark import Schedule, time_calls
from tfexplore.runtime.formats.tensorflow import TensorFlowRunner
from tfexplore.runtime.inner_outputs import ending_within
from tfexplore.samples.axis_order import layout_of
from tfexplore.timing.measurements import Spread, Unit
from tfexplore.timing.measuring.step_titles import StepTitles
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.capture.dataset import profile_of_dataset
from tfexplore.timing.readers.capture.iterators import traced_stages
from tfexplore.timing.readers.xplane import spans_in
from tfexplore.utils.formatting import shape_text
from tfexplore.utils.progress import progress
from tfexplore.worker import Remote

_Iteration = Remote("tfexplore.runtime.tensorflow.datasets:Iteration")
_copy_of = Remote("tfexplore.runtime.tensorflow.datasets:copy_of")
_thread_count = Remote("tfexplore.runtime.tensorflow.datasets:thread_count")
_component_shapes = Remote("tfexplore.runtime.tensorflow.datasets:last_component_shapes")
_NAME = "tf.data.Dataset (measured)"
_PARTS = 5  # The spread is computed over parts of a pass, because single elements arrive in bursts.
_CACHE_FILLING_SECONDS = 3.0


def measure_dataset(dataset: object, runs: int) -> Profile:
    try:
        graph = load_graph(dataset)
    except TfExploreError:
        graph = None  # The data set can still be timed, but its steps get no titles.
    with closing(_Iteration(dataset)) as iteration:
        first_ms = time_calls([iteration.take], Schedule(runs=1)).item()
        profile = _sustained_profile(dataset, runs, graph) if graph else None
        profile = profile or _profile(iteration, runs, graph)
        shapes = iteration.shapes
    profile.warmup_ms = first_ms
    profile.notes.append("Measuring iterated the data set, which advances its shuffles, seeds and generators.")
    profile.settings["threads"] = _thread_count(dataset) or TensorFlowRunner.default_threads
    profile.settings["element"] = ", ".join(map(shape_text, shapes))
    if graph and profile.dataset:
        profile.dataset = profile.dataset._replace(decoded_size=_decoded_size(graph), final_size=_image_size(shapes))
    return profile


def _sustained_profile(dataset: object, runs: int, graph: Graph) -> Profile | None:
    """Time a copy without shuffle buffers, or return None if the data set needs no such copy, or cannot have one.

    A large buffer holds more elements than are measured, so the stages before it would appear to take no time.
    """
    editor, is_edited = GraphEditor(graph), False
    for stage in (stage for chain in chains(graph) for stage in chain if stage_name(stage) in SHUFFLES):
        before = [graph[name] for name in graph.wiring.upstream([stage.name])]
        # After the first epoch, a cache is as fast as the buffer.
        if any(node.calls for node in before) and all(stage_name(node) != "Cache" for node in before):
            editor.set_input(Use(stage), 1, np.array(1, np.int64))
            is_edited = True
    if not is_edited:
        return None
    try:
        with closing(_Iteration(_copy_of(editor.proto.SerializeToString(), dataset))) as iteration:
            profile = _profile(iteration, runs, graph)
    except TfExploreError:
        return None
    profile.notes.append(
        "The rate is sustained over an epoch. The first element also waits for the shuffle buffer to fill."
    )
    return profile


def _profile(iteration: Any, runs: int, graph: Graph | None) -> Profile:
    draining = 3 + runs // _PARTS  # Elements that were prefetched during a pause would appear to take no time.
    parts = [len(part) for part in np.array_split(range(runs), min(_PARTS, runs))]
    with progress("Measuring", 2 * runs, "element") as bar:
        if graph and any(stage_name(stage) == "Cache" for chain in chains(graph) for stage in chain):
            time_calls([iteration.take], Schedule(runs=1, max_rounds=100 * runs, max_seconds=_CACHE_FILLING_SECONDS))
        iteration.take(draining)
        part_ms = []
        for count in parts:
            part_ms.append(float(time_calls([iteration.take], Schedule(count)).sum()))
            bar.update(count)
        capture = iteration.traced(draining, runs)
        bar.update(runs)
    profile = _traced_profile(capture, runs, graph)
    profile.profiled_latency_ms, profile.latency_ms = profile.latency_ms, sum(part_ms) / runs
    profile.spread = Spread.of([ms / count for ms, count in zip(part_ms, parts, strict=True)])
    return profile


def _traced_profile(capture: bytes | None, elements: int, graph: Graph | None) -> Profile:
    spans = spans_in(Source(_NAME, capture)) if capture else []
    start_us = max((span.start_us for span in spans if "step_num" in span.stats), default=0)
    if stages := traced_stages([span for span in spans if span.start_us >= start_us]):
        return profile_of_dataset(_NAME, stages, elements, StepTitles(graph) if graph else None, is_alone=True)
    note = "TensorFlow's profiler recorded no stages. If another profile is being recorded, stop it and measure again."
    return Profile(_NAME, notes=[note], unit=Unit.ELEMENT)


def _decoded_size(graph: Graph) -> list[int] | None:
    """Return the median size of a few decoded images, from a copy of the data set that ends at its decoder."""
    for stage in (stage for chain in chains(graph) for stage in chain if stage_name(stage) == "Map"):
        if (copy := ending_within(graph, stage, op_types.IMAGE_DECODERS)) is not None:
            sizes = [_image_size([shape]) for shape in _component_shapes(copy.SerializeToString(), stage.name)]
            known = sorted(filter(None, sizes), key=math.prod)
            return known[len(known) // 2] if known else None
    return None


def _image_size(shapes: Sequence[Shape]) -> list[int] | None:
    """Return the height and width of the largest shape that could be an image."""
    if images := [shape for shape in shapes if len(shape) in (3, 4) and None not in shape]:
        largest = max(images, key=lambda shape: element_count(shape) or 0)
        sizes = dict(zip(layout_of(largest), largest, strict=True))
        return [sizes["H"] or 0, sizes["W"] or 0]
    return None
