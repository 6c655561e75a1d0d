"""Whole analyses, from a table to a methods sentence, against quadrature written for each and published figures."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pytest import approx
from scipy import special, stats

import conjcheck as cc

COUNTS = {"y": "cases", "trials": "n", "control_y": "control_cases", "control_trials": "control_n"}
META_PRIORS = {"mu": "Normal(0, 4)", "tau": "HalfNormal(0.5)"}
ARMS = pd.DataFrame({"arm": list("ABC"), "bought": [12, 19, 15], "visitors": 100})
LINE = pd.DataFrame(
    {"x": np.arange(12.0), "z": np.cos(np.arange(12)), "y": 0.5 * np.arange(12) + np.sin(np.arange(12) * 2)}
)


def flags(**options):
    return [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]


def assert_quantiles(estimate, cdf):
    found = [cdf(estimate[key]) for key in ("lower", "median", "upper")]
    assert found == approx([0.025, 0.5, 0.975], abs=estimate["error"] + 1e-4)


def normal_posterior(design, y, prior_sds, noise):
    """The weights' mean and covariance, and the log evidence."""
    cov = np.linalg.inv(np.diag(np.power(prior_sds, -2.0)) + design.T @ np.linalg.solve(noise, design))
    total = noise + design * np.square(prior_sds) @ design.T
    evidence = -(np.linalg.slogdet(2 * np.pi * total)[1] + y @ np.linalg.solve(total, y)) / 2
    return cov @ design.T @ np.linalg.solve(noise, y), cov, evidence


def test_bcg_as_published(shared, cli):
    prior = (
        "--prior",
        'mu="Normal(0, 4)", tau="HalfNormal(0.5)"',
        "--question",
        "mu < -0.4",
        "--derive",
        "ve=1-exp(mu)",
    )
    cli("prior", shared / "bcg.csv", *flags(model="meta-analysis", measure="risk-ratio", **COUNTS), *prior)
    result = cc.load("conjcheck-report")
    (case,), mu = result.cases, result.posterior.marginal("mu")
    assert (mu.mean(), case["exact"]["log_evidence"]) == approx((-0.710287, -17.029767), abs=1e-4)
    assert result.marginal("risk_ratio").cdf(0.6) == approx(mu.cdf(np.log(0.6)), abs=1e-5)
    assert result.posterior.marginal("ve").median() == approx(1 - np.exp(mu.median()), abs=1e-5)
    assert "log risk ratio" in case["methods"] and "ve = 1 - exp(mu)" in case["methods"]
    (flagged,) = result.findings().query("flagged and topic == 'question'")["sentence"]
    assert "0.955 under your prior" in flagged and "0.949 under the prior of tau" in flagged


@pytest.mark.parametrize("measure", ["risk-ratio", "odds-ratio", "risk-difference"])
def test_a_zero_cell_and_a_moderator(shared, measure):
    table = pd.read_csv(shared / "bcg.csv")
    table.loc[0, "cases"] = 0
    options = {"x": "latitude", "measure": measure, "priors": META_PRIORS | {"slope": "Normal(0, 1)"}}
    scale = 0.01 if measure == "risk-difference" else 0.5
    options["priors"]["tau"] = f"HalfNormal({scale})"
    (case,) = cc.check_prior("meta-analysis", table, **COUNTS, **options, predict={"Latitude": [50]}).cases
    half = 0.5 * (table.index == 0)
    a, c = table["cases"] + half, table["control_cases"] + half
    b, d = table["n"] - table["cases"] + half, table["control_n"] - table["control_cases"] + half
    y, variance = {
        "risk-ratio": (np.log(a / (a + b) * (c + d) / c), 1 / a - 1 / (a + b) + 1 / c - 1 / (c + d)),
        "odds-ratio": (np.log(a * d / b / c), 1 / a + 1 / b + 1 / c + 1 / d),
        "risk-difference": (
            table.eval("cases / n - control_cases / control_n"),
            a * b / (a + b) ** 3 + c * d / (c + d) ** 3,
        ),
    }[measure]
    design = np.c_[np.ones(13), table["latitude"] - table["latitude"].mean()]
    taus, at = scale * np.arange(0.01, 5, 0.02), np.array([1, 50 - table["latitude"].mean()])
    fits = [normal_posterior(design, y.to_numpy(), [4, 1], np.diag(variance + tau**2)) for tau in taus]
    means, covs, logs = map(np.array, zip(*fits, strict=True))
    weights = special.softmax(logs + stats.halfnorm.logpdf(taus, scale=scale))
    assert case["exact"]["parameters"]["slope[latitude]"]["mean"] == approx(weights @ means[:, 1], rel=1e-3)
    (row,) = case["predictions"]
    assert_quantiles(row["mean"], lambda x: weights @ stats.norm.cdf(x, means @ at, np.sqrt(covs @ at @ at)))
    assert_quantiles(row["new"], lambda x: weights @ stats.norm.cdf(x, means @ at, np.sqrt(covs @ at @ at + taus**2)))
    assert "0.5 was added to all four cells of study 1" in case["methods"]


