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
CONJCHECK = ("-m", "conjcheck")
SAMPLERS = ("nutpie", "pymc")
TIMED_PASSES = 10
# A user's Python keeps its bytecode.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the process and its children together
    output: str


def _resident(process: psutil.Process) -> int:
    try:
        return sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def once(*arguments: object, **variables: str) -> Measured:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        peak = 0
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=output, stderr=errors, env=ENVIRONMENT | variables)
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
    path = Path(f"counts-{rows}-{groups}.csv")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.poisson(0.7, rows)})
    (table.assign(group=np.arange(rows) % groups) if groups else table).to_csv(path, index=False)
    return path


def ours(command: str, path: Path, *more: str) -> tuple[object, ...]:
    return (*CONJCHECK, command, path, *POISSON, "--y", "y", *more)


def row(work: str, seconds: float, baseline: str, its_time: float) -> None:
    ratio = f"{its_time / seconds:.0f} × faster" if its_time > 10 * seconds else f"{seconds / its_time:.2f} ×"
    print(f"| {work} | {seconds:.1f} s | {baseline} | {its_time:,.1f} s | {ratio} |", flush=True)


def one_case() -> None:
    path = counts(280)
    seconds, sampler = min((warm(HERE / "by_hand.py", path, sampler, 0).seconds, sampler) for sampler in SAMPLERS)
    row("`check --json`", warm(*ours("check", path, "--json"), repeats=5).seconds, f"by hand ({sampler})", seconds)


def exact() -> None:
    path = counts(280)
    imports = warm("-c", "import scipy.stats, pandas", repeats=7).seconds
    for more, work in ((["--json"], "`exact --json`"), ([], "`exact`, with its report")):
        row(work, warm(*ours("exact", path, *more), repeats=7).seconds, "importing SciPy and pandas", imports)


def groups() -> None:
    path = counts(200 * 20, 200)
    seconds, method = scaled_up(HERE / "by_hand.py", path, total=200)
    once(*ours("check", path, "--json"))
    timing = once(*ours("check", path, "--by", "group"))
    row("`check --by`, 200 groups", timing.seconds, f"by hand in a loop ({method})", seconds)


def calibration() -> None:
    seconds, method = scaled_up(HERE / "with_simuk.py", total=1000)
    timing = warm(*CONJCHECK, "calibrate", *POISSON, "--n", 20, "--simulations", 1000, repeats=1)
    row("`calibrate`, 1,000 simulations", timing.seconds, f"simuk ({method})", seconds)


def rows() -> None:
    small, large = (warm(*ours("check", counts(size), "--json")) for size in (1000, 10**6))
    row("`check`, a million rows", large.seconds, "1,000 rows", small.seconds)
    small, large = (warm(*ours("exact", counts(size), "--json")) for size in (10**6, 10**7))
    row(f"`exact`, ten million rows ({large.megabytes:.0f} MB)", large.seconds, "a million rows", small.seconds)


def suite() -> None:
    flags = f"base_compiledir={Path('suite-cache').resolve()}"
    cold, again = (once(*CONJCHECK, "suite", PYTENSOR_FLAGS=flags) for _ in range(2))
    baseline = f"a cold cache ({cold.megabytes:,.0f} MB)"
    row(f"`suite`, warm cache ({again.megabytes:,.0f} MB)", again.seconds, baseline, cold.seconds)


def main() -> None:
    parts = {part.__name__: part for part in (one_case, exact, groups, calibration, rows, suite)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args().only
    print("| Work | Time | Baseline | Its time | Ratio |\n|" + "---|" * 5)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in chosen:
            parts[name]()


if __name__ == "__main__":
    main()
