"""No file is lost."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from xml.etree import ElementTree

import pytest

import conjcheck as cc
from conjcheck.cli import main
from conjcheck.validation.results import storage
from conjcheck.validation.workflows import runner

GP = ("--model", "gamma-poisson", "--prior", "shape=1, rate=1", "--y", "y")
NAMES = ("results.json", "checks.csv", "junit.xml", "report.md", "report.html")
STORED = Path(__file__).parents[1] / "stored" / "format-1.json"


@pytest.fixture(autouse=True)
def table(cli):
    Path("d").mkdir()
    Path("t.csv").write_text("g,y\na,1\nb,2\na,4\n")


@pytest.fixture
def ran(monkeypatch):
    groups, run_case = [], runner.run_case
    monkeypatch.setattr(
        runner, "run_case", lambda case, *rest, **more: groups.append(case.group) or run_case(case, *rest, **more)
    )
    return groups


def held():
    return {path.name: path.read_bytes() for path in Path("d").rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", NAMES)
def test_an_input_is_never_replaced(cli, ran, name):
    shutil.copy("t.csv", f"d/{name}")
    Path("link.csv").symlink_to(f"d/{name}")
    before = held()
    for source in (f"d/{name}", "link.csv"):
        assert "is an input" in cli("exact", source, *GP, "--out", "d/../d", "--overwrite", status=2).stderr
    assert held() == before and not ran


def test_case_files_draws_and_standard_input_are_inputs(cli):
    case = "[[case]]\nname='{}'\nmodel='gamma-poisson'\nprior='reference'\ny='y'\ndata='{}'\n"
    shutil.copy("t.csv", "d/checks.csv")
    Path("cases.toml").write_text(case.format("one", "t.csv") + case.format("two", "d/checks.csv"))
    force = ("--out", "d", "--overwrite")
    assert "checks.csv is an input" in cli("suite", "cases.toml", "--only", "one", *force, status=2).stderr
    with open("d/checks.csv") as redirected:
        command = [sys.executable, "-m", "conjcheck", "exact", "-", *GP, *force]
        assert b"is an input" in subprocess.run(command, stdin=redirected, capture_output=True).stderr
    Path("d/checks.csv").write_text("rate\n1.5\n2.5\n")
    assert "is an input" in cli("check", "t.csv", *GP, "--draws", "d/checks.csv", *force, status=2).stderr
    Path("d/checks.csv").unlink()
    Path("d/report.md").write_text(case.format("one", "../t.csv"))
    assert "report.md is an input" in cli("suite", "d/report.md", *force, status=2).stderr


@pytest.mark.parametrize("name", NAMES)
def test_a_users_file_needs_overwrite(cli, ran, name):
    Path("d", name).write_text("# conjcheck report\n\nMy thoughts on it.\n")
    before = held()
    for command in (("exact", "t.csv", *GP), ("report", STORED)):
        error = cli(*command, "--out", "d", status=2).stderr
        assert name in error and "--overwrite" in error
    assert held() == before and not ran
    cli("exact", "t.csv", *GP, "--out", "d", "--overwrite")
    assert set(held()) == set(NAMES) and held()[name] != before[name]


def test_our_own_files_are_replaced_unless_newer_or_added_to(cli):
    cli("report", STORED, "--out", "d")
    cli("exact", "t.csv", *GP, "--out", "d", "--by", "g")
    cli("exact", "t.csv", *GP, "--out", "d")
    with open("d/report.md", "a") as report:
        report.write("\nAsk Ann about row 3.\n")
    assert "report.md" in cli("report", "d", status=2).stderr
    cli("report", "d", "--overwrite")
    Path("d/results.json").write_text(json.dumps(json.loads(held()["results.json"]) | {"format": 99}))
    assert "newer" in cli("exact", "t.csv", *GP, "--out", "d", status=2).stderr


def test_save_protects_files_too():
    shutil.copy("t.csv", "d/checks.csv")
    prior = cc.GammaPoisson(shape=1, rate=1)
    with pytest.raises(cc.InputError, match="is an input"):
        cc.check_prior(prior, "d/checks.csv", y="y", by="g")["b"].save("d", overwrite=True)
    result = cc.check_prior(prior, y=[1, 2])
    with pytest.raises(cc.InputError, match="not written by conjcheck"):
        result.save("d")
    assert result.save("d", overwrite=True).exists()


@pytest.mark.parametrize("by", [(), ("--by", "g")])
def test_a_prior_from_the_same_folder_is_kept_and_repeats_are_noticed(cli, by):
    Path("new.csv").write_text("g,y\na,0\nb,3\n")
    cli("exact", "t.csv", *GP, *by, "--out", "d")
    first, again = held()["results.json"], ("--prior-from", "d/results.json", "--y", "y", *by, "--out", "d")
    result = cli("exact", "new.csv", *again)
    assert "already" not in result.output and "results-1.json" in result.stderr
    second = held()["results.json"]
    assert cli("exact", "t.csv", *again).stdout.count("already holds these rows (3 observations") == 1
    assert (held()["results-1.json"], held()["results-2.json"]) == (first, second)
    assert sum(case["exact"]["posterior"]["shape"] - 1 for case in cc.load("d").cases) == 7 + 3 + 7


def test_a_file_that_grew_is_noticed(cli, kicks):
    cli("exact", "kicks.csv", *GP[:4], "--y", "deaths", "--out", "d")
    with open("kicks.csv", "a") as file:
        file.write("\n1\n0\n")
    assert "(280 observations)" in cli("exact", "kicks.csv", "--prior-from", "d", "--y", "deaths", "--out", "d").stdout
    assert cc.load("d/results-1.json").posterior.rate == 281


def interrupt_at_second_group(cli, monkeypatch):
    run_case = runner.run_case
    with monkeypatch.context() as patch:

        def stop(case, *rest, **more):
            if case.group == "b":
                raise KeyboardInterrupt
            return run_case(case, *rest, **more)

        patch.setattr(runner, "run_case", stop)
        cli("exact", "t.csv", *GP, "--by", "g", "--out", "d", status=130)


def test_another_command_keeps_an_interrupted_run(cli, monkeypatch, ran):
    interrupt_at_second_group(cli, monkeypatch)
    cli("exact", "t.csv", *GP, "--out", "d")
    cli("exact", "t.csv", *GP, "--by", "g", "--out", "d", "--resume")
    assert ran == ["a", None, "b"] and set(held()) == set(NAMES)


@pytest.mark.parametrize(
    ("damage", "redone"),
    [
        (lambda text: f'7\n[1]\nnull\n"x"\n\x00\x00{{\n{text}', ["b"]),
        (lambda text: text[:-40], ["a", "b"]),
        (lambda text: text.replace('"shape": 6.0', '"shape": 9.0'), ["a", "b"]),
        (lambda text: json.dumps(dict.fromkeys(list(json.loads(text))[:1], 3)), ["a", "b"]),
    ],
)
def test_a_damaged_journal_is_passed_over(cli, cases_from, monkeypatch, ran, damage, redone):
    interrupt_at_second_group(cli, monkeypatch)
    journal = Path("d/.finished.jsonl")
    journal.write_text(damage(journal.read_text()))
    cases = cases_from("exact", "t.csv", *GP, "--by", "g", "--out", "d", "--resume")
    assert ran[1:] == redone and [case["exact"]["posterior"]["shape"] for case in cases] == [6, 3]


def test_a_note_on_the_table_shows_once_however_many_groups(cli):
    Path("t.csv").write_text("g,y\n,1\n" + "".join(f"g{i},1\n" for i in range(45)))
    shown = cli("exact", "t.csv", *GP, "--by", "g", "--out", "d").stdout
    for text in (shown, *(held()[name].decode() for name in ("report.md", "report.html", "junit.xml"))):
        assert text.count("1 row with no group left out.") == 1


def test_junit_gives_the_reason_as_text_too(cli):
    Path("draws.csv").write_text("rate\n1.5\n2.5\n")
    cli("check", "t.csv", *GP, "--draws", "draws.csv", "--out", "d", status=3)
    error = ElementTree.parse("d/junit.xml").find(".//error")
    assert error.text == error.get("message") and error.text.endswith(cc.load("d").reason)


@pytest.fixture(scope="module")
def two_results():
    return [cc.check_prior(cc.GammaPoisson(shape=1, rate=1), y=y) for y in ([1, 2], [5])]


@pytest.mark.parametrize("name", [*NAMES, "figures/*"])
def test_an_edit_in_the_middle_is_kept(two_results, name):
    first, second = two_results
    first.save("d", figures=True)
    first.save("d")
    path = next(Path("d").glob(name))
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2] + b"Ask Ann" + content[len(content) // 2 :])
    Path("d", "report.html" if name != "report.html" else "junit.xml").unlink()
    before = held()
    with pytest.raises(cc.InputError, match=f"{path.name} .*been changed"):
        second.save("d", figures=True)
    assert held() == before
    second.save("d", figures=True, overwrite=True)
    assert not any(b"Ask Ann" in content for content in held().values())


def test_files_without_checksums_are_copied_before_they_are_replaced(two_results):
    first, second = two_results
    first.save("d")
    for name in ("junit.xml", "report.html"):  # as release 0.3.0 wrote them
        Path("d", name).write_bytes(held()[name].partition(b"<!-- conjcheck checksums")[0])
    before = held()
    second.save("d")
    first.save("d")
    assert {path.name for path in Path("d").iterdir()} == {*NAMES, "earlier-1"}
    assert {path.name: path.read_bytes() for path in Path("d/earlier-1").iterdir()} == before


@pytest.mark.parametrize("has_earlier", [False, True])
@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_all_files_are_written_or_none(two_results, monkeypatch, has_earlier, step, failure):
    first, second = two_results
    if has_earlier:
        first.save("d", figures=True)
    before, real, calls = held(), getattr(os, step), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) > 3:
            raise failure
        real(*arguments)

    monkeypatch.setattr(os, step, failing)
    with pytest.raises((cc.InputError, KeyboardInterrupt)):
        second.save("d", figures=True)
    assert held() == before


@pytest.mark.parametrize("package", ["bambi", "jax", "numpyro", "blackjax"])
def test_work_is_not_resumed_under_another_version(cli, monkeypatch, ran, package):
    command = ("exact", "t.csv", *GP, "--out", "d", "--resume")
    cli(*command)
    cli(*command)
    assert len(ran) == 1 and package in storage.versions()
    monkeypatch.setitem(storage.versions(), package, "0.0")
    cli(*command)
    assert len(ran) == 2


@pytest.mark.parametrize(("flags", "shown"), [((), "Report: "), (("--json",), '"format"')])
def test_standard_streams_that_are_only_text(monkeypatch, flags, shown):
    monkeypatch.setattr(sys, "stdin", io.StringIO(Path("t.csv").read_text()))
    with redirect_stdout(io.StringIO()) as output, pytest.raises(SystemExit) as stop:
        main(["exact", "-", *GP, *flags])
    assert stop.value.code == 0 and shown in output.getvalue()
