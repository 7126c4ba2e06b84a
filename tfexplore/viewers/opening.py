"""Chooses and opens the right viewer for the user's paths and objects."""

from contextlib import suppress
from typing import Any

from tfexplore.augment.audit.audit import Audit
from tfexplore.augment.audit.changes import AuditChanges
from tfexplore.augment.batches import Batches, is_python_data
from tfexplore.augment.loading import NoPipelineError, find_pipelines, load_preprocessing
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.preloading import start_worker
from tfexplore.augment.skew.skew import Skew
from tfexplore.augment.step_kinds import StepKind
from tfexplore.errors import TfExploreError
from tfexplore.graph.analysis.diff import GraphDiff
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category
from tfexplore.loading import LoadedSources
from tfexplore.prediction.predictions import Predictions, predict
from tfexplore.runtime.inputs.images import image_input
from tfexplore.samples.sequence import Samples
from tfexplore.timing.comparison import Comparison
from tfexplore.timing.runs import Profiles, load_profiles
from tfexplore.tuning.speed_up_result import SpeedUpResult
from tfexplore.tuning.verification import Verification
from tfexplore.viewers.augment.audit import AuditViewer
from tfexplore.viewers.augment.batches import BatchesViewer
from tfexplore.viewers.augment.changes import AuditChangesViewer
from tfexplore.viewers.augment.skew import SkewViewer
from tfexplore.viewers.augment.stepper import Stepper
from tfexplore.viewers.base import Viewer
from tfexplore.viewers.graph.diff import DiffViewer
from tfexplore.viewers.graph.viewer import GraphViewer
from tfexplore.viewers.prediction.viewer import PredictionViewer
from tfexplore.viewers.start import StartPage
from tfexplore.viewers.timing.comparison import ComparisonViewer, TrendViewer
from tfexplore.viewers.timing.timings import TimingsViewer
from tfexplore.viewers.tuning.variants import VariantsViewer
from tfexplore.viewers.tuning.verification import VerificationViewer
from tfexplore.viewers.workbench import Workbench

_OWN_VIEWERS: dict[type, Any] = {
    Audit: AuditViewer,
    Comparison: ComparisonViewer,
    Profiles: TrendViewer,
    GraphDiff: DiffViewer,
    AuditChanges: AuditChangesViewer,
    Skew: SkewViewer,
    Predictions: PredictionViewer,
    Verification: VerificationViewer,
    SpeedUpResult: VariantsViewer,
}


def has_own_viewer(thing: object) -> bool:
    return type(thing) in _OWN_VIEWERS


def view(*things: object, samples: object = None) -> Any:
    """Return the right viewer for the arguments. Several arguments open in tabs, and no arguments open the start page.

    Args:
        *things: Graphs, pipelines, profiles or images, or their paths; one result, such as an audit or a diff; or a
            PyDataset or a generator of batches.
        samples: Images to use, in any form that `load_samples` accepts. The default is the bundled photographs.
    """
    if not things:
        return StartPage(view)
    if len(things) == 1 and has_own_viewer(things[0]):
        return _OWN_VIEWERS[type(things[0])](things[0])
    if len(things) == 1 and is_python_data(things[0]):
        return BatchesViewer(Batches(things[0]))
    found = LoadedSources(things)
    match found.graphs, found.pipelines, found.profiles:
        case [], [], []:
            raise TfExploreError("There is nothing to view. Pass a graph or a benchmark log. Images also need a graph.")
        case [graph], [], [] if samples is not None or found.images:
            return _view_with_images(graph, found.samples(samples))
        case [graph], [], []:
            return GraphViewer(graph, samples=found.samples(None))
        case [], [pipeline], []:
            return Stepper(pipeline, found.samples(samples), shows_progress=True)
        case [graph], [pipeline], [] if graph is not pipeline.graph and _is_image_model(graph):
            return Workbench([graph], [pipeline], [], found.samples(samples), model=graph)
        case [], [], [profile]:
            return TimingsViewer(profile)
        case [], [], [_, _]:
            return ComparisonViewer(*found.comparison())
        case [], [], profiles:
            return TrendViewer(load_profiles(profiles))
    pipelines = found.pipelines or find_pipelines(found.graphs[0])[:1]
    return Workbench(found.graphs, pipelines, found.profiles, found.samples(samples))


def _view_with_images(graph: Graph, samples: Samples) -> Viewer:
    """Return the best viewer for a graph with images.

    A model opens on its predictions, with tabs for its graph and any preprocessing. A training graph or a tf.data
    pipeline opens in the stepper. Any other graph opens in the graph viewer.
    """
    if graph.packaging.format.uses_tensorflow_ops:
        start_worker()
    pipelines = find_pipelines(graph)
    if not pipelines:
        with suppress(NoPipelineError):
            pipelines = [each for each in [load_preprocessing(graph)] if _is_worth_a_tab(each)]
    predictions = try_to_predict(graph, samples)
    if predictions is not None and (predictions.task or not pipelines):
        return Workbench([graph], pipelines[:1], [], samples, predictions)
    if not pipelines:
        return GraphViewer(graph, samples=samples)
    if pipelines[0].is_random or len(pipelines[0].stages):
        return Stepper(pipelines[0], samples, shows_progress=True)
    workbench = Workbench([graph], pipelines, [], samples)
    workbench.show_tab(workbench.titles[-1])
    return workbench


def _is_worth_a_tab(preprocessing: Pipeline) -> bool:
    """Return whether it does more than pad. Padding alone belongs to the model's first convolution."""
    return len(preprocessing.stages) > 0 or any(step.kind is not StepKind.PAD for step in preprocessing.plan.steps)


def _is_image_model(graph: Graph) -> bool:
    has_layers = any(part.of_category(Category.CONVOLUTION, Category.MATRIX_PRODUCT) for part in graph.parts)
    is_for_training = not graph.signatures and graph.role_column.among("gradient").any()
    return has_layers and not is_for_training and image_input(graph) is not None


def try_to_predict(graph: Graph, samples: Samples) -> Predictions | None:
    """Return the predictions if the graph is an image model for inference, and it runs."""
    if _is_image_model(graph):
        with suppress(TfExploreError):  # The probe in the graph viewer shows the reason.
            return predict(graph, samples)
    return None
