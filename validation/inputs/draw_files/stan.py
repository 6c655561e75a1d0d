"""What CmdStan's comments say about the rows of its CSV files."""

import math
import re
from typing import NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.mcmc_models.engines.registry import Kind

_ROW = re.compile(r"^[-\d].*", re.MULTILINE)


class Rows(NamedTuple):
    # The text with its comments, and any row that is no draw, taken out.
    text: str
    kind: Kind | None


def _setting(text: str, key: str) -> str | None:
    found = re.search(rf"^#\s*{key}\s*=\s*(\S+)", text, re.MULTILINE)
    return found[1] if found else None


def draws_only(text: str) -> Rows:
    method = _setting(text, "method")
    if method in ("optimize", "diagnose", "log_prob"):
        raise InputError(f"this is the output of CmdStan's {method}, which holds no draws")
    above, note, below = text.partition("# Adaptation terminated")
    wanted, thin = _setting(text, "num_samples") or "", _setting(text, "thin") or "1"
    if note:
        text = _ROW.sub("", above) + note + below
    elif method == "variational":
        text = _ROW.sub("", text, count=1)  # the approximation's mean
    if method == "sample" and wanted.isdecimal() and thin.isdecimal():
        made, expected = len(_ROW.findall(text)), math.ceil(int(wanted) / max(int(thin), 1))
        in_warmup = not note and _setting(text, "engaged") in ("1", "true") and _setting(text, "algorithm") == "hmc"
        if made < expected or in_warmup:
            raise InputError(f"the run is unfinished: it has {0 if in_warmup else made:,} of its {expected:,} draws")
        # With adaptation off there is no note to mark the end of any saved warm-up.
        text = _ROW.sub("", text, count=made - expected) if made > expected else text
    kind: Kind | None = "independent" if method in ("variational", "pathfinder", "laplace") else None
    return Rows(re.sub(r"^#.*\n?", "", text, flags=re.MULTILINE), kind)
