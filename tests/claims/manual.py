"""What docs/accuracy.md claims of each study in benchmarks/, under the keys by which the study counts.

A wrong number, or `agree` for wrong draws, is `Never`. A false alarm has a small rate by design, so its count is
`Measured`, unless the manual says "none". Rows of too few runs to be refuted alone are pooled.
"""

from collections.abc import Hashable

from tests.claims.scorecard import AtMost, Claim, Measured, Never

type Claims = dict[Hashable, Claim]


def _of_simulated_chains() -> Claims:
    # The scenario, its runs, how many are `disagree` and `agree`, and the manual's cells for those two.
    correct = [
        ("correct, normal, 4 × 1,000", 45_000, 1, 44_841, "0.002222% (0.0000563 to 0.01238) | 99.647%"),
        ("correct, gamma", 1000, 0, 998, "0% (0 to 0.3682) | 99.8%"),
        ("correct, autocorrelation 0.9", 1500, 0, 505, "0% (0 to 0.2456) | 33.67%"),
        ("correct, autocorrelation −0.9", 1500, 0, 1496, "0% (0 to 0.2456) | 99.73%"),
        ("correct, no finite variance", 1000, 0, 998, "0% (0 to 0.3682) | 99.8%"),
        ("correct, 50 parameters", 50, 0, 50, "0% (0 to 7.112) | 100%"),
    ]
    wrong = [
        "mean off by 0.15 sd",
        "sd 10% too large",
        "sd 10% too small",
        "outer 2% of each tail missing",
        "correlation 0.45 for 0.3",
        "right moments and tails, wrong shape",
        "right marginals and correlation, wrong dependence",
    ]
    claims: Claims = {}
    for name, runs, disagree, agree, cells in correct:
        row = f"| {name} | {runs:,} | {cells}"
        claims[name, "disagree"] = Measured(f"{name}: `disagree`", row, disagree, runs, "more")
        claims[name, "agree"] = Measured(f"{name}: `agree`", row, agree, runs, "fewer")
    for name in wrong:
        row = f"| {name} | 300 | 100% (98.8 to 100) | 0%"
        claims[name, "disagree"] = Measured(f"{name}: `disagree`", row, 300, 300, "fewer")
        claims[name, "agree"] = Never(f"{name}: `agree`", row)
    quote = "1 of 50,050 correct runs was a false alarm"
    claims["false alarms"] = Measured("all correct runs: `disagree`", quote, 1, 50_050, "more")
    return claims


def _of_resolutions() -> Claims:
    claims: Claims = {}
    promise = "the share called `agree`, which should be at most 5% for distorted chains"
    distortions = {"mean": "mean off", "wide": "sd too large", "narrow": "sd too small"}
    for lag in (-0.97, -0.9, -0.5, 0, 0.5, 0.9):
        for key, distortion in distortions.items():
            claims[lag, key] = AtMost(f"lag {lag}, {distortion} by the resolution: `agree`", promise, 0.05)
    # How many of 200 correct runs agree. None does at −0.97, which cannot get worse.
    correct = [
        (-0.9, 198, "0.057 sd, 14% | 99%"),
        (-0.5, 200, "0.057 sd, 5.4% | 100%"),
        (0, 199, "0.057 sd, 4.2% | 99.5%"),
        (0.5, 199, "0.099 sd, 5.4% | 99.5%"),
        (0.9, 60, "0.26 sd, 13% | 30%"),
    ]
    for lag, agree, cells in correct:
        row = f"| {lag} | {cells} |"
        claims[lag, "correct"] = Measured(f"lag {lag}, correct: `agree`", row, agree, 200, "fewer")
    return claims


def _of_real_samplers() -> Claims:
    # How many of 40 correct runs agree.
    samplers = {
        "emcee, 32 × 2,000": 39,
        "MALA, 1,024 × 50": 40,
        "parallel tempering, 4 × 2,500": 40,
        "dynesty, weighted": 40,
        "dynesty, resampled": 39,
    }
    claims: Claims = {}
    rows = []
    for name, agree in samplers.items():
        rows.append(f"| {name} | 40 | {agree} | 0 | 5 | 0 | 5 |")
        claims[name, "agree"] = Measured(f"{name}: `agree`", rows[-1], agree, 40, "fewer")
    table = "\n".join(rows)
    claims["real", "disagree"] = Measured("real samplers: `disagree`", table, 0, 200, "more")
    claims["biased", "agree"] = Never("biased real samplers: `agree`", table)
    claims["biased", "disagree"] = Measured("biased real samplers: `disagree`", table, 25, 25, "fewer")
    return claims


