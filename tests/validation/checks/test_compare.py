"""The verdict on anyone's draws."""

import subprocess
import sys

import arviz_base
import numpy as np
import pandas as pd
import pytest

import conjcheck as cc
from benchmarks.scenarios import FUNNEL, PAIR, RATE, SCENARIOS, chains, through
from conjcheck.testing import assert_agrees


@pytest.fixture
def rates():
    return np.random.default_rng(0).gamma(198, 1 / 281, (4, 2000))


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios(name):
    scenario = SCENARIOS[name]
    result = cc.compare(scenario.posterior, scenario.draws(np.random.default_rng(0)))
    if "0.9" in name:
        assert result.verdict != "disagree"
    else:
        assert (result.verdict, result.blame) == (("agree", None) if scenario.is_correct else ("disagree", "sampler"))


def test_resolution_is_the_shift_caught_95_times_in_100():
    rng, posterior = np.random.default_rng(0), cc.NormalNormal(mean=0, sd=1, noise_sd=1)
    shift = cc.compare(posterior, {"mu": chains(rng)}).resolution
    verdicts = [cc.compare(posterior, {"mu": chains(rng) + shift}).verdict for _ in range(100)]
    assert verdicts.count("disagree") >= 88


def changed(values, where, new):
    values[where] = new
    return values


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda d: changed(d, (1, 5), np.nan), "NaN"),
        (lambda d: changed(d, (1, 5), -0.1), "outside"),
        (lambda d: changed(d, (1, 5), 0), "most extreme draw"),
        (lambda d: changed(d, (1, 5), np.inf), "most extreme draw"),
        (lambda d: changed(d, (1, 5), 1e6), "most extreme draw"),
        (lambda d: changed(d, 2, 0.7), "chain 3 is stuck"),
        (lambda d: changed(d, 2, d[0]), "copies"),
        (lambda d: changed(d, 2, d[0, ::-1]), "copies"),
        (lambda d: changed(d, 2, d[0] + 1e-9), "move together"),
        (lambda d: np.tile(d[:, :200], 10), "more than once"),
        (lambda d: np.sort(d, axis=1), "not mixed"),
        (lambda d: d.round(2), "too few digits"),
        (lambda d: d[:, :100], "draws in each chain would settle it"),
        (lambda d: d[:, :3], "too short"),
    ],
)
def test_spoilt_draws_never_agree(rates, spoil, reason):
    result = cc.compare(RATE, {"rate": spoil(rates)})
    assert result.verdict != "agree"
    assert not result
    assert reason in result.reason


def test_draws_far_past_every_quantile_disagree(rates):
    assert cc.compare(RATE, {"rate": 3 * rates}).verdict == "disagree"


def test_borderline_result_says_how_many_draws_would_settle_it():
    z = np.random.default_rng(0).normal(size=(4, 2500))
    result = cc.compare(RATE, {"rate": through(RATE.marginal("rate"), z - z.mean() + 0.041)})
    assert result.verdict == "inconclusive"
    assert "borderline" in result.reason and "draws in each chain" in result.reason


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "posterior",
    [
        cc.BetaBernoulli(alpha=20.01, beta=0.01),
        cc.BetaBernoulli(alpha=0.01, beta=20.01),
        cc.GammaPoisson(shape=0.001, rate=20.001),
        cc.DirichletMultinomial(alpha=[10.05, 0.05, 3.05, 0.05]),
    ],
    ids=repr,
)
def test_draws_that_round_to_an_edge_are_legal(posterior, dtype):
    draws = {name: values.astype(dtype) for name, values in posterior.sample((4, 2500), 0).items()}
    assert_agrees(posterior, draws)


def test_a_wall_at_the_edge_of_the_floats_is_caught():
    draws = np.random.default_rng(0).beta(20.01, 0.01, 40_000)
    walled = draws[draws < 1][:8000].reshape(4, -1)
    assert cc.compare(cc.BetaBernoulli(alpha=20.01, beta=0.01), {"p": walled}).verdict == "disagree"


def test_angles_may_lie_on_any_turn():
    draws = np.random.default_rng(0).vonmises(3.1, 9, (4, 2000))
    posterior = cc.VonMisesVonMises(mean=3.1, kappa=9, noise_kappa=1)
    assert_agrees(posterior, {"mu": draws % (2 * np.pi)})
    assert cc.compare(posterior, {"mu": draws + 0.1}).verdict == "disagree"


