"""`same_model` of models with about 1,000 parameters, against one default `pm.sample` of the same model.

Each time is CPU time, warm, and includes reading the models and all that is compiled for them.
"""

import logging
import resource
import time
from itertools import combinations

import pymc as pm

import conjcheck as cc
from tests.models.restated import RESTATED
from tests.models.restated.restatement import LANGUAGES

# By model, the groups that give it about 1,000 parameters.
GROUPS = {"varying-intercepts": 1000, "varying-slopes": 500, "gamma-poisson": 1000, "logistic-random-intercepts": 1000}


def cpu_seconds(function, *arguments, **keywords):
    start = time.process_time()
    result = function(*arguments, **keywords)
    return time.process_time() - start, result


def fit(model) -> None:
    pm.sample(model=model, chains=4, cores=1, progressbar=False, random_seed=0, compute_convergence_checks=False)


def main() -> None:
    logging.getLogger("pymc").setLevel(logging.ERROR)
    small = RESTATED["varying-intercepts"](0)
    for language in LANGUAGES:
        cc.same_model(small.model("PyMC"), small.model(language))  # loads all that is imported late
    seconds = {}
    for name, groups in GROUPS.items():
        restated = RESTATED[name](0, groups=groups)
        for first, second in combinations(("PyMC", *LANGUAGES), 2):
            taken, result = cpu_seconds(cc.same_model, restated.model(first), restated.model(second))
            assert result.verdict == "agree", result.reason
            seconds[name, f"{first} and {second}"] = taken
        with restated.model("PyMC") as wrong:
            pm.Potential("another prior", -(wrong.free_RVs[0] ** 2).sum())
        taken, result = cpu_seconds(cc.same_model, wrong, restated.model("Stan"))
        assert result.verdict == "disagree", result.reason
        seconds[name, "PyMC with a wrong prior, and Stan"] = taken
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    fit(small.model("PyMC"))
    print("| Model | Pair | CPU seconds | Ratio to one fit |\n|---|---|--:|--:|")
    for name, groups in GROUPS.items():
        baseline, _ = cpu_seconds(fit, RESTATED[name](0, groups=groups).model("PyMC"))
        for (model, pair), taken in seconds.items():
            if model == name:
                print(f"| {name} | {pair} | {taken:.1f} | {taken / baseline:.2f} × |")
    print(f"\nThe process reached {gigabytes:.2f} GB before any fit.")


if __name__ == "__main__":
    main()
