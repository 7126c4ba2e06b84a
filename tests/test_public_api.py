"""Programs are written against these. Add to them; never change or remove one."""

import inspect
import subprocess
import sys

import pytest

import tfexplore as tx

SIGNATURES = {
    "load_graph": "(source)",
    "Graph.search": "(self, pattern)",
    "Graph.diff": "(self, other)",
    "Graph.save": "(self, path)",
    "Graph.summary": "(self)",
    "Session": "(graph, checkpoint=None, *, optimize=True, threads=None)",
    "Session.run": "(self, fetches, feeds=None)",
    "Session.freeze": "(self, outputs)",
    "Probe": "(graph, image, feeds=None)",
    "load_pipeline": "(source, image=None, boxes=None, output=None)",
    "find_pipelines": "(source)",
    "Pipeline.run": "(self, image, boxes=None, labels=None, seed=None, force=None, draws=None, masks=None)",
    "Pipeline.audit": "(self, samples, runs=100, seed=0, executor=None, workers=None)",
    "Sample": "(image, boxes=None, labels=None, masks=None, name=None)",
    "load_samples": "(source, images=None)",
    "load_profile": "(source)",
    "load_profiles": "(source)",
    "Profile.by_scope": "(self, depth=1)",
    "Profile.filter": "(self, pattern='', op='', scope='')",
    "Profile.chart": "(self, kind='op')",
    "Profile.findings": "(self, graph=None)",
    "Profile.save": "(self, path)",
    "measure": "(graph, feeds=None, runs=50, optimize=False, *, threads=None, "
    "shapes=None, outputs=None, checkpoint=None)",
    "compare": "(before, after, by=None)",
    "link": "(graph, profile)",
    "view": "(*things, samples=None)",
    "report": "(*things, path='report.html', samples=None)",
}
OTHER_NAMES = {
    "Audit",
    "Comparison",
    "Node",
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
    owner, _, method = name.partition(".")
    signature = inspect.signature(getattr(getattr(tx, owner), method) if method else getattr(tx, owner))
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    assert str(inspect.Signature(bare)) == SIGNATURES[name]


def test_the_import_loads_nothing_heavy():
    script = "import sys, tfexplore; print({'numpy', 'pandas', 'IPython'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
