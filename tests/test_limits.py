"""Small files that would need too much memory or time are rejected. The cases run in a process with low limits."""

import gzip
import struct
import subprocess
import sys
import zlib

import pytest
import tensorflow as tf
from PIL import Image

import tfexplore as tx
from tests.truth import graph_around

SCRIPT_WITH_LIMITS = """
import resource, sys
import tfexplore as tx
from tfexplore.samples.images import load_image
tx.load_graph, tx.load_profile, tx.load_pipeline, tx.Session
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
file = sys.argv[1]
try:
    {}
except tx.TfExploreError as error:
    print(error)
"""


def png_with_declared_size(side):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)) + chunk(b"IDAT", b"")
    )


HUGE_CONSTANT = b"""node { name: "c" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1
    tensor_shape { dim { size: 1000000 } dim { size: 1000000 } } } } } }"""
DEEP = b'node { name: "n" op: "X" ' + b'attr { key: "k" value { func { ' * 3000 + b"}}}" * 3000 + b"}"


def doubling_calls():
    """Return a graph with 25 functions, each of which calls the next one twice."""
    text = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
    text += '\nnode { name: "y" op: "f0" input: "x" }\nnode { name: "r" op: "RandomUniform" }\nlibrary {'
    for number in range(25):
        op = f"f{number + 1}" if number < 24 else "Relu"
        text += f"""function {{ signature {{ name: "f{number}" input_arg {{ name: "i" type: DT_FLOAT }}
            output_arg {{ name: "o" type: DT_FLOAT }} }} node_def {{ name: "a" op: "{op}" input: "i" }}
            node_def {{ name: "b" op: "{op}" input: "a:o:0" }} ret {{ key: "o" value: "b:o:0" }} }}"""
    return f"{text}\n}}".encode()


CASES = {
    "calls": (doubling_calls, "tx.load_pipeline(file)", "1,000,000"),
    "calls in a Session": (doubling_calls, "tx.Session(file).run('y', {'x': 1.0})", "1,000,000"),
    "constant in a Session": (lambda: HUGE_CONSTANT, "tx.Session(file).run('c')", "4 TB"),
    "unpacked size": (lambda: gzip.compress(bytes(2**24)) * 200, "tx.load_graph(file)", "2.15 GB"),
    "constant": (lambda: HUGE_CONSTANT, "tx.load_graph(file)['c'].value", "4 TB"),
    "nested messages": (lambda: DEEP, "tx.load_graph(file)", "100"),
    "nested JSON": (lambda: b'{"traceEvents": ' + b"[" * 10**6, "tx.load_profile(file)", "trace"),
    "pixels": (lambda: png_with_declared_size(12_000), "load_image(file)", "80,000,000"),
    "file size": (bytes, "open(file, 'wb').truncate(2**32); tx.load_graph(file)", "2.15 GB"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_input_above_a_limit_is_rejected(tmp_path, case):
    content, code, mentioned = CASES[case]
    (tmp_path / "file").write_bytes(content())
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT_WITH_LIMITS.format(code), tmp_path / "file"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert mentioned in result.stdout, result.stderr


def test_the_limit_on_pixels_can_be_raised(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert tx.Sample(tx.examples.cat).loaded().image.shape == (300, 451, 3)  # Pillow's limit is raised to match ours.


def test_the_stepper_runs_a_large_image_at_full_size_and_keeps_a_smaller_copy(detector_pipeline, monkeypatch, photo):
    monkeypatch.setattr(tx.limits, "VIEWED_PIXELS", 2400)
    sample = tx.Sample(photo, [[0.1, 0.1, 0.3, 0.3], [0.5, 0.6, 0.9, 0.9]])
    stepper = tx.view(detector_pipeline, samples=sample)
    assert stepper.trace.steps[0].image.shape == (40, 60, 3)
    assert stepper.panel.run["steps"][0]["about"].startswith("80×120×3")
    for seed in range(12):
        stepper.reseed(seed)
        real = detector_pipeline.run(sample, seed=seed)
        assert [step.window for step in stepper.trace.steps] == [step.window for step in real.steps]
        assert stepper.trace.boxes.tolist() == real.boxes.tolist()


@pytest.mark.slow
def test_an_endless_loop(photo):
    def augment(image):
        return tf.while_loop(lambda x: tf.size(x) > 0, lambda x: [x[::-1]], [tf.image.random_brightness(image, 9)])[0]

    with pytest.raises(tx.TfExploreError, match="10,000"):
        tx.load_pipeline(graph_around(augment)).run(photo)


def test_a_report_does_not_use_the_network():
    script = """
import sys
sys.addaudithook(lambda event, details: event in ("socket.connect", "socket.getaddrinfo") and print(event, details))
import os, tempfile, tfexplore as tx
with tempfile.TemporaryDirectory() as folder:
    tx.report(tx.examples.imagenet_input, tx.examples.detector_log, path=os.path.join(folder, "r.html"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""
