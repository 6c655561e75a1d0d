"""How often the verdict is wrong, beside two common checks on the same draws. Prints a Markdown table."""

import argparse
import zlib
from collections import Counter

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from benchmarks.scenarios import SCENARIOS
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.checks.draws import Examined, control, examine
from conjcheck.validation.decision.decide import decide
from conjcheck.validation.decision.terms import Policy
from conjcheck.validation.inputs.examples import example_case
from conjcheck.validation.options import Settings
from conjcheck.validation.workflows.pairings import our_pairing
from conjcheck.validation.workflows.sampling import cross_check

SEED = 20261225
BATCH = 50
NUTS_RUNS = 70  # for each built-in case


def fixed_tolerance_fails(posterior: Model, entries: Params) -> bool:
    """Each mean and sd within 5% of the exact one, where that exists."""
    for name, values in entries.items():
        exact = posterior.described[name]
        for found, wanted in ((values.mean(), exact["mean"]), (values.std(), exact["sd"])):
            if wanted is not None and abs(found - wanted) > 0.05 * abs(wanted):
                return True
    return False


def thinned_ks_fails(posterior: Model, entries: Params, judgement: Examined) -> bool:
    """Kolmogorov-Smirnov on each marginal, thinned to its ESS, at 0.001 over all of them."""
    for name, values in entries.items():
        step = int(np.ceil(values.size / judgement.parameters[name].ess_bulk))
        if stats.kstest(values[:, ::step].ravel(), posterior.marginals[name].cdf).pvalue < 0.001 / len(entries):
            return True
    return False


def simulated_batch(name: str, runs: range) -> Counter[str]:
    scenario, tally = SCENARIOS[name], Counter()
    for run in runs:
        rng = np.random.default_rng([SEED, zlib.crc32(name.encode()), run])
        posterior, draws = scenario.posterior, scenario.draws(rng)
        entries = flatten(posterior.variables, draws)
        judgement = examine(ClosedForm(posterior), draws, rng)
        tally.update(
            {
                decide([*judgement.checks, *control(ClosedForm(posterior), judgement, rng)], Policy()).verdict: 1,
                "runs": 1,
            }
        )
        tally["fixed"] += fixed_tolerance_fails(posterior, entries)
        tally["ks"] += thinned_ks_fails(posterior, entries, judgement)
    return tally


def nuts_batch(model: str, runs: range) -> Counter[str]:
    case, tally = example_case(PAIRS[model]), Counter()
    for run in runs:
        record = case.blank_record()
        cross_check(record, our_pairing(case), Settings(), case.generator(SEED + run, "check"))
        tally.update({record.verdict: 1, "runs": 1, "second runs": any(run.careful for run in record.runs)})
    return tally


def share(count: int, runs: int) -> str:
    low, high = stats.binomtest(int(count), runs).proportion_ci()
    return f"{100 * count / runs:.4g}% ({100 * low:.3g} to {100 * high:.4g})"


def simulated_rows(scale: float) -> None:
    for name, scenario in SCENARIOS.items():
        runs = range(max(1, round(scale * scenario.runs)))
        batches = (delayed(simulated_batch)(name, runs[i : i + BATCH]) for i in runs[::BATCH])
        tally = sum(Parallel(-1)(batches), Counter())
        cells = [share(tally[key], len(runs)) for key in ("disagree", "agree")]
        cells += [f"{100 * tally[key] / len(runs):.4g}%" for key in ("fixed", "ks")]
        print(f"| {name} | {len(runs):,} | {' | '.join(cells)} |", flush=True)


def nuts_row(scale: float) -> None:
    runs = range(max(1, round(scale * NUTS_RUNS)))
    tally = sum(Parallel(-1)(delayed(nuts_batch)(model, runs) for model in PAIRS), Counter())
    cells = [share(tally[key], tally["runs"]) for key in ("disagree", "agree")]
    print(f"| real NUTS runs of the {len(PAIRS)} built-in cases | {tally['runs']:,} | {' | '.join(cells)} | | |")
    print(f"\n{tally['second runs']} of the NUTS runs needed a second one.")


def main() -> None:
    parts = {"simulated": simulated_rows, "nuts": nuts_row}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a multiple of the standard number of runs")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    print("| Draws | Runs | `disagree` | `agree` | 5% tolerance fails | Thinned KS fails |\n|" + "---|" * 6)
    for name in arguments.only:
        parts[name](arguments.scale)


if __name__ == "__main__":
    main()
