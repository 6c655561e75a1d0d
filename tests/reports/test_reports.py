"""What the report files hold, and that users' text stays text in each."""

import base64
import csv
import json
import math
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import conjcheck as cc
from conjcheck.validation.results.records.base import Record
from conjcheck.validation.results.storage import load_results

LABELS = ["<b>", "=1+1", "a|b", "$x$", "../x", "[red]x\x07", r"$\frac$"]
FILES = {"report.html", "report.md", "results.json", "checks.csv", "junit.xml"}


def figures(html):
    return [base64.b64decode(code) for code in re.findall(r"svg\+xml;base64,([^\"]+)", html)]


@pytest.mark.xdist_group("dirichlet-categorical")
def test_labels_stay_text(cli):
    with open("t.csv", "w", newline="") as file:
        csv.writer(file).writerows([("g", "y"), *((group, y) for group in LABELS for y in LABELS[:3])])
    flags = ("--model", "dirichlet-categorical", "--prior", "alpha=2", "--y", "y", "--by", "g", "--jobs", 1)
    terminal = cli("check", "t.csv", *flags, "--name", "=cmd", "--samples", 1000, "--out", "out").stdout
    assert set(os.listdir("out")) == FILES and set(os.listdir()) == {"out", "t.csv"}
    assert "[red]x" in terminal and "\x07" not in terminal

    html = Path("out/report.html").read_text()
    assert "p[&lt;b&gt;]" in html and "p[<b>]" not in html and "= <b>" not in html
    assert not re.search(r"""(src|href)=["'](?!data:|#)|<link""", html) and html.count("<script") == 1
    drawn = {text.text for svg in figures(html) for text in ElementTree.fromstring(svg).iterfind(".//{*}text")}
    assert {"<b>", "$x$", r"$\frac$", "p[a|b]", "Posterior: p[<b>]"} <= drawn

    rendered = MarkdownIt("gfm-like", {"linkify": False}).render(Path("out/report.md").read_text())
    assert "<td>=cmd: g = a|b</td>" in rendered and "<b>" not in rendered
    with open("out/checks.csv", newline="") as file:
        assert {row["case"][:5] for row in csv.DictReader(file)} == {"'=cmd"}
    assert "=cmd: g = <b>" in [case.get("name") for case in ElementTree.parse("out/junit.xml").iter("testcase")]
    assert sorted(case["group"] for case in cc.load("out").cases) == sorted(LABELS)


@pytest.mark.parametrize(("scale", "length", "tag"), [(1.1, 2000, "failure"), (1, 20, "error")])
def test_junit_does_not_pass_what_did_not_agree(tmp_path, scale, length, tag):
    draws = scale * np.random.default_rng(0).gamma(50, 1, (4, length))
    cc.compare(cc.GammaPoisson(shape=50, rate=1), {"rate": draws}).save(tmp_path)
    assert [child.tag for child in ElementTree.parse(tmp_path / "junit.xml").find(".//testcase")] == [tag]


def test_json_is_strict_and_report_renders_it_again(cli, tmp_path):
    result = cc.check(cc.NormalInverseGamma.reference(), y=[1, 2.5, 4])
    result.save("first")
    stored = json.loads(Path("first/results.json").read_text(), parse_constant=pytest.fail)
    assert stored["cases"][0]["exact"]["log_evidence"] is stored["cases"][0]["exact"]["parameters"]["mu"]["sd"] is None
    cli("report", "first/results.json", "--out", "again")
    assert all(Path("first", name).read_bytes() == Path("again", name).read_bytes() for name in FILES)
    assert "<table>" in result._repr_html_() and result.reason in result._repr_html_()


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds_all_of, new, old)) if isinstance(old, list) else new == old


STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_every_kind_of_stored_result_opens_whole(cli, path):
    stored = json.loads(path.read_text())
    verdicts = {case["verdict"] for case in stored["cases"]}
    cli("report", path, "--out", "out", status=1 if "disagree" in verdicts else 3 * ("inconclusive" in verdicts))
    assert holds_all_of(json.loads(Path("out/results.json").read_text()), stored)
    assert holds_all_of(cc.load(path).to_dict(), stored)


def test_every_record_of_the_schema_is_in_some_stored_result():
    def kinds_in(value):
        if isinstance(value, Record):
            return {type(value)} | kinds_in(dict(value))
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return set().union(*map(kinds_in, parts))

    def public(kind):
        own = set() if kind is Record or kind.__name__.startswith("_") else {kind}
        return own.union(*map(public, kind.__subclasses__()))

    assert not public(Record) - kinds_in([load_results(path) for path in STORED.glob("*.json")])


def test_a_stored_pooling_still_lends_its_prior():
    prior = cc.borrow(cc.load(STORED / "format-1-pooled.json"), robust=0.2)
    lent = json.loads((STORED / "format-1-borrowed.json").read_text())["cases"][0]["borrowed"]
    assert prior.ess == pytest.approx(lent["ess"], rel=0.01)


def test_a_stored_weighted_answer_is_still_weighted():
    result = cc.load(STORED / "format-1-weighted.json")
    assert result.basis == result.posterior.basis == "weighted"
    median = result.marginal("b[0]").ppf(0.5)
    assert result.marginal("odds_ratio").cdf(math.exp(median)) == pytest.approx(0.5, abs=0.02)


def test_the_posteriors_of_format_1_still_open():
    stored, result = json.loads((STORED / "format-1.json").read_text()), cc.load(STORED / "format-1.json")
    for case in filter(lambda case: case["exact"], stored["cases"]):
        means = result[case["name"]].posterior.summary()["mean"]
        assert means.tolist() == pytest.approx([row["mean"] for row in case["exact"]["parameters"].values()])


@pytest.mark.parametrize(
    ("text", "message"), [("{", "not JSON"), ("[]", "no format"), ('{"format": 2}', "newer"), ('{"format": 1}', "seed")]
)
def test_other_files_are_refused(cli, text, message):
    Path("r.json").write_text(text)
    assert message in cli("report", "r.json", status=2).stderr


def test_a_failed_write_leaves_the_old_files(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "results.json").write_text("old")
    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(cc.InputError, match="No space"):
        cc.check_prior(cc.GammaPoisson(shape=1, rate=1), y=[1]).save(tmp_path, overwrite=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"results.json": "old"}


def test_many_groups_get_figures_only_where_needed(tmp_path):
    y = np.tile([1, 2, 3], 60)
    y[:3] = 500
    result = cc.check_prior(cc.GammaPoisson(shape=0.5, rate=0.25), y=y, by=np.repeat(np.arange(60), 3))
    html = result.save(tmp_path).read_text()
    assert html.count("<section") == 1 and html.count("<tr><td>") > 60


def test_a_disagreement_heads_a_long_list(cli, tmp_path):
    stored = cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=np.full(45, 2), by=np.arange(45)).to_dict()
    for position, case in enumerate(stored["cases"]):
        case.update(name=f"case {position}", verdict={30: "inconclusive", 44: "disagree"}.get(position, "agree"))
    (tmp_path / "results.json").write_text(json.dumps(stored))
    cli("report", "results.json", status=1)
    html = (tmp_path / "report.html").read_text()
    assert re.findall(r'<tr><td><a href="#case-(\d+)">(.*?)</a>', html)[:2] == [("45", "case 44"), ("31", "case 30")]
    assert re.findall(r"^\| (case \d+)", (tmp_path / "report.md").read_text(), re.M)[:3] == [
        "case 44",
        "case 30",
        "case 0",
    ]