ERROR_RATES = _of_simulated_chains() | _of_resolutions() | _of_real_samplers()

_ZOO = "| **All** | 336 | 14 | | 322 of 322 | 0 |"
_HARD_FOR_NUTS = """
| Centred eight schools | 10 | 0 | 4 | 6 |
| Two modes, one missed | 7 | 0 | 0 | 7 |
| Two modes, with chains stuck in each | 3 | 0 | 3 | 0 |
"""
_EASY_FOR_NUTS = "| Easy for NUTS: logistic, censored Weibull, gamma-Poisson hierarchy | 30 | 30 | 0 | 0 |"
SOLVED_STUDY: Claims = {
    "faults": Never("a model has a fault", _ZOO),
    "refused": Measured("a model is refused", _ZOO, 14, 336, "more"),
    "quadrature": Never(
        "a textbook model is refused, or over 2e-6 from quadrature",
        "Seven textbook models match independent quadrature to 2e-6",
    ),
    ("hard", "agree"): Never("hard for NUTS: `agree`", _HARD_FOR_NUTS),
    ("hard", "disagree"): Measured("hard for NUTS: `disagree`", _HARD_FOR_NUTS, 13, 20, "fewer"),
    ("easy", "agree"): Measured("easy for NUTS: `agree`", _EASY_FOR_NUTS, 30, 30, "fewer"),
    ("easy", "disagree"): Measured("easy for NUTS: `disagree`", _EASY_FOR_NUTS, 0, 30, "more"),
}

_HUNT = "| 510 | 15 | 68 | 13, nine for a point mass | 0 |"
SOLVED_HUNT: Claims = {
    "wrong": Never("an answer is wrong", _HUNT),
    "refused": Measured("a proper posterior is refused", _HUNT, 13, 606, "more"),
    "exact": Measured("an answer is right and exact", _HUNT, 510, 606, "fewer"),
}

_FORCED = (
    "319 models with exact ones | One was refused. `error` covered the truth in 318 of 318, and the evidence's error "
    "in 302 of 302."
)
WEIGHTED_HONESTY: Claims = {
    "refused": Measured("a model is refused", _FORCED, 1, 319, "more"),
    "cdf": Measured("`error` covers every CDF", _FORCED, 318, 318, "fewer"),
    "evidence": Measured("the evidence's error covers it", _FORCED, 302, 302, "fewer"),
}

_ANSWERS = "One was refused. Against an independent quadrature, every CDF, summary and evidence passed."
_EXACT_DRAWS = "Of exact draws, 176 `agree` and 3 are `inconclusive`."
_SPOILED_DRAWS = "Of spoiled draws, 160 are `disagree` and 19 are `inconclusive`."
WEIGHTED_HUNT: Claims = {
    "wrong": Never("an answer is wrong", _ANSWERS),
    "refused": Measured("a model is refused", _ANSWERS, 1, 180, "more"),
    ("exact", "agree"): Measured("exact draws: `agree`", _EXACT_DRAWS, 176, 179, "fewer"),
    ("exact", "disagree"): Never("exact draws: `disagree`", _EXACT_DRAWS),
    ("spoiled", "agree"): Never("spoiled draws: `agree`", _SPOILED_DRAWS),
    ("spoiled", "disagree"): Measured("spoiled draws: `disagree`", _SPOILED_DRAWS, 160, 179, "fewer"),
}

_POSTERIORDB = "| 11 models from posteriordb | All lie within 2.8 standard errors of the reference draws. |"
_TEXTBOOKS = "| 27 textbook models, against 16,000 NUTS draws each | 24 `agree`, and 3 are `inconclusive`. |"
_NONLINEAR = "18 simulated models of the nonlinear kinds, against the same | 14 `agree`, and 4 are `inconclusive`."
WEIGHTED_REAL: Claims = {
    "near": Measured("posteriordb: within 2.8 standard errors", _POSTERIORDB, 11, 11, "fewer"),
    "far": Never("posteriordb: over 4 standard errors off", _POSTERIORDB),
    ("textbook", "agree"): Measured("textbook models: `agree`", _TEXTBOOKS, 24, 27, "fewer"),
    ("textbook", "disagree"): Never("textbook models: `disagree`", _TEXTBOOKS),
    ("nonlinear", "agree"): Measured("nonlinear models: `agree`", _NONLINEAR, 14, 18, "fewer"),
    ("nonlinear", "disagree"): Never("nonlinear models: `disagree`", _NONLINEAR),
}

