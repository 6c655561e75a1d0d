"""How often the verdict is wrong. Prints Markdown tables."""

import argparse
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import conjcheck as cc
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solution import Solution
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.front_ends.solving import SolvedDensity
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.checks.draws.examine import Examined, control, examine
from conjcheck.validation.checks.invariance.against_density import BESIDE_REFERENCE, check_against_density
from conjcheck.validation.checks.invariance.probe import probe_density
from conjcheck.validation.decision.decide import decide
from conjcheck.validation.decision.terms import Evidence, Policy
from conjcheck.validation.inputs.examples import built_in_case
from conjcheck.validation.options import Settings
from conjcheck.validation.stages.judge import judge
from conjcheck.validation.stages.solve import solve
from tests.claims.manual import ERROR_RATES
from tests.claims.scorecard import Scorecard
from tests.models.draws import real_samplers
from tests.models.draws.scenarios import MEAN, SCENARIOS, normal

SEED = 20261225
BATCH = 50
WITH_BASELINES = 300  # the first runs of each row
LAGS = (-0.97, -0.9, -0.5, 0, 0.5, 0.9)
RESOLUTION_RUNS = 200
REAL_RUNS = 40
WRONG_RUNS = 5
NUTS_RUNS = 3  # for each built-in case

type Tally = Counter[Any]


def generator(name: str, run: int) -> np.random.Generator:
    return np.random.default_rng([SEED, zlib.crc32(name.encode()), run])


def judged(reference: Reference, draws: Params, rng: np.random.Generator) -> tuple[str, Examined]:
    """As `compare` judges, but with the control, which can only withhold a verdict, kept for disagreements."""
    examined = examine(reference, Drawn(dict(draws)), rng)
    checks = examined.checks
    if isinstance(reference, Solution):
        model = SolvedDensity(reference)
        most_draws = BESIDE_REFERENCE.most_draws
        probe = probe_density(model, Drawn(dict(draws)), examined.parameters, most_draws, rng.spawn(1)[0])
        checks = [*checks, *check_against_density(probe, BESIDE_REFERENCE).checks]
    if (verdict := decide(checks, Policy()).verdict) == "disagree":
        verdict = decide([*checks, *control(reference, examined, rng)], Policy()).verdict
    return verdict, examined


def fixed_tolerance_fails(posterior: Reference, entries: Params) -> bool:
    """Each mean and sd within 5% of the exact one, where that exists."""
    for name, values in entries.items():
        exact = posterior.described[name]
        for estimate, wanted in ((values.mean(), exact["mean"]), (values.std(), exact["sd"])):
            if wanted is not None and abs(estimate - wanted) > 0.05 * abs(wanted):
                return True
    return False


def thinned_ks_fails(posterior: Reference, entries: Params, judgement: Examined) -> bool:
    """Kolmogorov-Smirnov on each marginal, thinned to its ESS, at 0.001 over all of them."""
    for name, values in entries.items():
        step = int(np.ceil(values.size / judgement.parameters[name].ess_bulk))
        if stats.kstest(values[:, ::step].ravel(), posterior.marginals[name].cdf).pvalue < 0.001 / len(entries):
            return True
    return False


def simulated_batch(name: str, runs: range) -> Tally:
    scenario = SCENARIOS[name]
    tally = Counter()
    reference = ClosedForm(scenario.posterior)
    for run in runs:
        draws = scenario.draws(rng := generator(name, run))
        verdict, examined = judged(reference, draws, rng)
        tally[verdict] += 1
        if run < WITH_BASELINES:
            tally["fixed"] += fixed_tolerance_fails(reference, reference.entries(draws))
            tally["ks"] += thinned_ks_fails(reference, reference.entries(draws), examined)
    return tally


def resolution_batch(lag_one: float, runs: range) -> Tally:
    """Each run states its resolutions, and fresh draws are then spoilt by exactly those."""
    reference = ClosedForm(MEAN)
    tally = Counter()
    for run in runs:
        rng = generator(f"lag {lag_one}", run)
        verdict, examined = judged(reference, normal(rng, lag_one), rng)
        mean, sd = (Evidence(examined.checks).value(name) for name in ("resolution", "sd resolution"))
        tally.update({"correct": verdict == "agree", "resolution": mean, "sd resolution": sd})
        faults = {"mean": {"shift": mean}, "wide": {"stretch": 1 + sd}, "narrow": {"stretch": 1 - sd}}
        for name, fault in faults.items():
            checks = examine(reference, Drawn(normal(rng, lag_one, **fault)), rng).checks
            tally[name] += decide(checks, Policy()).verdict == "agree"
    return tally


def real_batch(sampler: str, power: float, runs: range) -> Tally:
    tally = Counter()
    for run in runs:
        handed = real_samplers.SAMPLERS[sampler](generator(f"{sampler} {power}", run), power)
        for name, (draws, options) in handed.items():
            tally[name, cc.compare(real_samplers.POSTERIOR, draws, **options).verdict] += 1
    return tally


