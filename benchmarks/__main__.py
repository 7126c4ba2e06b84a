"""Run the benchmarks and print a Markdown table. Usage: python -m benchmarks [GROUP...]"""

import importlib
import os
import subprocess
import sys
from pathlib import Path

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"


def print_rows(group: str) -> None:
    for result in importlib.import_module(f"benchmarks.bench_{group}").results():
        print(result.row(), flush=True)


if __name__ == "__main__":
    groups = sys.argv[1:] or sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    print("| Measure | tfexplore | Baseline | Ratio | Interval | Target |\n" + "| --- " * 6 + "|", flush=True)
    for group in groups:
        # Each group gets its own process. Memory left by one group could otherwise hide a leak in the next.
        code = "import sys; from benchmarks.__main__ import print_rows; print_rows(sys.argv[1])"
        subprocess.run([sys.executable, "-c", code, group], check=True)