def test_historical_controls(shared, cli, cases_from):
    priors = 'mu="Normal(0, 2)", tau="HalfNormal(1)"'
    cli(
        "exact",
        shared / "spondylitis.csv",
        *flags(model="hierarchical-logit", y="r", trials="n", prior=priors, out="h"),
    )
    history = cc.load("h")
    new, prior, robust = history.marginal("p_new"), cc.borrow(history), cc.borrow(history, robust=0.2)
    assert (new.mean(), new.std(), history.marginal("tau").mean()) == approx((0.2583, 0.0874, 0.3795), abs=1e-4)
    grid = np.linspace(0.01, 0.99, 99)
    assert robust.distribution.cdf(grid) == approx(0.8 * new.cdf(grid) + 0.2 * grid, abs=0.002)
    assert robust.ess < prior.ess and robust.update(y=1, trials=6).origin is None

    borrowing = flags(prior_from="h", robust=0.2, question="difference > 0")
    (plan,) = cases_from("plan", *borrowing, *flags(n=8, allocation=4, truth=0.6, control_truth=0.25))
    x = (np.arange(4000) + 0.5) / 4000
    density = 0.8 * new.pdf(x) + 0.2

    def greater(treated, n, control, m):
        return np.average(
            stats.beta.sf(x, 1 + treated, 1 + n - treated), weights=density * stats.binom.pmf(control, m, x)
        )

    wins = np.array([[greater(i, 8, j, 2) >= 0.95 for j in range(3)] for i in range(9)])
    power = stats.binom.pmf(range(9), 8, 0.6) @ wins @ stats.binom.pmf(range(3), 2, 0.25)
    assert plan["plan"][0]["probability"] == approx(power, abs=1e-9) and plan["borrowed"]["ess"] == approx(robust.ess)
    table = "arm,r,n\nplacebo,1,6\ntreated,14,23\n"
    placebo, treated, contrast = cases_from(
        "prior", "-", *borrowing, *flags(y="r", trials="n", by="arm", versus="placebo"), stdin=table
    )
    assert contrast["question"]["probability"] == approx(greater(14, 23, 1, 6), abs=1e-3)
    assert treated["prior"] == {"alpha": 1, "beta": 1} and placebo["prior_check"]["weight"]["p"] == approx(robust.ess)
    assert "effective sample size (ELIR)" in contrast["methods"] and "ELIR" in plan["methods"]
    assert "not gamma-poisson" in cli("prior", *flags(prior_from="h", model="gamma-poisson"), status=2).output
    assert "from 0 to below 1" in cli("prior", *flags(prior_from="h", robust=20), status=2).output