def nuts_batch(model: str, runs: range) -> Tally:
    case = built_in_case(model)
    posterior = solve(case, Settings())
    tally = Counter()
    for run in runs:
        judgement = judge(case, posterior, None, Settings(seed=SEED + run))
        tally.update({judgement.conclusion.verdict: 1, "second runs": any(run.careful for run in judgement.runs)})
    return tally


def share(count: int, runs: int) -> str:
    low, high = stats.binomtest(int(count), runs).proportion_ci()
    return f"{100 * count / runs:.4g}% ({100 * low:.3g} to {100 * high:.4g})"


def show(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*titles: str) -> None:
    print()
    show(*titles)
    print("|" + "---|" * len(titles))


class Study:
    def __init__(self, scale: float, jobs: int) -> None:
        self.scale = scale
        self.pool = Parallel(jobs)
        self.scorecard = Scorecard(ERROR_RATES)

    def tally(self, batch: Callable[..., Tally], *arguments: Any, runs: int) -> tuple[Tally, int]:
        every = range(max(1, round(self.scale * runs)))
        parts = self.pool(delayed(batch)(*arguments, every[i : i + BATCH]) for i in every[::BATCH])
        return sum(parts, Counter()), len(every)

    def simulated(self) -> None:
        header("Draws", "Runs", "`disagree`", "`agree`", "5% tolerance fails", "Thinned KS fails")
        alarms = correct = 0
        for name, scenario in SCENARIOS.items():
            tally, runs = self.tally(simulated_batch, name, runs=scenario.runs)
            baselines = (f"{100 * tally[key] / min(runs, WITH_BASELINES):.3g}%" for key in ("fixed", "ks"))
            show(name, f"{runs:,}", share(tally["disagree"], runs), share(tally["agree"], runs), *baselines)
            for verdict in ("disagree", "agree"):
                self.scorecard.add((name, verdict), tally[verdict], runs)
            if scenario.is_correct:
                alarms += tally["disagree"]
                correct += runs
        self.scorecard.add("false alarms", alarms, correct)
        print(f"\nFalse alarms: {alarms} in {correct:,} correct runs, {share(alarms, correct)}.")

    def resolutions(self) -> None:
        header("Lag-1 autocorrelation", "Resolutions", "Correct", "Mean off", "sd too large", "sd too small")
        for lag_one in LAGS:
            tally, runs = self.tally(resolution_batch, lag_one, runs=RESOLUTION_RUNS)
            stated = f"{tally['resolution'] / runs:.2g} sd, {100 * tally['sd resolution'] / runs:.2g}%"
            show(lag_one, stated, *(f"{100 * tally[key] / runs:.3g}%" for key in ("correct", "mean", "wide", "narrow")))
            for distortion in ("mean", "wide", "narrow"):
                self.scorecard.add((lag_one, distortion), tally[distortion], runs)
            if (lag_one, "correct") in ERROR_RATES:
                self.scorecard.add((lag_one, "correct"), tally["correct"], runs)

    def real(self) -> None:
        header("Sampler", "Runs", "`agree`", "`disagree`", "Biased runs", "`agree`", "`disagree`")
        for sampler in real_samplers.SAMPLERS:
            rows = defaultdict(list)
            for power, planned in ((1, REAL_RUNS), (real_samplers.WRONG_POWER, WRONG_RUNS)):
                tally, runs = self.tally(real_batch, sampler, power, runs=planned)
                for name in dict.fromkeys(name for name, _ in tally):
                    rows[name] += [runs, tally[name, "agree"], tally[name, "disagree"]]
            for name, cells in rows.items():
                show(name, *cells)
                runs, agree, disagree, biased_runs, biased_agree, biased_disagree = cells
                self.scorecard.add((name, "agree"), agree, runs)
                self.scorecard.add(("real", "disagree"), disagree, runs)
                self.scorecard.add(("biased", "agree"), biased_agree, biased_runs)
                self.scorecard.add(("biased", "disagree"), biased_disagree, biased_runs)

    def nuts(self) -> None:
        runs = range(max(1, round(self.scale * NUTS_RUNS)))
        tally = sum(self.pool(delayed(nuts_batch)(model, runs) for model in PAIRS), Counter())
        print(
            f"\nOf {len(runs) * len(PAIRS):,} NUTS runs of the built-in cases, {tally['agree']:,} agree and "
            f"{tally['disagree']:,} disagree; {tally['second runs']} needed a second run."
        )


def main() -> None:
    parts = ["simulated", "resolutions", "real", "nuts"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a multiple of the standard number of runs")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    study = Study(arguments.scale, arguments.jobs)
    for part in arguments.only:
        getattr(study, part)()
    study.scorecard.finish()


if __name__ == "__main__":
    main()
