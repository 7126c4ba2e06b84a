"""Programs are written against these. Add to them; never change or remove one."""

import inspect
import subprocess
import sys
from importlib.metadata import version
from operator import attrgetter

import pytest

import tfexplore as tx
from tests.manual import bare_signature

SIGNATURES = {
    "load_graph": "(source)",
    "Graph.search": "(self, pattern)",
    "Graph.diff": "(self, other)",
    "Graph.save": "(self, path)",
    "Graph.summary": "(self)",
    "Session": "(graph, checkpoint=None, *, optimize=True, threads=None)",
    "Session.run": "(self, fetches, feeds=None)",
    "Session.freeze": "(self, outputs)",
    "Probe": "(graph, image, feeds=None, *, preprocess=None)",
    "infer_preprocessing": "(model, samples=None)",
    "predict": "(model, samples=None, *, preprocess=None, classes=None, decode=None)",
    "infer_shapes": "(graph, shapes=None)",
    "load_pipeline": "(source, image=None, boxes=None, output=None, box_format=None)",
    "load_preprocessing": "(source)",
    "check": "(source, samples=None, *, training=True)",
    "find_pipelines": "(source)",
    "Pipeline.run": "(self, image, boxes=None, labels=None, seed=None, force=None, draws=None, masks=None, "
    "partners=None, keypoints=None)",
    "Pipeline.audit": "(self, samples, runs=100, seed=0, executor=None, workers=None, model=None)",
    "Sample": "(image, boxes=None, labels=None, masks=None, name=None, keypoints=None)",
    "load_samples": "(source, images=None)",
    "load_profile": "(source)",
    "load_profiles": "(source)",
    "Profile.by_scope": "(self, depth=1)",
    "Profile.filter": "(self, pattern='', op='', scope='')",
    "Profile.chart": "(self, kind='op')",
    "Profile.findings": "(self, graph=None)",
    "Profile.save": "(self, path)",
    "measure": "(graph, feeds=None, runs=50, optimize=False, *, threads=None, "
    "shapes=None, outputs=None, checkpoint=None, signature=None, samples=None, delegate=True, preprocess=None)",
    "Pipeline.with_settings": "(self, values)",
    "Audit.compare": "(self, other)",
    "skew": "(training, serving, samples=None)",
    "verify": "(before, after, samples=None, *, feeds=None, tolerance=0.0001, preprocess=None, max_drop=None, "
    "threads=None)",
    "speed_up": "(graph, samples=None, *, feeds=None, preprocess=None, max_drop=0.01, goal='latency', "
    "variants=None, threads=None)",
    "compare": "(before, after, by=None)",
    "link": "(graph, profile)",
    "view": "(*things, samples=None)",
    "report": "(*things, path='report.html', samples=None)",
}
OTHER_NAMES = {
    "Comparison",
    "GraphDiff",
    "InferredPreprocessing",
    "Link",
    "Node",
    "Predictions",
    "Profiles",
    "Samples",
    "Skew",
    "SpeedUpResult",
    "Verification",
    "Step",
    "TfExploreError",
    "Trace",
    "examples",
    "limits",
    "load_ipython_extension",
}


def test_the_public_names():
    assert set(tx.__all__) == {name.partition(".")[0] for name in SIGNATURES} | OTHER_NAMES


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature(name):
    assert bare_signature(attrgetter(name)(tx)) == SIGNATURES[name]


def test_the_version_is_that_of_the_installed_package():
    assert tx.__version__ == version("tfexplore")


def documented():
    for name in set(tx.__all__) - {"limits", "examples"}:
        yield name, getattr(tx, name)
        for base in getattr(getattr(tx, name), "__mro__", ()):
            if base.__module__.startswith("tfexplore"):
                members = ((key, value) for key, value in vars(base).items() if not key.startswith("_"))
                yield from ((f"{name}.{key}", value) for key, value in members if hasattr(type(value), "__get__"))


def test_every_public_name_has_a_docstring():
    assert [name for name, thing in documented() if not inspect.getdoc(thing)] == []


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_docstring_describes_each_argument(name):
    thing = attrgetter(name)(tx)
    assert [each for each in inspect.signature(thing).parameters if f"{each}: " not in thing.__doc__] in ([], ["self"])


def test_the_import_loads_nothing_heavy():
    script = "import sys, tfexplore; print({'numpy', 'pandas', 'IPython'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
