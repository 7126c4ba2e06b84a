from collections.abc import Iterator

import pandas as pd

import tfexplore as tx
from benchmarks.harness import Result, corpus, median_ms


def results() -> Iterator[Result]:
    path = corpus("core/ssd_benchmark.log")

    def bare_split() -> pd.DataFrame:
        return pd.DataFrame([line.split("\t") for line in path.read_text().splitlines() if "%" in line])

    ours, bare = median_ms(lambda: tx.load_profile(path), bare_split, repeats=25)
    yield Result("Loading the SSD log, against a bare split into a DataFrame", ours, bare, "ms", at_most=5)
