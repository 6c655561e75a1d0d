"""How often default fits of real models are called usable, and whether a long independent run bears that out.

Each fit is checked as a user would check it. Each model's first fit is also spoilt in four ways, so that some fits are
truly off, and those are held to the same solution. The study also counts the flags on each model's priors.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import arviz as az
import numpy as np

import conjcheck as cc
from tests.claims.manual import USABLE
from tests.claims.scorecard import Scorecard
from tests.models import default_fits, published
from tests.models.judges.journal import Journal

SEEDS = 8
# The errors that are small, as the manual gives them: in a mean, in an sd, and by which an interval may fall short.
LIMITS = {"mean": 0.2, "sd": 0.15, "shortfall": 0.03}
# No usable fit may be off by this multiple of a limit.
TOO_FAR = 1.5
# The sd of a long run is no truth under tails that have this kurtosis, and the answer tells users not to report one.
HEAVY_KURTOSIS = 15


def entries(fit) -> dict[str, np.ndarray]:
    """Each variable's draws, shaped (draw, entry)."""
    return {name: values.reshape(np.prod(values.shape[:2]), -1) for name, values in fit.items()}


def arrays(fit) -> dict[str, np.ndarray]:
    return {name: values.to_numpy().astype(float) for name, values in fit.posterior.items()}


def true_errors(draws: dict, truth: dict) -> dict[str, float]:
    """The worst error of each kind, as a multiple of its limit. No code of conjcheck's is used."""
    worst = dict.fromkeys([*LIMITS, "heavy-tailed sd"], 0.0)
    long_run = entries(truth)
    for name, values in entries(draws).items():
        varies = long_run[name].std(axis=0) > 1e-9
        if not varies.any():
            continue
        values, exact = values[:, varies], long_run[name][:, varies]
        standardised = (exact - exact.mean(axis=0)) / exact.std(axis=0)
        is_heavy = (standardised**4).mean(axis=0) > HEAVY_KURTOSIS
        sd_errors = np.abs(values.std(axis=0) / exact.std(axis=0) - 1) / LIMITS["sd"]
        lower, upper = np.quantile(values, [0.025, 0.975], axis=0)
        errors = {
            "mean": np.abs(values.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0) / LIMITS["mean"],
            "sd": sd_errors[~is_heavy],
            "heavy-tailed sd": sd_errors[is_heavy],
            "shortfall": (0.95 - ((exact >= lower) & (exact <= upper)).mean(axis=0)) / LIMITS["shortfall"],
        }
        worst = {kind: max(worst[kind], float(errors[kind].max(initial=0))) for kind in worst}
    return worst


def is_healthy(fit) -> bool:
    """By the usual rule: no divergences, an R-hat under 1.01, and an ESS over 400 in the bulk and in the tails."""
    table = az.summary(fit, kind="diagnostics", round_to="none").astype(float).dropna(subset="r_hat")
    has_mixed = table["r_hat"].max() < 1.01 and table[["ess_bulk", "ess_tail"]].min().min() > 400
    return bool(has_mixed and not fit.sample_stats["diverging"].sum())


def outcome(result: cc.Result, draws: dict, truth: dict) -> dict:
    errors = true_errors(draws, truth)
    return {"usable": result.usable, "verdict": result.verdict, "basis": result.basis, "said": str(result)} | errors


def of_default_fit(name: str, seed: int, options: argparse.Namespace) -> dict:
    fit = default_fits.default_fit(name, seed, options.data, options.fits)
    truth = arrays(default_fits.long_fit(name, options.data, options.fits))
    model = default_fits.build(name, options.data)
    began = time.process_time()
    result = cc.check(model, fit)
    row = outcome(result, arrays(fit), truth) | {"seconds": time.process_time() - began, "healthy": is_healthy(fit)}
    if seed == 0:
        findings = result.findings()
        row["flagged"] = sorted(set(findings[findings["flagged"]]["topic"]))
    return row


def spoilt(draws: dict, free_names: list[str]) -> dict[str, dict]:
    """The free variables, cut short or with the first entry moved by just over half as much again as is small."""
    free = {name: draws[name] for name in free_names}
    fits = {f"{length} draws": {name: values[:, :length] for name, values in free.items()} for length in (50, 200)}
    name = next((name for name, values in free.items() if values.min() < 0 or values.mean() > 8 * values.std()), None)
    if name is not None:
        first = (slice(None), slice(None), *[0] * (free[name].ndim - 2))
        values = free[name][first]
        changes = {"shifted": values + 0.35 * values.std(), "narrowed": values - 0.25 * (values - values.mean())}
        for change, changed in changes.items():
            fits[change] = free | {name: free[name].copy()}
            fits[change][name][first] = changed
    return fits


def of_spoilt_fits(name: str, options: argparse.Namespace) -> dict[str, dict]:
    model = default_fits.build(name, options.data)
    truth = arrays(default_fits.long_fit(name, options.data, options.fits))
    draws = arrays(default_fits.default_fit(name, 0, options.data, options.fits))
    fits = spoilt(draws, [variable.name for variable in model.free_RVs])
    result = cc.check(model, fits, advice=False)
    return {change: outcome(result[change], fit, truth) for change, fit in fits.items()}


def worst(row: dict) -> float:
    return max(row[kind] for kind in LIMITS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=default_fits.NAMES, help="the models, if not all")
    parser.add_argument("--data", type=Path, default=published.SHARED, help="the folder of the public data sets")
    parser.add_argument("--fits", type=Path, help="a folder to keep the fits in, and to take them from")
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    scorecard = Scorecard(USABLE)
    if not options.data.is_dir():
        print(f"The real models are left out: the public data sets are not in {options.data}", file=sys.stderr)
        scorecard.finish()
    warnings.simplefilter("ignore")
    journal = Journal(options.journal)

    print("| Fits | Runs | Usable | `agree` | Truly off | Of those, usable | Off by half as much again | Usable |")
    kinds: dict[str, list[dict]] = {"healthy": [], "other default": [], "spoilt": []}
    for name in options.names:
        for seed in range(SEEDS):
            row = journal.once(f"{name} {seed}", of_default_fit, name, seed, options)
            kinds["healthy" if row["healthy"] else "other default"].append(row)
            if "flagged" in row:
                for topic in ("prior predictive", "conflict", "sensitivity"):
                    scorecard.add(topic, topic in row["flagged"])
        kinds["spoilt"] += journal.once(f"{name} spoilt", of_spoilt_fits, name, options).values()
    for kind, rows in kinds.items():
        counts = [len(rows), sum(row["usable"] is True for row in rows), sum(row["verdict"] == "agree" for row in rows)]
        for multiple in (1, TOO_FAR):
            off = [row for row in rows if worst(row) > multiple]
            counts += [len(off), sum(row["usable"] is True for row in off)]
        print(f"| {kind} | {' | '.join(map(str, counts))} |")
        for row in rows:
            scorecard.add("too far", row["usable"] is True and worst(row) > TOO_FAR)
    for row in kinds["healthy"]:
        scorecard.add("false alarm", not row["usable"] and worst(row) <= 1)
    seconds = [row["seconds"] for row in kinds["healthy"] + kinds["other default"]]
    print(f"A check took {np.median(seconds):.1f} CPU seconds in the median, and at most {max(seconds):.0f}.")
    scorecard.finish()


if __name__ == "__main__":
    main()