def test_data_tree_is_matched_by_label_and_name():
    posterior = cc.DirichletCategorical(alpha={"a": 2, "b": 30, "c": 9})
    values = np.random.default_rng(0).dirichlet([9, 2, 30], (4, 1000))
    tree = arviz_base.from_dict({"posterior": {"theta": values}}, dims={"theta": ["k"]}, coords={"k": list("cab")})
    assert_agrees(posterior, tree, names={"p": "theta"})
    with pytest.raises(cc.InputError, match="theta"):
        cc.compare(posterior, tree)


def test_other_spreads_are_converted():
    draws = FUNNEL.sample((4, 1000), 0)
    assert_agrees(FUNNEL, {"mu": draws["mu"], "sigma": draws["variance"] ** 0.5})
    assert_agrees(FUNNEL, {"mu": draws["mu"], "tau": 1 / draws["variance"]}, names={"variance": lambda d: 1 / d["tau"]})


def test_failure_message_explains_itself(rates):
    with pytest.raises(AssertionError, match=r"(?s)disagree.*mean of rate.*GammaPoisson.*mcmc_mean.*did not pass"):
        assert_agrees(RATE, {"rate": rates * 1.03})


def test_control_withholds_a_verdict_when_the_exact_side_is_at_fault(monkeypatch, rates):
    monkeypatch.setattr(cc.GammaPoisson, "_sample", lambda self, size, rng: {"rate": rng.gamma(190, 1 / 281, size)})
    assert cc.compare(RATE, {"rate": rates}).verdict == "inconclusive"


POISSON = ("check", "kicks.csv", "--model", "gamma-poisson", "--prior", "shape=2, rate=1", "--y", "deaths")


def long_table(rates):
    chain, draw = np.indices(rates.shape).reshape(2, -1)
    return pd.DataFrame({"chain": chain, "draw": draw, "rate": rates.ravel()})


def test_draw_files(cli, kicks, rates, tmp_path):
    long_table(rates).sample(frac=1, random_state=0).to_csv("long.csv", index=False, sep=";", decimal=",")
    cli(*POISSON, "--draws", "long.csv", "--json")
    cli(*POISSON, "--draws", "long.csv", "--resolution", 0.01, "--json", status=3)
    arviz_base.from_dict({"posterior": {"lam": rates}}).to_netcdf("draws.nc")
    cli(*POISSON, "--draws", "draws.nc", "--var", "rate=lam", "--json")
    for i, chain in enumerate(rates):
        lines = [
            "# save_warmup = true",
            "lp__,rate",
            "-9,55",
            "# Adaptation terminated",
            *(f"-1,{v:.6g}" for v in chain),
        ]
        (tmp_path / f"stan{i}.csv").write_text("\n".join([*lines, "# Elapsed Time: 1 s"]))
    cli(*POISSON, *(word for i in range(4) for word in ("--draws", f"stan{i}.csv")), "--json")
    long_table(rates * 1.02).to_csv("wrong.csv", index=False)
    cli(*POISSON, "--draws", "wrong.csv", status=1)
    long_table(rates[:, :50]).to_csv("short.csv", index=False)
    cli(*POISSON, "--draws", "short.csv", status=3)
    long_table(rates).astype({"draw": str}).replace({"draw": {"2": "third"}}).to_csv("words.csv", index=False)
    assert "words.csv: row 3 needs a chain" in cli(*POISSON, "--draws", "words.csv", status=2).stderr
    long_table(rates)[:-1].to_csv("ragged.csv", index=False)
    assert "ragged.csv: the chains must be of one length" in cli(*POISSON, "--draws", "ragged.csv", status=2).stderr


@pytest.mark.parametrize("columns", [("mu[0]", "mu[1]"), ("mu.1", "mu.2"), ("mu[1]", "mu[2]")])
def test_vector_entries_by_position(columns):
    draws = PAIR.labelled(["a", "b"]).sample((4, 1000), 0)["mu"]
    assert_agrees(PAIR.labelled(["a", "b"]), {name: draws[..., i] for i, name in enumerate(columns)})


def test_closed_form_work_never_imports_pymc(kicks, rates, tmp_path):
    long_table(rates).to_csv(tmp_path / "draws.csv", index=False)
    commands = [("exact", *POISSON[1:]), ("prior", *POISSON[1:]), (*POISSON, "--draws", "draws.csv"), ("models",)]
    script = f"""
import sys
from conjcheck.cli import main
main(["--help"], standalone_mode=False)
assert not {{"numpy", "pandas", "scipy", "matplotlib"}} & set(sys.modules)
for command in {commands}:
    try:
        main(command)
    except SystemExit as stop:
        assert stop.code == 0
assert not {{"pymc", "pytensor", "nutpie"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
