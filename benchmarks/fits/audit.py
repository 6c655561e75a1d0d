"""The audit, on every distribution that PyMC has and on planted faults: `python -m benchmarks.fits.audit [SEEDS]`."""

import sys
import warnings
from collections import defaultdict

from conjcheck.validation.checks.audit.overall import Audit
from tests.claims.manual import AUDIT
from tests.claims.scorecard import Scorecard
from tests.models.faults.distributions import DISTRIBUTIONS, stock
from tests.models.faults.planted import FAULTS, planted
from tests.models.judges.audit import audits, blamed

# The distributions that the manual says have a real fault in PyMC.
FAULTY = ("ICAR", "CAR")
# The one that cannot run without another package.
NEEDS_A_PACKAGE = "PolyaGamma"


def remarks(audit: Audit) -> list[str]:
    """Returns all that an audit objects to or could not check. A distribution passes if there is nothing."""
    details = [check.detail for check in audit.checks if check.detail]
    return [*details, *(finding.sentence for finding in audit.findings), *audit.unchecked]


def stock_distributions(seeds: int, scorecard: Scorecard) -> None:
    names_by_outcome = defaultdict(list)
    for name in DISTRIBUTIONS:
        try:
            by_seed = [remarks(audit) for audit in audits(stock(name), seeds)]
        except (ImportError, RuntimeError) as error:
            names_by_outcome[f"cannot run here: {error}"].append(name)
            if name != NEEDS_A_PACKAGE:
                scorecard.add("sound", True)
            continue
        objections = [said for said in by_seed if said]
        outcome = f"{len(objections)} of {len(by_seed)}: {objections[0]}" if objections else "passed"
        names_by_outcome[outcome].append(name)
        if name in FAULTY:
            scorecard.add("faulty", not by_seed[0])
        elif name != NEEDS_A_PACKAGE:
            scorecard.add("sound", bool(by_seed[0]))
    for outcome, names in names_by_outcome.items():
        print(f"{len(names)} ({', '.join(names)}): {outcome}\n", flush=True)


def planted_faults(seeds: int, scorecard: Scorecard) -> None:
    print("| Fault | Audits | Blamed on that variable alone |\n|---|--:|--:|")
    for kind, faults in FAULTS.items():
        outcomes = []
        for name, fault in faults.items():
            for observed in (True, False):
                is_blamed = [blamed(audit) == ["x"] for audit in audits(planted(*fault, observed=observed), seeds)]
                outcomes += is_blamed
                scorecard.add("missed", not is_blamed[0])
                if not all(is_blamed):
                    print(f"missed {is_blamed.count(False)}: {name}, {observed=}", file=sys.stderr)
        print(f"| {kind} | {len(outcomes)} | {sum(outcomes)} |", flush=True)
        scorecard.add("blamed", sum(outcomes), len(outcomes))


def main(seeds: int) -> None:
    scorecard = Scorecard(AUDIT)
    stock_distributions(seeds, scorecard)
    planted_faults(seeds, scorecard)
    scorecard.finish()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