def test_three_arms(cases_from):
    options = {"y": "bought", "trials": "visitors", "by": "arm"}
    cases = cases_from(
        "exact", "-", *flags(model="beta-binomial", prior="Beta(1, 1)", **options), "--best", stdin=ARMS.to_csv()
    )
    x, bought = (np.arange(20_000)[:, None] + 0.5) / 20_000, ARMS["bought"].to_numpy()
    arms = stats.beta(1 + bought, 101 - bought)
    chances = (arms.pdf(x) * np.exp(arms.logcdf(x).sum(axis=1, keepdims=True) - arms.logcdf(x))).mean(axis=0)
    losses = 1 - arms.cdf(x).prod(axis=1).mean() - arms.mean()
    assert [case["best"]["probability"] for case in cases] == approx(chances, abs=1e-5)
    assert [case["best"]["expected_loss"] for case in cases] == approx(losses, abs=1e-6)
    assert f"greatest in B was {chances[1]:.3f}" in cases[1]["methods"]
    # So wide a prior between the groups leaves them unpooled.
    pooled = cc.check_prior(
        "hierarchical-binomial", ARMS, **options, priors="mu=Beta(5000, 5000), kappa=Gamma(10000, 5000)", best=True
    )
    assert pooled.best()["probability"].tolist() == approx(chances, abs=0.006)
    with pytest.raises(cc.InputError, match="needs by"):
        cc.check_prior(cc.BetaBinomial(alpha=1, beta=1), ARMS, y="bought", trials="visitors", best=True)


def test_separate_groups_predict_their_own_rows():
    prior, options = cc.BetaBinomial(alpha=1, beta=1), {"y": "bought", "trials": "visitors", "by": "arm"}
    result = cc.check_prior(prior, ARMS, **options, predict={"arm": ["C", "A"], "visitors": [51, 102]})
    means = [[row["new"]["mean"] for row in case["predictions"] or ()] for case in result.cases]
    assert means == [approx([13]), [], approx([8])]
    with pytest.raises(cc.InputError, match="row 2, column 'arm': unknown level 'Z'"):
        cc.check_prior(prior, ARMS, **options, predict={"arm": ["C", "Z"], "visitors": [5, 5]})


def test_a_closed_form_derives_predicts_and_is_judged():
    prior = cc.GammaPoisson(shape=3, rate=5)
    options = {"y": [3], "exposure": [2], "derive": "wait=1/rate", "predict": {"exposure": [10]}}
    draws = {"rate": stats.gamma.rvs(6, scale=1 / 7, size=(4, 1000), random_state=0)}
    result = cc.check(prior, **options, question="log(wait) < 0", draws=draws)
    (case,), (row,) = result.cases, result.cases[0]["predictions"]
    assert result.verdict == "agree" and case["question"]["probability"] == approx(stats.gamma.sf(7, 6), abs=1e-5)
    assert case["mcmc"]["parameters"]["wait"]["mean"] == approx(np.mean(1 / draws["rate"]))
    assert_quantiles(row["mean"], stats.gamma(6, scale=10 / 7).cdf)
    assert row["new"]["sd"] == approx(stats.nbinom.std(6, 7 / 17)) and row["new"]["basis"] == "exact"
    wrong = cc.check(prior, **options, draws={"rate": 1.2 * draws["rate"]}).checks().query("outcome == 'disagree'")
    assert {"wait", "mean at row 1"} <= set(wrong["quantity"])


def test_priors_side_by_side_against_exact_leave_one_out(cli):
    y = np.array([0, 1, 1, 2, 0, 3, 1, 0, 2, 1, 4, 1])
    priors = ("--prior", "Gamma(2, 1)", "--prior", "Gamma(40, 10)")
    output = cli(
        "exact", "-", *flags(model="gamma-poisson", y="y"), *priors, "--json", stdin="y\n" + "\n".join(map(str, y))
    )
    for row, (shape, rate) in zip(json.loads(output.stdout)["comparison"], [(2, 1), (40, 10)], strict=True):
        left_out = stats.nbinom.logpmf(y, shape + y.sum() - y, (rate + 11) / (rate + 12))
        in_turn = stats.nbinom.logpmf(y, shape + y.cumsum() - y, (rate + np.arange(12)) / (rate + np.arange(1, 13)))
        assert row["log_evidence"] == approx(in_turn.sum())
        assert row["elpd_loo"] == approx(left_out.sum(), abs=4 * row["elpd_loo_mcse"])


