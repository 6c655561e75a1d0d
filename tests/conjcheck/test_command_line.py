"""Commands, case files, and running many cases."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from pytest import approx

import conjcheck as cc
from conjcheck import commands
from conjcheck.validation.workflows import runner

MODEL = ("--model", "gamma-poisson", "--prior", "shape=2, rate=1")
GROUPS = ("check", "groups.csv", *MODEL, "--y", "y", "--by", "g")


def test_horse_kicks(cli, kicks):
    assert "agree" in cli("check", "kicks.csv", *MODEL, "--y", "deaths").stdout
    (case,) = cc.load("conjcheck-report/results.json").cases
    rate = case["exact"]["parameters"]["rate"]
    assert (rate["mean"], rate["map"], case["exact"]["log_evidence"]) == approx(
        (0.704626, 0.701068, -317.288298), abs=5e-7
    )
    assert case["mcmc"] == cc.check(cc.GammaPoisson(shape=2, rate=1), y=kicks).cases[0]["mcmc"]


def test_json_writes_no_files(cases_from, kicks):
    (case,) = cases_from("exact", "kicks.csv", *MODEL, "--y", "deaths")
    assert case["verdict"] is case["mcmc"] is case["prior_check"] is None
    assert not Path("conjcheck-report").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", "gamma-poison", "--prior", "reference"), "Did you mean 'gamma-poisson'"),
        (("--model", "gamma-poisson"), "give a model and a prior"),
        (("--model", "gamma-poisson", "--prior", "shape=2"), "needs a value for rate"),
        (("--model", "gamma-poisson", "--prior", "shape=2, scale=1"), "unknown key 'scale'"),
        (("--model", "gamma-poisson", "--prior", "shape=2 rate=1"), "such as"),
        (("--model", "gamma-poisson", "--prior", "shape=-2, rate=1"), "shape: -2"),
        (("--model", "gamma-poisson", "--prior", "interval=[2, 1]"), "rising"),
        (("--model", "gamma-poisson", "--prior", 'family="gumbel"'), "unknown family"),
        (("--model", "gamma-poisson", "--prior", 'family="uniform", lower=-2, upper=-1'), "outside the range"),
        (("--model", "normal-normal", "--prior", "mean=0, sd=1"), "noise_sd"),
        (("--model", "beta-bernoulli", "--prior", "reference"), "row 236 (line 237), column 'deaths': 2 is not"),
        (("--model", "linear-regression", "--prior", "reference", "--x", "deaths"), "improper"),
        ((*MODEL, "--degree", 2), "unknown key 'degree'"),
        ((*MODEL, "--question", "p > 1"), "unknown parameter 'p'"),
        ((*MODEL, "--samples", 10**9), "limit of 5,000,000 draws"),
        ((*MODEL, "--samples", 0), "samples must be"),
        ((*MODEL, "--seed", -1), "seed must be"),
        ((*MODEL, "--jobs", 0), "jobs must be"),
        ((*MODEL, "--sampler", "gibbs"), "unknown sampler"),
        ((*MODEL, "--out", "kicks.csv"), "cannot write"),
    ],
)
def test_bad_input_exits_2(cli, kicks, flags, message):
    assert message in cli("check", "kicks.csv", "--y", "deaths", *flags, status=2).stderr
    assert not Path("conjcheck-report").exists()


def test_internal_error_exits_70(monkeypatch):
    monkeypatch.setattr(commands, "PAIRS", None)
    with pytest.raises(SystemExit, match="70"):
        cc.cli.main(["models"])


def test_suite_and_models(cli, cases_from):
    listed = {row["model"]: row for row in json.loads(cli("models", "--json").stdout)}
    assert len(listed) == len(commands.PAIRS) + 5 and len({tuple(row) for row in listed.values()}) == 1
    assert listed["meta-analysis"]["parameters"] == ["mu", "tau", "theta", "theta_new"]
    assert [case["model"] for case in cases_from("suite", "--only", "horse")] == ["gamma-poisson"]
    assert "--all" in cli("suite", "--only", "gamma-pareto", status=2).stderr


def test_case_file(cli, cases_from, kicks):
    Path("cases").mkdir()
    text = """
        [[case]]
        name = "kicks"
        data = "../kicks.csv"
        model = "gamma-poisson"
        prior = {shape = 2, rate = 1}
        y = "deaths"
        samples = 1500

        [[case]]
        name = "asthma"
        data = {y = [3], exposure = [2]}
        model = "gamma-poisson"
        prior = "shape=3, rate=5"
    """
    Path("cases/a.toml").write_text(text)
    first, second = cases_from("suite", "cases/a.toml", "--jobs", 1)
    assert (first["n"], first["runs"][0]["draws"], second["exact"]["posterior"]) == (280, 1500, {"shape": 6, "rate": 7})
    for old, new, message in (
        ("samples", "sample", "Did you mean"),
        ("[3]", "[-3]", "row 1"),
        ("[[case]]", "[[case", "line"),
    ):
        Path("cases/a.toml").write_text(text.replace(old, new))
        assert message in cli("suite", "cases/a.toml", status=2).stderr


def test_too_many_groups_are_refused():
    with pytest.raises(cc.InputError, match="limit of 10,000 groups"):
        cc.check(cc.GammaPoisson(shape=1, rate=1), y=np.ones(10_001), by=np.arange(10_001))


@pytest.fixture
def groups(cli):
    table = pd.DataFrame({"g": np.arange(72) % 24, "y": np.random.default_rng(0).poisson(2, 72)})
    table.to_csv("groups.csv", index=False)
    return table


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def finished():
    journal = Path("out/.finished.jsonl")
    return journal.read_text().count("}\n") if journal.exists() else 0


def launch(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "conjcheck", *map(str, arguments), "--out", "out", "--json"],
        stdout=subprocess.DEVNULL,
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_jobs_do_not_change_the_numbers(cases_from, groups):
    assert cases_from(*GROUPS, "--jobs", 2) == cases_from(*GROUPS, "--jobs", 1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_resume_does_only_the_rest(cases_from, groups, monkeypatch, stop):
    process = launch(*GROUPS, "--jobs", 2 if stop == signal.SIGKILL else 1)
    wait_for(lambda: finished() >= 3)
    children = psutil.Process(process.pid).children()
    process.send_signal(stop)
    # If Ctrl-C lands in an exec(), `python -m` ends by the signal, which a shell also reports as 130.
    assert process.wait() in (128 + stop, -stop)
    wait_for(lambda: not any(map(is_alive, children)))
    kept, ran, run_case = finished(), [], runner.run_case
    monkeypatch.setattr(
        runner, "run_case", lambda case, *rest, **more: ran.append(case.group) or run_case(case, *rest, **more)
    )
    resume = (*GROUPS, "--jobs", 1, "--out", "out", "--resume")
    assert len(cases_from(*resume)) == 24 and len(ran) == 24 - kept

    ran.clear()
    groups.loc[5, "y"] += 1
    groups.to_csv("groups.csv", index=False)
    cases_from(*resume)
    assert ran == ["5"]


@pytest.mark.parametrize("change", [("--seed", 1), ("--prior", "shape=3, rate=1"), ("--question", "rate > 1")])
def test_resume_reuses_nothing_that_changed(cases_from, kicks, change):
    command = ("prior", "kicks.csv", *MODEL, "--y", "deaths")
    before = cases_from(*command, "--out", "out")
    assert before != cases_from(*command, *change, "--out", "out", "--resume") == cases_from(*command, *change)


def test_cluster_that_loses_a_worker_equals_the_serial_run(cases_from, groups):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    calibrate = ("calibrate", *MODEL, "--simulations", 50)
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        process = launch(*GROUPS, "--scheduler", cluster.scheduler_address)
        wait_for(lambda: finished() >= 2)
        busy = max(client.processing().items(), key=lambda item: len(item[1]))[0]
        next(nanny for nanny in cluster.workers.values() if nanny.worker_address == busy).process.process.kill()
        assert finished() < 24
        assert process.wait() == 0
        calibrated = cases_from(*calibrate, "--scheduler", cluster.scheduler_address)
    assert cc.load("out").cases == cases_from(*GROUPS, "--jobs", 1)
    assert calibrated == cases_from(*calibrate, "--jobs", 1)
