"""Finds the title of the pipeline step that each op of a live data set belongs to."""

import re
from contextlib import suppress

from tfexplore.augment.loading import NoPipelineError, pipelines_or_preprocessing
from tfexplore.augment.paths import steps_of_ops
from tfexplore.graph.graph import Graph
from tfexplore.program.tf_data import stage_label
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.readers.capture.iterators import TracedStage


class StepTitles:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._titles: dict[tuple[str, str], str] = {}  # The keys are (function, node).
        self.order: list[str] = []
        with suppress(NoPipelineError):
            for pipeline in pipelines_or_preprocessing(graph):
                self.order += [step.title for step in pipeline.plan.steps]
                for op, step in steps_of_ops(pipeline.plan, pipeline.host_program).items():
                    if op.node:
                        self._titles.setdefault((op.node.graph.name, op.node.name), step.title)

    def __call__(self, stage: TracedStage, op: OpEvent) -> str | None:
        """Return the op's step title. TensorFlow prefixes the name of an inlined op with that of its branch or call."""
        functions, parts = self._functions_of(stage.stat("name")), op.name.split("/")
        for start in range(len(parts)):
            name = "/".join(parts[start:])
            if titles := {self._titles.get((function.name, name)) for function in functions if name in function}:
                return titles.pop() if len(titles) == 1 else None
        return None

    def _functions_of(self, traced_name: str) -> list[Graph]:
        """Return the functions of a stage. A fused stage has a name such as fused(MapDataset:3,BatchDatasetV2:4)."""
        graph, names = self._graph, {traced_name, *re.split(r"[(),]", traced_name)}
        labelled = [node for part in graph.parts for node in part.by_name.values() if stage_label(node)]
        # The graph of a data set with large arrays comes from a copy, whose stages have other numbers.
        kinds = {name.partition(":")[0] for name in names}
        stages = [node for node in labelled if stage_label(node) in names] or [
            node for node in labelled if str(stage_label(node)).partition(":")[0] in kinds
        ]
        own = [name for stage in stages for name in stage.calls]
        return [graph.functions[name] for name in graph.with_callees(own)]
