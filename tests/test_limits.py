"""Small files that ask for a lot are refused, in a process with little memory and time."""

import gzip
import struct
import subprocess
import sys
import zlib

import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import graph_around

CAPPED = """
import resource, sys
import tfexplore as tx
from tfexplore.samples.images import load_image
tx.load_graph, tx.load_profile
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
file = sys.argv[1]
try:
    {}
except tx.TfExploreError as error:
    print(error)
"""


def png_declaring(side):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)) + chunk(b"IDAT", b"")
    )


HUGE_CONSTANT = b"""node { name: "c" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1
    tensor_shape { dim { size: 1000000 } dim { size: 1000000 } } } } } }"""
DEEP = b'node { name: "n" op: "X" ' + b'attr { key: "k" value { func { ' * 3000 + b"}}}" * 3000 + b"}"
CASES = {
    "unpacked size": (lambda: gzip.compress(bytes(2**24)) * 200, "tx.load_graph(file)", "unpacks to more than"),
    "constant": (lambda: HUGE_CONSTANT, "tx.load_graph(file)['c'].value", "would expand to 4 TB"),
    "nested messages": (lambda: DEEP, "tx.load_graph(file)", "nest deeper"),
    "nested JSON": (lambda: b'{"traceEvents": ' + b"[" * 10**6, "tx.load_profile(file)", "damaged trace"),
    "pixels": (lambda: png_declaring(12_000), "load_image(file)", "limit of 80,000,000 pixels"),
    "file size": (bytes, "open(file, 'wb').truncate(2**32); tx.load_graph(file)", "above the limit of 2.15 GB"),
}


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit(tmp_path, case):
    content, code, message = CASES[case]
    (tmp_path / "file").write_bytes(content())
    result = subprocess.run(
        [sys.executable, "-c", CAPPED.format(code), tmp_path / "file"], capture_output=True, text=True, check=False
    )
    assert message in result.stdout, result.stderr


def test_an_endless_loop(photo):
    def augment(image):
        return tf.while_loop(lambda x: tf.size(x) > 0, lambda x: [x[::-1]], [tf.image.random_brightness(image, 9)])[0]

    with pytest.raises(tx.TfExploreError, match="limit of 10,000 iterations"):
        tx.load_pipeline(graph_around(augment)).run(photo)


def test_nothing_asks_the_network():
    script = """
import sys
sys.addaudithook(lambda event, details: event in ("socket.connect", "socket.getaddrinfo") and print(event, details))
import os, tempfile, tfexplore as tx
with tempfile.TemporaryDirectory() as folder:
    tx.report(tx.examples.imagenet_input, tx.examples.detector_log, path=os.path.join(folder, "r.html"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""
