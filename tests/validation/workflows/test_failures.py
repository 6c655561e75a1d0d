"""Workers that die, and clusters that are empty, differ or go away. The clusters are real, and local."""

import os
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
from distributed import Client, LocalCluster

import conjcheck as cc
from conjcheck.arguments import analysis_options
from conjcheck.session import Session
from conjcheck.validation.cases.case import Job
from conjcheck.validation.cases.model import CaseModel
from conjcheck.validation.inputs.from_python import cases_of
from conjcheck.validation.options import Settings
from conjcheck.validation.results import storage
from conjcheck.validation.workflows import runner
from conjcheck.validation.workflows.execution import cluster as cluster_module
from conjcheck.validation.workflows.execution.workers import Workers

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}


@pytest.fixture
def poisoned():
    """Three cases that go to one worker together. The second kills it."""

    class Fatal(CaseModel):
        recipe = None

        def solve(self, sufficient):
            os._exit(1)

    cases = cases_of(
        cc.GammaPoisson(shape=1, rate=1), None, analysis_options({"y": [1, 2, 3], "by": list("abc")}), "exact"
    )
    fatal = Fatal()
    fatal.recipe = cases[1].model.recipe
    cases[1] = replace(cases[1], model=fatal)
    return cases


def assert_fails_alone(results):
    first, second, third, *_ = results.cases
    assert (first.exact.posterior["shape"], third.exact.posterior["shape"]) == (2, 4)
    assert second.verdict == "inconclusive" and "worker process died" in second.reason


def test_a_case_that_kills_local_processes_fails_alone(poisoned):
    # Past four, cases are shared out.
    assert_fails_alone(runner.run_cases([*poisoned, poisoned[0], poisoned[0]], Settings("exact"), Workers(2)))


def test_a_case_that_kills_dask_workers_fails_alone(poisoned):
    with LocalCluster(n_workers=1, threads_per_worker=2, scheduler_kwargs={"allowed_failures": 0}, **LOCAL) as cluster:
        assert_fails_alone(runner.run_cases(poisoned, Settings("exact"), Workers(scheduler=cluster.scheduler_address)))


def test_an_empty_cluster_is_waited_for_aloud_and_other_versions_are_refused(capsys, monkeypatch):
    with LocalCluster(n_workers=0, threads_per_worker=1, **LOCAL) as cluster, Client(cluster) as client:
        workers = Workers(scheduler=cluster.scheduler_address)
        threading.Timer(1, cluster.scale, [1]).start()
        assert list(workers.map(abs, [-2])) == [2]
        assert capsys.readouterr().err.count("Waiting for a worker") == 1
        client.run(lambda: storage.versions().update(numpyro="0.1"))
        with pytest.raises(cc.InputError, match=r"has numpyro 0\.1, not"):
            list(workers.map(abs, [-2]))
        client.run(lambda: storage.versions().update(scipy="0.1"))
        with pytest.raises(cc.InputError, match=r"has scipy 0\.1, not"):
            list(workers.map(abs, [-2]))


SCHEDULER = """
import sys
from distributed import LocalCluster
cluster = LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp://", **{!r})
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
"""


def test_a_lost_scheduler_ends_in_a_message_with_finished_work_kept(tmp_path, monkeypatch):
    cases = cases_of(
        cc.GammaPoisson(shape=1, rate=1), None, analysis_options({"y": [1] * 12, "by": range(12)}), "exact"
    )
    jobs = [Job(case, Settings("exact")) for case in cases]
    add, pipes = runner.Journal.add, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SCHEDULER.format(LOCAL)], **pipes) as scheduler:
        session = Session.parse({"out": tmp_path, "scheduler": scheduler.stdout.readline().strip()})
        with monkeypatch.context() as patch, pytest.raises(cc.InputError, match=r"lost the Dask scheduler.*--resume"):
            patch.setattr(cluster_module, "_CONNECT", 3)
            patch.setattr(runner.Journal, "add", lambda *entry: add(*entry) or scheduler.kill())
            session.run_jobs(jobs, Settings("exact"))
    kept, ran, run_case = (tmp_path / ".finished.jsonl").read_text().count("}\n"), [], runner.run_case
    monkeypatch.setattr(runner, "run_case", lambda *job, **more: ran.append(job) or run_case(*job, **more))
    Session.parse({"out": tmp_path, "resume": True, "as_json": True}).run_jobs(jobs, Settings("exact"))
    assert 0 < len(ran) == 12 - kept < 12
