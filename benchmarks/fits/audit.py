"""The audit, on every distribution that PyMC has and on planted faults: `python -m benchmarks.fits.audit [SEEDS]`."""

import sys
import warnings
from collections import defaultdict

from tests.models.faults.distributions import DISTRIBUTIONS, stock
from tests.models.faults.planted import FAULTS, planted
from tests.models.judges.audit import audits, blamed


def main(seeds: int) -> None:
    outcomes = defaultdict(list)
    for name in DISTRIBUTIONS:
        try:
            found = audits(stock(name), seeds)
        except (ImportError, RuntimeError) as error:
            outcomes[f"cannot run here: {error}"].append(name)
            continue
        said = [
            [*(c.detail for c in a.checks if c.detail), *(f.sentence for f in a.findings), *a.unchecked] for a in found
        ]
        outcomes[
            f"{sum(map(bool, said))} of {len(said)}: {next(filter(None, said))}" if any(said) else "passed"
        ].append(name)
    for outcome, names in outcomes.items():
        print(f"{len(names)} ({', '.join(names)}): {outcome}\n", flush=True)
    print("| Fault | Audits | Blamed on that variable alone |\n|---|--:|--:|")
    for kind, faults in FAULTS.items():
        named = []
        for name, fault in faults.items():
            for observed in (True, False):
                named += (
                    own := [blamed(audit) == ["x"] for audit in audits(planted(*fault, observed=observed), seeds)]
                )
                if not all(own):
                    print(f"missed {own.count(False)}: {name}, {observed=}", file=sys.stderr)
        print(f"| {kind} | {len(named)} | {sum(named)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