_CORRECT = (
    "| 1,480 correct runs, against 37 weighted references (`verdicts --references 37`) | None is `disagree`, and 3 are "
    "`inconclusive`. |"
)
_SHIFTED = "| 37 runs with a mean off by 0.15 sd | All are `disagree`. |"
_FUNNEL = "| 10 default NUTS runs on a centred logistic funnel | 5 are `disagree`, and 5 are `inconclusive`. |"
WEIGHTED_VERDICTS: Claims = {
    ("quoted", "disagree"): Never("correct runs against the first 37 references: `disagree`", _CORRECT),
    ("correct", "disagree"): Measured("correct runs: `disagree`", _CORRECT, 0, 1480, "more"),
    ("correct", "inconclusive"): Measured("correct runs: `inconclusive`", _CORRECT, 3, 1480, "more"),
    ("shifted", "agree"): Never("a shifted mean: `agree`", _SHIFTED),
    ("shifted", "disagree"): Measured("a shifted mean: `disagree`", _SHIFTED, 37, 37, "fewer"),
    ("funnel", "agree"): Never("a centred funnel: `agree`", _FUNNEL),
}

_BIASED_SAMPLERS = """
| Independent draws with a mean off by 0.004 sd, at `resolution=0.004` | 5 | 5 | 3.1 |
| Unadjusted Langevin with an sd 3% too large, at `sd_resolution=0.03` | 5 | 5 | 1.9 |
"""
SAMPLER_KIT: Claims = {
    "correct": AtMost(
        "a correct sampler fails",
        "a correct sampler that mixes fails less than once in 100,000 tests",
        1e-5,
    ),
    "biased": Measured("a biased sampler fails", _BIASED_SAMPLERS, 10, 10, "fewer"),
}


def _of_advice() -> Claims:
    # The kind of table, how many of 1,000 have any flag, and the manual's cell.
    sound = [
        ("the model, under a weak prior", 6, "0.6%"),
        ("the model, with parameters drawn from that prior", 31, "3.1%"),
    ]
    # The kind of table, how many of 420 have any flag and how many the right cause, and the manual's cells.
    faulty = [
        ("a prior in conflict", 420, 415, "100.0% | 98.8%"),
        ("an overpowering prior", 420, 414, "100.0% | 98.6%"),
        ("a wrong likelihood", 417, 417, "99.3% | 99.3%"),
    ]
    claims: Claims = {}
    for name, flagged, cell in sound:
        row = f"| {name} | 1,000 | {cell} |"
        claims[name, "flagged"] = Measured(f"{name}: any flag", row, flagged, 1000, "more")
    for name, flagged, right, cells in faulty:
        row = f"| {name} | 420 | {cells} |"
        claims[name, "flagged"] = Measured(f"{name}: any flag", row, flagged, 420, "fewer")
        claims[name, "right"] = Measured(f"{name}: the right cause", row, right, 420, "fewer")
    return claims


ADVICE_RATES = _of_advice()

_SCALARS = "| Normal, exponential, Student t with 2 degrees, two modes, Poisson | 9,000 | 0 |"
FALSE_ALARMS: Claims = {
    "scalar": Measured("one parameter: `disagree`", _SCALARS, 0, 9000, "more"),
    "funnel": Measured("a centred funnel: `disagree`", "| A centred funnel | 950 | 0 |", 0, 950, "more"),
    "wide": Measured("40 normals: `disagree`", "| 40 correlated normals | 50 | 0 |", 0, 50, "more"),
    "all": Measured("all runs: `disagree`", "It found 0 false alarms in 10,000 runs", 0, 10_000, "more"),
}

_WRONG_DRAWS = "All 32 are `disagree`. All 30 correct runs `agree`."
WRONG_DRAWS: Claims = {
    ("wrong", "agree"): Never("wrong draws: `agree`", _WRONG_DRAWS),
    ("wrong", "disagree"): Measured("wrong draws: `disagree`", _WRONG_DRAWS, 32, 32, "fewer"),
    ("exact", "agree"): Measured("correct draws: `agree`", _WRONG_DRAWS, 30, 30, "fewer"),
    ("exact", "disagree"): Never("correct draws: `disagree`", _WRONG_DRAWS),
}

_CENTRED = "| Centred eight schools | 20 | 20 |"
_SOUND_FITS = """
| Non-centred eight schools | 20 | 0 |
| Logistic, 100 coefficients | 4 | 0 |
"""
_SPOILT_FITS = """
| The same, one shifted by 0.15 sd | 4 | 4 |
| The same, one sd 10% too large | 4 | 4 |
"""
POWER: Claims = {
    "centred": Measured("centred eight schools: `disagree`", _CENTRED, 20, 20, "fewer"),
    "sound": Measured("sound fits: `disagree`", _SOUND_FITS, 0, 24, "more"),
    "spoilt": Measured("one coefficient off: `disagree`", _SPOILT_FITS, 8, 8, "fewer"),
}

