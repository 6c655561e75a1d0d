"""Solves chosen models of the zoo, and prints how each went."""

import argparse
from fnmatch import fnmatchcase

from tests.models.judges.zoo import examine
from tests.models.zoo import FAMILIES

parser = argparse.ArgumentParser(prog="python -m benchmarks.solved", description=__doc__, epilog=", ".join(FAMILIES))
parser.add_argument("models", nargs="+", metavar="GLOB[:SEED]")
faults = 0
for pattern, _, seed in (argument.partition(":") for argument in parser.parse_args().models):
    for name in [name for name in FAMILIES if fnmatchcase(name, pattern)] or parser.error(f"no model is {pattern}"):
        outcome = examine(FAMILIES[name], int(seed or 0))
        print(outcome, flush=True)
        faults += len(outcome.faults)
raise SystemExit(bool(faults))
