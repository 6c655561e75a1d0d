"""`cc.solve` of ten multilevel models in Stan and in NumPyro, against the same models in PyMC.

Each time is warm, and includes reading the model and all that is compiled for it.
"""

import argparse
import sys

import numpy as np

import conjcheck as cc
from benchmarks.solved.speed import cpu_seconds
from tests.models.restated import RESTATED
from tests.models.restated.multilevel import MULTILEVEL
from tests.models.restated.restatement import LANGUAGES


def timed(name: str, groups: int, language: str, tolerance: float | None) -> float:
    restated = RESTATED[name](0, groups=groups)
    start = cpu_seconds()
    cc.solve(restated.model(language), tolerance)
    return cpu_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=50)
    options = parser.parse_args()
    for language in ("PyMC", *LANGUAGES):
        timed(MULTILEVEL[0], 4, language, 0.02)  # loads all that is imported late

    print("| Tolerance | Language | Median ratio to PyMC | Worst |\n|---|---|--:|--:|")
    for tolerance in (0.02, None):
        ratios = {language: {} for language in LANGUAGES}
        for name in MULTILEVEL:
            seconds = {language: timed(name, options.groups, language, tolerance) for language in ("PyMC", *LANGUAGES)}
            print(name, *(f"{language} {each:.1f} s" for language, each in seconds.items()), file=sys.stderr)
            for language in LANGUAGES:
                ratios[language][name] = seconds[language] / seconds["PyMC"]
        for language, by_model in ratios.items():
            worst = max(by_model, key=by_model.get)
            median = np.median(list(by_model.values()))
            print(f"| {tolerance or 'default'} | {language} | {median:.2f} × | {by_model[worst]:.1f} × ({worst}) |")


if __name__ == "__main__":
    main()
