"""The manual's examples run, and its tables match the code. `console` blocks, which install things, are left."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import conjcheck as cc
from conjcheck.analytic.core import limits as model_limits
from conjcheck.validation import limits as job_limits
from conjcheck.validation.catalogue.registry import PAIRS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples(cli, page):
    if "--formula '" in page.read_text():
        pytest.importorskip("bambi")
    if "import numpyro" in page.read_text():
        pytest.importorskip("numpyro")
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {"__name__": __name__}
    for language, code in blocks(page):
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line)
            assert program == "conjcheck"
            cli(*arguments, *(["--jobs", 1] if arguments[0] not in ("report", "plan", "same") else []))
    if page.name == "README.md":
        (fit,) = namespace["result"].cases
        assert fit["verdict"] == "disagree" and fit["mcmc"]["divergences"] == 0
        assert fit["mcmc"]["parameters"]["mu"]["r_hat"] < 1.01
        namespace["test_the_fit"]()


def test_the_tutorial_runs_and_its_saved_outputs_are_whole(cli):
    cells = [cell for cell in json.loads((ROOT / "docs/tutorial.ipynb").read_text())["cells"] if "outputs" in cell]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not any(output["output_type"] == "error" for cell in cells for output in cell["outputs"])
    namespace = {}
    for cell in cells:
        exec("".join(cell["source"]), namespace)
    assert list(namespace["side_by_side"].comparison()["usable"]) == [False, True, False]
    assert "That is absurd" in namespace["advice"].reason


def test_example_case_file(cases_from):
    assert {case["verdict"] for case in cases_from("suite", ROOT / "examples/cases.toml", "--jobs", 1)} == {"agree"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """As `make docs` builds it. Sphinx warns of a link to a page or a heading that is not there."""
    folder = tmp_path_factory.mktemp("docs") / "site"
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", ROOT / "docs", folder]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return {page: page.read_text() for page in folder.rglob("*.html") if "_static" not in page.parts}


@pytest.mark.xdist_group("site")
def test_every_link_of_the_site_leads_somewhere(site):
    assert len(site) > len(PAGES)
    for page, text in site.items():
        for link in re.findall(r'<(?:a|img) [^>]*?(?:href|src)="([^"]+)"', text):
            address = urlsplit(link)
            if address.scheme:
                continue
            target = (page.parent / address.path).resolve() if address.path else page
            assert target.exists(), (page.name, link)
            assert not address.fragment or f'id="{address.fragment}"' in site[target], (page.name, link)


@pytest.mark.xdist_group("site")
def test_the_reference_has_every_public_name(site):
    (reference,) = (text for page, text in site.items() if page.name == "reference.html")
    names = [name for name in cc.__all__ if name != "testing"] + [f"testing.{name}" for name in cc.testing.__all__]
    assert [name for name in names if f'id="conjcheck.{name}"' not in reference] == []
    assert "Write the five report files." in reference


def test_links_lead_somewhere_in_the_clone():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_tables_list_every_model_and_limit():
    assert re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/models.md").read_text(), re.MULTILINE) == list(PAIRS)
    for name, most in (model_limits.LIMITS | job_limits.LIMITS).items():
        assert f"| {name} | {most:,} |" in (ROOT / "docs/limits.md").read_text()