class TestFormulas:
    @pytest.fixture(autouse=True)
    def bambi(self):
        return pytest.importorskip("bambi")

    def test_herds(self, shared, bambi):
        table, formula = pd.read_csv(shared / "cbpp.csv"), "p(incidence, size) ~ C(period) + (1|herd)"
        new = pd.DataFrame({"period": [1, 4], "herd": [1, 99], "size": 20})
        solution = cc.solve(model := bambi.Model(formula, table, "binomial"), 0.02)
        found, data = solution.predict(new), solution.to_arviz()
        known = model.predict(data, data=new[:1], inplace=False).posterior["p"]
        assert found.loc[1, ("mean", "mean")] == approx(float(known.mean()), abs=0.005)
        draws, z = data.posterior, stats.norm.ppf((np.arange(200) + 0.5) / 200)[:, None, None]
        logits = (draws["Intercept"] + draws["C(period)"].sel({"C(period)_dim": "4"})).values
        risk = special.expit(logits + z * draws["1|herd_sigma"].values).mean()
        assert found.loc[2, [("mean", "mean"), ("new", "mean")]].tolist() == approx([risk, 20 * risk], rel=0.04)
        for rows, message in [
            (new.drop(columns="herd"), "needs the column 'herd'"),
            (new.assign(period=[1, 5]), "row 2, column 'period': unknown level '5'"),
            (new.assign(size=[1, 0.5]), "row 2, column 'size'"),
        ]:
            with pytest.raises(cc.InputError, match=message):
                solution.predict(rows)

    def test_correlated_slopes_against_a_grid(self, shared):
        table = pd.read_csv(shared / "sleep.csv").query("Subject < 334")
        narrow = {"sigma": 25, "1|Subject": 30, "Days|Subject": 6}
        priors = {name: f"LogNormal({np.log(value)}, 0.001)" for name, value in narrow.items()}
        priors |= {"Intercept": "Normal(0, 500)", "Days": "Normal(0, 20)"}
        new = {"Days": [9, 9], "Subject": [308, 1]}
        formula = "Reaction ~ Days + (Days|Subject)"
        (case,) = cc.check_prior(formula, table, priors=priors, correlated=True, predict=new).cases
        days, members = table["Days"].to_numpy(), pd.get_dummies(table["Subject"]).to_numpy(dtype=float)
        design, rhos, at = (
            np.c_[days**0, days - 4.5, members, members * days[:, None]],
            np.arange(-0.99, 1, 0.02),
            np.eye(16),
        )
        known, fresh, found = at[0] + 4.5 * at[1] + at[2] + 9 * at[9], at[0] + 4.5 * at[1], []
        for rho in rhos:
            root = np.diag([500.0, 20, *[0] * 14])
            root[2:, 2:] = np.kron(np.linalg.cholesky([[900, 180 * rho], [180 * rho, 36]]), np.eye(7))
            mean, cov, log = normal_posterior(design @ root, table["Reaction"], np.ones(16), 625 * np.eye(len(days)))
            found.append(
                [log, *(each for row in (known @ root, fresh @ root) for each in (row @ mean, row @ cov @ row))]
            )
        logs, *moments = np.transpose(found)
        weights, between = special.softmax(logs), 900 + 81 * 36 + 18 * 180 * rhos
        assert case["exact"]["parameters"]["corr(1,Days|Subject)"]["mean"] == approx(weights @ rhos, abs=0.02)
        first, second = case["predictions"]
        assert_quantiles(first["new"], lambda x: weights @ stats.norm.cdf(x, moments[0], np.sqrt(moments[1] + 625)))
        assert_quantiles(
            second["mean"], lambda x: weights @ stats.norm.cdf(x, moments[2], np.sqrt(moments[3] + between))
        )
        assert second["new_groups"] == ["Subject"] and "were correlated" in case["methods"]
        (plain,) = cc.check_prior(formula, table, priors=priors).cases
        assert "were uncorrelated" in plain["methods"] and any("lme4" in note for note in plain["notes"])

    def test_remission(self, shared, tmp_path):
        table, options = pd.read_csv(shared / "leukaemia.csv"), {"family": "weibull", "event": "relapsed"}
        priors = {"Intercept": "Normal(3, 3)", "arm": "Normal(0, 3)", "alpha": "LogNormal(0, 1)"}
        result = cc.check_prior("weeks ~ arm", table, **options, priors=priors)
        level, b, shape = np.meshgrid(np.linspace(2, 4.2, 45), np.linspace(-3.5, 0.3, 201), np.linspace(0.55, 2.4, 60))
        logs = stats.norm.logpdf(level, 3, 3) + stats.norm.logpdf(b, 0, 3) + stats.lognorm.logpdf(shape, 1)
        for weeks, relapsed, arm in table.itertuples(index=False):
            hazard = shape * (np.log(weeks) - level - b * ((arm == "control") - 0.5) + special.gammaln(1 + 1 / shape))
            logs += relapsed * (hazard + np.log(shape)) - np.exp(hazard)
        ratios, ratio = np.exp(-shape * b), result.marginal("hazard_ratio[arm[control]]")
        assert ratios.flat[logs.argmax()] == approx(5.646, rel=0.1)  # by maximum likelihood
        assert ratio.cdf([3, 5.646, 10]) == approx(
            [special.softmax(logs)[ratios < x].sum() for x in (3, 5.646, 10)], abs=ratio.error
        )
        curves = result.cases[0]["survival_by"]
        assert curves["arm = 6-MP"]["steps"][-1][1] == approx(0.448, abs=5e-4)
        assert curves["arm = control"]["median"][-1] < 0.02 < curves["arm = 6-MP"]["lower"][-1]
        assert "Survival by arm" in result.plot() and not result.findings()["flagged"].any()
        strong = cc.check_prior("weeks ~ arm", table, **options, priors={"arm": "Normal(0, 0.15)"}).findings()
        assert (
            "conflict with the prior of arm[control]"
            in strong.query("flagged and topic == 'conflict'")["sentence"].iloc[0]
        )

    def test_formulas_side_by_side(self, cli):
        priors = 'Intercept="Normal(0, 5)", x="Normal(0, 1)", z="Normal(0, 100)", sigma="LogNormal(0, 0.001)"'
        formulas = [part for text in ("y ~ 1", "y ~ x", "y ~ x + z") for part in ("--formula", text)]
        assert (
            "depends on a vague prior, above all that of z"
            in cli("exact", "-", *formulas, "--prior", priors, "--jobs", 1, stdin=LINE.to_csv(index=False)).stdout
        )
        result, y = cc.load("conjcheck-report"), LINE["y"].to_numpy()
        design = np.c_[np.ones(12), LINE[["x", "z"]] - LINE[["x", "z"]].mean()]
        for size, row in enumerate(result.comparison().itertuples(), 1):
            fit = [
                normal_posterior(design[kept, :size], y[kept], [5, 1, 100][:size], np.eye(kept.sum()))[2]
                for kept in (y == y, *~np.eye(12, dtype=bool))
            ]
            assert row.log_evidence == approx(fit[0], abs=1e-3)
            assert row.elpd_loo == approx(12 * fit[0] - sum(fit[1:]), abs=4 * row.elpd_loo_mcse)
        assert "the Bayes factor for “y ~ x” was" in result.cases[0]["methods"]
        assert "Models side by side" in Path("conjcheck-report/report.html").read_text()

    def test_a_wild_row_makes_leave_one_out_unreliable(self):
        table = LINE.assign(z=1.0 * (LINE.index == 3), y=LINE["y"] + 15 * (LINE.index == 3))
        warnings = cc.check_prior(["y ~ x", "y ~ x + z"], table).comparison()["warnings"]
        assert "Pareto k is above 0.7 in 1 of 12 rows" in warnings["y ~ x + z"][0]

    @pytest.mark.parametrize(
        ("formulas", "options", "message"),
        [
            (["y ~ x", "y ~ gap"], {}, "same rows, but 'y ~ x' has 12 rows and 'y ~ gap' has 11"),
            (["one ~ gap", "one ~ other"], {}, "leave out different ones"),
            (["y ~ x", "z ~ x"], {}, "same response"),
            (["y ~ x", "y ~ z"], {"priors": "w=Normal(0, 1)"}, "unknown parameter 'w'"),
            ("y ~ y", {}, "cannot be a predictor too"),
            ("y ~ log(x, z)", {}, "log takes one argument"),
            ("y ~ x", {"correlated": True}, "two varying effects"),
            ("word ~ x", {"family": "cumulative"}, "give their order with labels"),
        ],
    )
    def test_refusals(self, formulas, options, message):
        gaps = {"gap": LINE["x"].mask(LINE.index == 0), "other": LINE["x"].mask(LINE.index == 1)}
        with pytest.raises(cc.InputError, match=message):
            cc.check_prior(formulas, LINE.assign(**gaps, one=LINE.index // 6, word=list("abc") * 4), **options)

    def test_ratings(self, cases_from):
        counts = np.array([[300, 500, 200], [100, 400, 500]])
        rows = [f"{x},{level}" for x in (0, 1) for level in np.repeat(["low", "fair", "high"], counts[x])]
        Path("new.csv").write_text("x\n1\n")
        options = flags(
            formula="rating ~ x", family="cumulative", labels="low,fair,high", predict="new.csv", tolerance=0.02
        )
        (case,) = cases_from("exact", "-", *options, stdin="\n".join(["x,rating", *rows]))
        first, second, b = np.meshgrid(*(centre + np.linspace(-0.5, 0.5, 41) for centre in (-0.85, 1.35, 1.35)))
        logs = stats.norm.logpdf(first, -2) + stats.norm.logpdf(second, 2) + stats.norm.logpdf(b, 0, 5)
        for x in (0, 1):
            shares = np.diff(special.expit([first - x * b, second - x * b]), axis=0, prepend=0, append=1)
            logs += np.tensordot(counts[x], np.log(shares), 1)
        weights, (row,) = special.softmax(logs), case["predictions"]
        assert case["exact"]["parameters"]["odds_ratio[x]"]["mean"] == approx((weights * np.exp(b)).sum(), rel=0.005)
        expected = dict(zip(["low", "fair", "high"], (weights * shares).sum(axis=(1, 2, 3)), strict=True))
        assert row["probabilities"] == approx(expected, abs=0.005)

    def test_a_distant_predictor_leaves_the_intercepts_prior_on_the_data(self):
        table = pd.DataFrame({"k": np.arange(20) % 4, "year": np.arange(2001, 2021)})
        (case,) = cc.check_prior("k ~ year", table, family="poisson", priors={"year": "Normal(0, 1)"}).cases
        assert case["prior"]["Intercept_centred"] == f"Normal(mu={np.log(30.5 / 20):.5g}, sigma=2.5)"


OWN = """
import subprocess, sys
import pymc as pm

def model(table):
    subprocess.run([sys.executable, "-S", "-c", "print('chatter')"])
    with pm.Model() as made:
        a, b = pm.Normal("a", 0, 5), pm.Normal("b", 0, 1)
        pm.Normal("y", a + b * {x}, 1, observed=table["y"].to_numpy())
    return made
"""


def assert_line_at_20(row):
    mean, cov, _ = normal_posterior(np.c_[np.ones(12), LINE["x"]], LINE["y"], [5, 1], np.eye(12))
    at = np.array([1, 20])
    assert_quantiles(row["mean"], stats.norm(at @ mean, np.sqrt(at @ cov @ at)).cdf)
    assert_quantiles(row["new"], stats.norm(at @ mean, np.sqrt(at @ cov @ at + 1)).cdf)


def test_a_model_file(cli):
    LINE.to_csv("line.csv", index=False)
    Path("own.py").write_text(OWN.format(x="table['x'].to_numpy()"))
    Path("centred.py").write_text(OWN.format(x="(table['x'] - table['x'].mean()).to_numpy()"))
    Path("new.csv").write_text("x\n20\n3\n")
    Path("other.csv").write_text("z\n20\n")
    options = flags(model="own.py", predict="new.csv", question="b > 0")
    output = subprocess.run(
        [sys.executable, "-m", "conjcheck", "exact", "line.csv", *options, "--json"], capture_output=True, check=True
    )
    (case,) = json.loads(output.stdout)["cases"]
    assert_line_at_20(case["predictions"][0])
    assert "were b 0.4" in case["methods"] and "Normal(a function of a and b, 1)" in case["methods"]
    assert (
        "needs the column 'x'" in cli("exact", "line.csv", *flags(model="own.py", predict="other.csv"), status=2).output
    )
    assert "centres" in cli("exact", "line.csv", *flags(model="centred.py", predict="new.csv"), status=2).output


def test_a_model_with_containers_goes_to_arviz():
    import arviz as az

    with pm.Model(coords={"row": list("abcdefghijkl"), "term": ["level", "slope"]}) as model:
        w = pm.Normal("w", 0, [5, 1], dims="term")
        pm.Normal("y", w[0] + w[1] * pm.Data("x", LINE["x"], dims="row"), 1, observed=LINE["y"], dims="row")
    solution = cc.solve(model)
    assert_line_at_20(solution.predict({"x": [20]}).loc[1])
    data = solution.to_arviz(draws=2000, seed=1)
    draws = data.posterior["w"]
    expected = stats.norm.logpdf(LINE["y"][2], draws.sel(term="level") + 2 * draws.sel(term="slope"))
    assert draws.shape == (4, 500, 2) and data.log_likelihood["y"].sel(row="c").values == approx(expected)
    assert data.observed_data["y"].values == approx(LINE["y"]) and 1 < az.loo(data).p < 2
    with pytest.raises(cc.InputError, match="needs the column 'x'"):
        solution.predict({"z": [1]})
    assert cc.GammaPoisson(shape=6, rate=7).to_arviz().posterior["rate"].mean() == approx(6 / 7, abs=0.02)


def test_what_needs_a_reference_is_not_dropped_unsaid():
    with pm.Model() as model:
        pm.Normal("a")
    draws = {"a": stats.norm.rvs(size=(4, 500), random_state=0)}
    (case,) = cc.check(model, draws=draws, reference=False, derive="exp(a)").cases
    assert "Without a solved posterior there is no answer to: derive." in case["notes"]


def test_no_flag_is_dropped_unsaid(cli):
    prior = flags(model="gamma-poisson", prior="Gamma(2, 1)")
    assert (
        "takes one value" in cli("prior", *prior, "--question", "rate > 1", "--question", "rate > 2", status=2).output
    )
    from conjcheck.validation.cases.case import Job
    from conjcheck.validation.inputs.case_files import matching
    from conjcheck.validation.inputs.examples import built_in_cases
    from conjcheck.validation.options import Settings

    jobs = [Job(case, Settings()) for case in built_in_cases(everything=False, hard=False)]
    chosen = matching(jobs, ["beta-bernoulli", "gamma-poisson"])
    assert {job.case.description.model for job in chosen} >= {"beta-bernoulli", "gamma-poisson"}


def test_a_verdict_outlasts_an_interruption_of_the_advice(cli, monkeypatch):
    from conjcheck.validation.workflows import run_case

    def interrupt(*_):
        raise KeyboardInterrupt

    Path("own.py").write_text("import pymc as pm\nwith pm.Model() as model:\n    pm.Normal('a')")
    pd.DataFrame(
        {"chain": np.repeat(range(4), 500), "draw": [*range(500)] * 4, "a": stats.norm.rvs(size=2000, random_state=0)}
    ).to_csv("d.csv", index=False)
    command = ("check", "--model", "own.py", "--draws", "d.csv", "--jobs", 1)
    with monkeypatch.context() as patched:
        patched.setattr(run_case, "advise", interrupt)
        assert cli(*command, status=130).stdout.startswith("Use this fit")
    (case,) = cc.load("conjcheck-report").cases
    assert case["usable"] and "advice was interrupted" in case["notes"][-1]
    monkeypatch.setattr(run_case, "check_case", interrupt)
    cli(*command, "--resume")
    (case,) = cc.load("conjcheck-report").cases
    assert case["verdict"] == "agree" and case["prior_check"]["findings"]
