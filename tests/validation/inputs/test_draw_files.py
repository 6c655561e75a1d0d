"""Draws as samplers save them."""

import subprocess
import sys
from pathlib import Path

import arviz_base
import numpy as np
import pandas as pd
import pytest

import conjcheck as cc
from conjcheck.testing import assert_agrees
from tests.models.draws.scenarios import PAIR, RATE


@pytest.fixture
def rates():
    return np.random.default_rng(0).gamma(198, 1 / 281, (4, 2000))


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


@pytest.fixture
def judged(cases_from, kicks):
    return lambda *flags, **keywords: cases_from(*POISSON, "--draws", *flags, **keywords)[0]


def stan_file(method, header, rows, **settings):
    comments = [f"# method = {method}", *(f"#     {key} = {value}" for key, value in settings.items())]
    Path("stan.csv").write_text("\n".join([*comments, header, *rows]) + "\n")
    return "stan.csv"


def test_stan_warm_up_is_left_out_and_divergences_counted(judged, cli, rates):
    rows = ["-9,1,55", "# Adaptation terminated", *(f"-1,{int(i < 56)},{v:.6g}" for i, v in enumerate(rates[0]))]
    case = judged(stan_file("sample", "lp__,divergent__,rate", rows, num_samples=2000, save_warmup=0))
    assert (case["mcmc"]["draws"], case["mcmc"]["divergences"]) == (2000, 56)
    aborted = stan_file("sample", "lp__,divergent__,rate", rows[:1502], num_samples=2000)
    assert "unfinished: it has 1,500 of its 2,000" in cli(*POISSON, "--draws", aborted, status=2).stderr


def test_stan_approximations(judged, rates):
    rows = [f"0,-1,-1,{value:.6g}" for value in (0.7046, *rates[0])]
    assert judged(stan_file("variational", "lp__,log_p__,log_g__,rate", rows))["mcmc"]["draws"] == 2000
    rows = [f"-1,-1,{value:.6g}" for value in np.random.default_rng(0).choice(rates.ravel(), 3000)]
    assert judged(stan_file("pathfinder", "lp_approx__,lp__,rate", rows))["mcmc"]["kind"] == "resampled independent"


def test_arviz_stores(judged, rates):
    tree = arviz_base.from_dict({"posterior": {"rate": rates}, "sample_stats": {"diverging": rates > 0.85}})
    tree.to_netcdf("four.nc")
    tree.to_zarr("run.zarr", consolidated=False)
    tree["posterior"].to_dataset().drop_attrs().to_netcdf("three.nc", engine="scipy")
    divergences = [judged(path)["mcmc"]["divergences"] for path in ("four.nc", "run.zarr", "three.nc")]
    assert divergences == [(rates > 0.85).sum(), (rates > 0.85).sum(), None]


def test_names_keep_their_case(judged, rates):
    table = long_table(rates).rename(columns={"rate": "lambda"})
    table.assign(Lambda=2 * table["lambda"]).to_csv("both.csv", index=False)
    assert judged("both.csv", "--var", "rate=lambda")["verdict"] == "agree"
    assert judged("both.csv", "--var", "rate=Lambda", status=1)["verdict"] == "disagree"


def test_weights_evidence_and_kind_from_the_command_line(judged):
    proposal = np.random.default_rng(0).gamma(100, 1 / 135, (1, 6000))
    log_weights = (98 * np.log(proposal) - 146 * proposal).ravel()
    long_table(proposal).assign(**{".log_weight": log_weights}).to_csv("found.csv", index=False)
    long_table(proposal).assign(lw=log_weights).to_csv("named.csv", index=False)
    assert "weighted by '.log_weight'" in judged("found.csv")["notes"][0]
    assert judged("named.csv", status=1)["verdict"] == "disagree"
    flags = ("named.csv", "--log-weights", "lw", "--kind", "independent")
    assert "log evidence matches" in judged(*flags, "--log-evidence=-317.3,0.05")["reason"]
    assert "too high by 1.29 ± 0.05" in judged(*flags, "--log-evidence=-316,0.05", status=1)["reason"]
    assert judged(*flags, "--sd-resolution", 0.01, status=3)["sd_resolution"] > 0.01


@pytest.mark.parametrize("kept", [-20, -16])
def test_a_cut_off_row_is_an_unfinished_run(cli, kicks, rates, kept):
    Path("cut.csv").write_text(long_table(rates).to_csv(index=False, float_format="%.12e")[:kept])
    assert "unfinished" in cli(*POISSON, "--draws", "cut.csv", status=2).stderr


def test_padded_chains_are_an_unfinished_run(rates):
    rates[2, 1500:] = np.nan
    with pytest.raises(cc.InputError, match="chain 3 has 1,500 of 2,000"):
        cc.compare(RATE, {"rate": rates})


def test_a_data_frame_is_draws(rates):
    assert assert_agrees(RATE, long_table(rates)).cases[0]["mcmc"]["chains"] == 4


def test_numbers_that_may_be_labels_or_positions():
    posterior = cc.DirichletCategorical(alpha=[2, 9, 30], labels=[3, 2, 1])
    values = np.random.default_rng(0).dirichlet([2, 9, 30], (4, 500))
    columns = {f"p[{i + 1}]": values[..., i] for i in range(3)}
    with pytest.raises(cc.InputError, match="positions or the labels 3, 2, 1"):
        cc.compare(posterior, columns)
    assert_agrees(posterior, columns, names={"p[3]": "p[1]", "p[2]": "p[2]", "p[1]": "p[3]"})
    with pytest.raises(cc.InputError, match="positions or the labels 2, 1, 0"):
        tree = arviz_base.from_dict({"posterior": {"p": values}})
        cc.compare(cc.DirichletCategorical(alpha=[2, 9, 30], labels=[2, 1, 0]), tree)


def test_a_case_file_states_its_weights_or_is_told_that_none_were_used(cli, kicks):
    proposal = np.random.default_rng(0).gamma(100, 1 / 135, (1, 6000))
    log_weights = (98 * np.log(proposal) - 146 * proposal).ravel()
    long_table(proposal).assign(weight=np.exp(log_weights - log_weights.max())).to_csv("w.csv", index=False)
    case = "[[case]]\ndata='kicks.csv'\ny='deaths'\nmodel='gamma-poisson'\nprior='Gamma(2, 1)'\ndraws='w.csv'\n"
    Path("cases.toml").write_text(f"{case}{case}weights='weight'\n")
    assert "case 1: Each draw was counted once, and 'weight' was not" in cli("suite", "cases.toml", status=1).stdout
    assert [each["verdict"] for each in cc.load("conjcheck-report").cases] == ["disagree", "agree"]
    with pytest.raises(cc.InputError, match="weights describes draws"):
        cc.check(cc.GammaPoisson(shape=2, rate=1), y=[1, 2], weights=[1, 3])
