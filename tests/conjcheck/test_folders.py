"""No file is lost."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import conjcheck as cc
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
    monkeypatch.setattr(runner, "run_case", lambda case, *rest: groups.append(case.group) or run_case(case, *rest))
    return groups


def held():
    return {path.name: path.read_bytes() for path in Path("d").iterdir()}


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

        def stop(case, settings):
            if case.group == "b":
                raise KeyboardInterrupt
            return run_case(case, settings)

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
