"""Whole-process times against baselines measured in the same run. Prints a Markdown table."""

import argparse
import os
import subprocess
import sys
import tarfile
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
RELEASE = "bb2ba98"  # version 0.1.0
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
        start, peak = time.perf_counter(), 0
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


class Both(NamedTuple):
    now: Measured
    released: Measured


def unpack_release() -> None:
    subprocess.run(["git", "-C", HERE.parent, "archive", RELEASE, "-o", Path("release.tar").resolve()], check=True)
    with tarfile.open("release.tar") as archive:
        archive.extractall("release", filter="data")


def in_turn(*arguments: object, repeats: int = 3, warm_up: bool = True, cache: str | None = None) -> Both:
    """A command of conjcheck's, by turns in this tree and in the release, so that both meet the same load."""
    runs: dict[Path, list[Measured]] = {HERE.parent: [], Path("release").resolve(): []}
    for _ in range(repeats + warm_up):
        for number, (tree, found) in enumerate(runs.items()):
            flags = {"PYTENSOR_FLAGS": f"base_compiledir={Path(f'{cache}-{number}').resolve()}"} if cache else {}
            # Each writes its own report.
            out = () if "--json" in arguments else ("--out", f"report-{number}")
            found.append(once("-m", "conjcheck", *arguments, *out, PYTHONPATH=str(tree), **flags))
    return Both(*(sorted(found[warm_up:])[repeats // 2] for found in runs.values()))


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
    return (command, path, *POISSON, "--y", "y", *more)


def row(work: str, both: Both, baseline: str = "", its_time: float = 0, target: str = "", faster: bool = False) -> None:
    seconds, against = both.now.seconds, " | | "
    if baseline:
        ratio = f"{its_time / seconds:.0f} × faster" if faster else f"{seconds / its_time:.2f} ×"
        against = f"{baseline} | {its_time:,.1f} s | {ratio}"
    print(f"| {work} | {seconds:.1f} s | {seconds / both.released.seconds:.2f} × | {against} | {target} |", flush=True)


def one_case() -> None:
    path = counts(280)
    seconds, sampler = min((warm(HERE / "by_hand.py", path, sampler, 0).seconds, sampler) for sampler in SAMPLERS)
    row("`check --json`", in_turn(*ours("check", path, "--json"), repeats=5), f"by hand ({sampler})", seconds, "0.45 ×")


def exact() -> None:
    path, imports = counts(280), warm("-c", "import scipy.stats, pandas", repeats=7).seconds
    for more, work in ((["--json"], "`exact --json`"), ([], "`exact`, with its report")):
        row(work, in_turn(*ours("exact", path, *more), repeats=7), "importing SciPy and pandas", imports, "1.5 ×")


def groups() -> None:
    path = counts(200 * 20, 200)
    seconds, method = scaled_up(HERE / "by_hand.py", path, total=200)
    in_turn(*ours("check", path, "--json"), repeats=1, warm_up=False)
    both = in_turn(*ours("check", path, "--by", "group"), repeats=1, warm_up=False)
    row("`check --by`, 200 groups", both, f"by hand in a loop ({method})", seconds, "15 ×", faster=True)


def calibration() -> None:
    seconds, method = scaled_up(HERE / "with_simuk.py", total=1000)
    both = in_turn("calibrate", *POISSON, "--n", 20, "--simulations", 1000, repeats=1)
    row("`calibrate`, 1,000 simulations", both, f"simuk ({method})", seconds, "100 ×", faster=True)


def rows() -> None:
    small = warm("-m", "conjcheck", *ours("check", counts(1000), "--json"))
    row("`check`, a million rows", in_turn(*ours("check", counts(10**6), "--json")), "1,000 rows", small.seconds, "2 ×")
    small = warm("-m", "conjcheck", *ours("exact", counts(10**6), "--json"))
    large = in_turn(*ours("exact", counts(10**7), "--json"))
    row(f"`exact`, ten million rows ({large.now.megabytes:.0f} MB)", large, "a million", small.seconds, "12 ×, 1 GB")


def suite() -> None:
    for cache, target in (("cold", "0.6 × 0.1.0"), ("warm", "")):
        both = in_turn("suite", repeats=1, warm_up=False, cache="suite-cache")
        row(f"`suite`, {cache} cache ({both.now.megabytes:,.0f} MB)", both, target=target)


def main() -> None:
    parts = {part.__name__: part for part in (one_case, exact, groups, calibration, rows, suite)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args().only
    print("| Work | Time | Against 0.1.0 | Baseline | Its time | Ratio | Target |\n|" + "---|" * 7)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        unpack_release()
        for name in chosen:
            parts[name]()


if __name__ == "__main__":
    main()
