import json
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from conjcheck.cli import main
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.inputs.examples import example_update

settings.register_profile("seeded", derandomize=True, max_examples=15, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED


def pytest_generate_tests(metafunc):
    # One worker takes all of a model's tests, and so compiles it once.
    if "pair" in metafunc.fixturenames:
        cases = [pytest.param(pair, id=name, marks=pytest.mark.xdist_group(name)) for name, pair in PAIRS.items()]
        metafunc.parametrize("pair", cases)


@pytest.fixture
def case(pair):
    return example_update(pair)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], input=stdin)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return result

    return run


@pytest.fixture
def cases_from(cli):
    return lambda *arguments, **keywords: json.loads(cli(*arguments, "--json", **keywords).stdout)["cases"]


@pytest.fixture
def ctrl_c_raises():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@pytest.fixture
def as_numba_does(ctrl_c_raises):
    """A function that is interrupted, and turns the interrupt into an error."""

    def interrupted(*arguments):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise SystemError("returned a result with an exception set") from None

    return interrupted


@pytest.fixture
def kicks(tmp_path):
    """Von Bortkiewicz's horse kicks, one row for each corps-year."""
    deaths = [k for k, times in enumerate([144, 91, 32, 11, 2]) for _ in range(times)]
    (tmp_path / "kicks.csv").write_text("\n".join(["deaths", *map(str, deaths)]))
    return deaths
