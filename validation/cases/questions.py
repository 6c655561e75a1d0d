"""A question about one parameter, such as 'rate > 1'."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.updating.model import Model

WIDEST_STRENGTH = 1e6


class Question(NamedTuple):
    parameter: str
    above: bool
    value: float
    threshold: float

    @classmethod
    def parse(cls, text: str, threshold: float, model: Model) -> "Question":
        match = re.fullmatch(r"\s*(.+?)\s*([<>])=?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text)
        if not match:
            raise InputError(f"question must be a parameter, < or >, and a number, such as 'rate > 1'; not {text!r}")
        names = [name for variable in model.variables for name in variable.entries]
        if match[1] not in names:
            raise InputError(f"question: {unknown('parameter', match[1], names)}")
        if not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}")
        return cls(match[1], match[2] == ">", float(match[3]), threshold)

    def __str__(self) -> str:
        return f"{self.parameter} {'>' if self.above else '<'} {self.value:.12g}"

    def probability(self, posterior: Model) -> float:
        marginal = posterior.marginals[self.parameter]
        return float(marginal.sf(self.value) if self.above else marginal.cdf(self.value))

    def crossing_strength(self, prior: Model, rows: Rows) -> float | None:
        """The multiple of the prior's weight, nearest to 1, at which the probability meets the threshold."""

        def excess(log_strength: float) -> float:
            tempered = prior.tempered(float(np.exp(log_strength)))
            return np.nan if tempered is None else self.probability(tempered.posterior(rows)) - self.threshold

        start, steps = excess(0), np.linspace(0, np.log(WIDEST_STRENGTH), 21)
        for near, far in pairwise(steps):
            for sign in (1, -1):
                if excess(sign * far) * start <= 0:
                    return float(np.exp(brentq(excess, sign * near, sign * far, xtol=1e-9)))
        return None
