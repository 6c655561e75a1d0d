"""`same_model` on right pairs across the three languages, and on ports with one planted fault."""

import argparse
import sys
from itertools import combinations

import conjcheck as cc
from tests.claims.manual import SAMENESS_PORTS
from tests.claims.scorecard import Scorecard
from tests.models.ports.faults import FAULTS
from tests.models.ports.forms import FORMS, Pair
from tests.models.restated import RESTATED
from tests.models.restated.restatement import LANGUAGES


def right_pairs(seed: int):
    for name, make in FORMS.items():
        yield "forms", name, make()
    for name, make in RESTATED.items():
        for first, second in combinations(("PyMC", *LANGUAGES), 2):
            restated = make(seed)
            yield "restated", f"{name}, {first} and {second}", Pair(restated.model(first), restated.model(second))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["right", "faults"], metavar="right|faults")
    parser.add_argument("--seed", type=int, default=100, help="of the data and of the comparison")
    options = parser.parse_args()
    scorecard = Scorecard(SAMENESS_PORTS)
    for kind, name, pair in right_pairs(options.seed) if "right" in options.parts else ():
        result = cc.same_model(pair.a, pair.b, names=pair.names, seed=options.seed)
        print(name, result.verdict, result.reason, sep=" | ", file=sys.stderr, flush=True)
        scorecard.add(kind, result.verdict == "agree")
        scorecard.add("false alarm", result.verdict == "disagree")
    for fault in FAULTS if "faults" in options.parts else ():
        result = cc.same_model(*fault.models(options.seed), seed=options.seed)
        is_caught = result.verdict == "disagree"
        is_named = is_caught and result.difference.variables[0].partition("[")[0] == fault.variable
        mark = "named" if is_named else f"NOT {fault.variable}"
        print(*fault[:3], result.verdict, mark, result.reason, sep=" | ", file=sys.stderr, flush=True)
        scorecard.add("caught", is_caught)
        scorecard.add("named", is_named)
        scorecard.add("passed", result.verdict == "agree")
    scorecard.finish()


if __name__ == "__main__":
    main()
