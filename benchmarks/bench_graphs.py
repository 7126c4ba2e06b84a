from collections.abc import Iterator

from google.protobuf import text_format

import tfexplore as tx
from benchmarks.harness import Result, corpus, median_ms
from tfexplore import protos


def results() -> Iterator[Result]:
    path = corpus("core/ssd_train.pbtxt")
    text = path.read_text()
    ours, parse = median_ms(
        lambda: tx.load_graph(path).nodes, lambda: text_format.Parse(text, protos.new("GraphDef")), repeats=3
    )
    yield Result("SSD text graph to `nodes`, against `text_format.Parse` alone", ours, parse, "ms", at_most=0.25)
