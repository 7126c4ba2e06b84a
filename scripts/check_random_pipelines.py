"""Runs `check` on randomly composed pipelines, half of which have a mistake, and counts its verdicts.

Usage: python -m scripts.check_random_pipelines [COUNT] [FIRST_SEED]
"""

import sys
from collections import Counter

from tests.augment.checks.random_pipelines import Recipe, outcome


def main(count: int = 500, first_seed: int = 0) -> None:
    verdicts = Counter[str]()
    for seed in range(first_seed, first_seed + count):
        try:
            verdict, findings = outcome(seed)
            messages = findings["message"].tolist()
        except Exception as error:  # A crash is one of the results that are counted.
            verdict, messages = "crash", [repr(error)]
        verdicts[verdict] += 1
        if verdict not in ("found", "passed"):
            print(f"Seed {seed}: {verdict}", Recipe.random(seed), *messages, sep="\n  ", flush=True)
    print(dict(verdicts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
