"""python -m benchmarks [GROUP...] prints a Markdown table."""

import importlib
import os
import sys
from pathlib import Path

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

if __name__ == "__main__":
    groups = sys.argv[1:] or sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    print("| Measure | tfexplore | Baseline | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for group in groups:
        for result in importlib.import_module(f"benchmarks.bench_{group}").results():
            print(result.row(), flush=True)