_PLANTED = "All 44 were blamed on the right variable."
_STOCK = "Of PyMC's 78 distributions, 75 pass"
AUDIT: Claims = {
    "missed": Never("a planted fault is not blamed at the first seed", _PLANTED),
    "blamed": Measured("a planted fault is blamed, at any seed", _PLANTED, 44, 44, "fewer"),
    "sound": Never("a sound distribution does not pass at the first seed", _STOCK),
    "faulty": Never("`ICAR` or `CAR` passes at the first seed", "The other two have real faults in PyMC 6"),
}

USABLE: Claims = {
    "false alarm": AtMost("a healthy fit with small errors is not usable", "At most 1% may be refused", 0.01),
    "too far": Never("a fit that is off by half as much again is usable", "none may be usable"),
    "prior predictive": AtMost("a textbook's priors are called absurd", "at most 5% may be", 0.05),
    "conflict": Measured("a textbook's prior is in conflict", "| Conflict | 1 |", 1, 28, "more"),
    "sensitivity": Measured("a textbook's prior matters", "| Sensitivity | 11 |", 11, 28, "more"),
}

_RESTATED = """
| Stan | 136 | 1 | 135 of 135 |
| NumPyro | 136 | 1 | 135 of 135 |
"""
LANGUAGES_HONESTY: Claims = {
    ("Stan", "refused"): Measured("a Stan program is refused", _RESTATED, 1, 136, "more"),
    ("Stan", "cdf"): Measured("Stan: `error` covers every CDF", _RESTATED, 135, 135, "fewer"),
    ("NumPyro", "refused"): Measured("a NumPyro model is refused", _RESTATED, 1, 136, "more"),
    ("NumPyro", "cdf"): Measured("NumPyro: `error` covers every CDF", _RESTATED, 135, 135, "fewer"),
    "uncovered": AtMost("`error` is too small", "should be too small at most once in 100", 0.01),
}
_CMDSTAN = "No density differed from `lp__` by more than 1e-8, and no fit was called `disagree`"
LANGUAGES_CMDSTAN: Claims = {
    "density": Never("a density is not CmdStan's", _CMDSTAN),
    "disagree": Never("CmdStan's fit is `disagree`", _CMDSTAN),
}

_RIGHT_PAIRS = """
| In another language | 102 | 102 | 0 | |
| In another form | 21 | 21 | 0 | |
"""
_FAULTY_PAIRS = "| With a planted fault | 111 | 0 | 110 | 108 |"
SAMENESS_PORTS: Claims = {
    "restated": Measured("another language: `agree`", _RIGHT_PAIRS, 102, 102, "fewer"),
    "forms": Measured("another form: `agree`", _RIGHT_PAIRS, 21, 21, "fewer"),
    "false alarm": Never("a right pair: `disagree`", _RIGHT_PAIRS),
    "caught": Measured("a planted fault: `disagree`", _FAULTY_PAIRS, 110, 111, "fewer"),
    "named": Measured("the right variable comes first", _FAULTY_PAIRS, 108, 111, "fewer"),
    "passed": Never("a planted fault: `agree`", _FAULTY_PAIRS),
}

SAMENESS_FITS: Claims = {
    "false alarms": AtMost("fits of one posterior: `disagree`", "At most once in 10,000 may they `disagree`", 1e-4),
    "caught": Measured("fits that differ: `disagree`", "it caught 894 of 900", 894, 900, "fewer"),
}

# By the module that runs the study.
STUDIES = {
    "error_rates": ERROR_RATES,
    "solved.study": SOLVED_STUDY,
    "solved.hunt": SOLVED_HUNT,
    "weighted.honesty": WEIGHTED_HONESTY,
    "weighted.hunt": WEIGHTED_HUNT,
    "weighted.real": WEIGHTED_REAL,
    "weighted.verdicts": WEIGHTED_VERDICTS,
    "languages.honesty": LANGUAGES_HONESTY,
    "languages.cmdstan": LANGUAGES_CMDSTAN,
    "sameness.ports": SAMENESS_PORTS,
    "sameness.fits": SAMENESS_FITS,
    "sampler_kit": SAMPLER_KIT,
    "advice_rates": ADVICE_RATES,
    "fits.false_alarms": FALSE_ALARMS,
    "fits.wrong_draws": WRONG_DRAWS,
    "fits.power": POWER,
    "fits.audit": AUDIT,
    "fits.usable": USABLE,
}
