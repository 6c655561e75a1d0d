"""Part of `make lint`: without the links in conjcheck/, mypy and import-linter would pass after reading a few files."""

import sys
from pathlib import Path

import grimp
from mypy.main import process_options

FOLDERS = ("analytic", "mcmc_models", "front_ends", "validation", "reports")

files = [*Path("conjcheck").glob("*.py"), *(path for folder in FOLDERS for path in Path(folder).rglob("*.py"))]
wanted = {
    ".".join(("conjcheck", *path.with_suffix("").parts[path.parts[0] == "conjcheck" :])).removesuffix(".__init__")
    for path in files
}
read = {
    "mypy": {source.module for source in process_options([])[0]},
    "import-linter": grimp.build_graph("conjcheck", cache_dir=None).modules,
}
for tool, modules in read.items():
    if missed := sorted(wanted - modules):
        sys.exit(f"{tool} did not read {len(missed)} of {len(wanted)} files, such as {missed[0]}")
print(f"mypy and import-linter read all {len(wanted)} files")
