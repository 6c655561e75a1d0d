"""What an install holds, and the interface of the first release."""

import inspect
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import conjcheck as cc
from conjcheck.cli import main
from conjcheck.validation.catalogue.registry import PAIRS

ROOT = Path(__file__).parents[2]
FOLDERS = ("analytic", "mcmc_models", "front_ends", "validation", "reports")

MODEL = "model prior prior-from prior-case known labels no-intercept degree basis centres width"
TABLE = f"{MODEL} y x trials exposure event count by success name decimal sheet encoding"
RUNNING, SAMPLING = "seed jobs resume out json", "sampler samples chains scheduler"
RELEASED_FLAGS = {
    "suite": f"all only resolution strict {SAMPLING} {RUNNING}",
    "check": f"{TABLE} draws var question threshold strict sequential sizes resolution {SAMPLING} {RUNNING}",
    "exact": f"{TABLE} sequential {RUNNING}",
    "prior": f"{TABLE} question threshold strict {RUNNING}",
    "calibrate": f"{MODEL} n simulations trials exposure {SAMPLING} {RUNNING}",
    "report": "out json strict",
    "models": "json",
}


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_released_flags_remain(command):
    offered = {flag for parameter in main.commands[command].params for flag in parameter.opts}
    assert offered >= {f"--{flag}" for flag in RELEASED_FLAGS[command].split()}


def test_released_names_remain():
    functions = "check check_prior compare compare_model calibrate load Result Verdict InputError Density Mixture"
    for name in functions.split():
        assert callable(getattr(cc, name)) and name in dir(cc) and name in cc.__all__
    for pair in PAIRS.values():
        assert getattr(cc, pair.model.__name__) is pair.model
    assert inspect.isfunction(cc.testing.assert_agrees) and cc.__version__[0].isdigit()


def test_the_wheel_holds_one_name_and_every_file(tmp_path):
    source = tmp_path / "source"
    for folder in (*FOLDERS, "conjcheck"):
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / file, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    held = {name for name in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist() if ".dist-info" not in name}
    files = [path.relative_to(source) for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file()]
    own = {f"conjcheck/{path.name}" for path in (source / "conjcheck").iterdir() if path.is_file()}
    assert held == own | {f"conjcheck/{file.as_posix()}" for file in files}
    assert "conjcheck/py.typed" in held


def test_a_users_own_files_shadow_nothing(tmp_path):
    (tmp_path / "reports").mkdir()
    for name in ("validation", "analytic", "mcmc_models"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    script = "import conjcheck as cc; cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=[1, 2]).save('reports')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "reports/report.html").exists()
