"""Whole-process times against baselines measured in the same run. Prints a Markdown table."""

import argparse
import os
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

HERE = Path(__file__).resolve().parent
POISSON = ("--model", "gamma-poisson", "--prior", "shape=2, rate=1")
SAMPLERS = ("nutpie", "pymc")
TIMED_PASSES = 10


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the process and its children together
    output: str


def _resident(process: psutil.Process) -> int:
    try:
        return sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def once(*arguments: object, environment: dict[str, str] | None = None) -> Measured:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=errors, env=environment)
        while process.poll() is None:
            peak = max(peak, _resident(process))
            time.sleep(0.03)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{arguments} exited {process.returncode}:\n{errors.read()}")
        return Measured(seconds, peak / 1e6, output.read())


def warm(*arguments: object, repeats: int = 3) -> Measured:
    """The median of several runs, after one that fills the caches."""
    runs = [once(*arguments) for _ in range(repeats + 1)][1:]
    return sorted(runs)[len(runs) // 2]


def scaled_up(*arguments: object, total: int) -> tuple[float, str]:
    """The seconds for `total` passes of a script's loop with its faster sampler, and how they were found."""
    loops = ((once(*arguments, sampler, TIMED_PASSES).output, sampler) for sampler in SAMPLERS)
    seconds, sampler = min((float(output.split()[-1]), sampler) for output, sampler in loops)
    return seconds * total / TIMED_PASSES, f"{sampler}; {TIMED_PASSES} timed, scaled up"


def counts(rows: int, groups: int = 0) -> Path:
    path, rng = Path(f"counts-{rows}-{groups}.csv"), np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.poisson(0.7, rows)})
    (table.assign(group=np.arange(rows) % groups) if groups else table).to_csv(path, index=False)
    return path


def ours(command: str, path: Path, *more: str) -> tuple[object, ...]:
    return ("-m", "conjcheck", command, path, *POISSON, "--y", "y", *more)


def row(
    work: str, seconds: float, baseline: str, baseline_seconds: float, target: str, *, faster: bool = False
) -> None:
    ratio = f"{baseline_seconds / seconds:.0f} × faster" if faster else f"{seconds / baseline_seconds:.2f} ×"
    print(f"| {work} | {seconds:.1f} s | {baseline} | {baseline_seconds:,.1f} s | {ratio} | {target} |", flush=True)


def one_case() -> None:
    path = counts(280)
    seconds, sampler = min((warm(HERE / "by_hand.py", path, sampler, 0).seconds, sampler) for sampler in SAMPLERS)
    row("`check --json`", warm(*ours("check", path, "--json")).seconds, f"by hand ({sampler})", seconds, "0.8 ×")


def exact() -> None:
    path, imports = counts(280), warm("-c", "import scipy.stats, pandas", repeats=7).seconds
    for more, work in ((["--json"], "`exact --json`"), ([], "`exact`, with its report")):
        row(work, warm(*ours("exact", path, *more), repeats=7).seconds, "importing SciPy and pandas", imports, "1.5 ×")


def groups() -> None:
    path = counts(200 * 20, 200)
    seconds, method = scaled_up(HERE / "by_hand.py", path, total=200)
    measured = warm(*ours("check", path, "--by", "group"))
    row("`check --by`, 200 groups", measured.seconds, f"by hand in a loop ({method})", seconds, "15 ×", faster=True)


def calibration() -> None:
    seconds, method = scaled_up(HERE / "with_simuk.py", total=1000)
    measured = warm("-m", "conjcheck", "calibrate", *POISSON, "--n", 20, "--simulations", 1000)
    row("`calibrate`, 1,000 simulations", measured.seconds, f"simuk ({method})", seconds, "100 ×", faster=True)


def rows() -> None:
    small, large = (warm(*ours("check", counts(n), "--json")) for n in (1000, 10**6))
    row("`check`, a million rows", large.seconds, "1,000 rows", small.seconds, "2 ×")
    small, large = (warm(*ours("exact", counts(n), "--json")) for n in (10**6, 10**7))
    row(
        f"`exact`, ten million rows ({large.megabytes:.0f} MB)", large.seconds, "a million", small.seconds, "12 ×, 1 GB"
    )


def suite() -> None:
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={Path('empty-cache').resolve()}"}
    for cache in ("cold", "warm"):
        measured = once("-m", "conjcheck", "suite", environment=environment)
        print(
            f"| `suite`, {cache} cache ({measured.megabytes:,.0f} MB) | {measured.seconds:.0f} s | | | | |", flush=True
        )


def main() -> None:
    parts = {part.__name__: part for part in (one_case, exact, groups, calibration, rows, suite)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args().only
    print("| Work | Time | Baseline | Its time | Ratio | Target |\n|" + "---|" * 6)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in chosen:
            parts[name]()


if __name__ == "__main__":
    main()
