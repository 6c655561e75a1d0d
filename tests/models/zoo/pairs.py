"""The conjugate pairs in plain PyMC, against their closed forms."""

from functools import partial

import numpy as np
from scipy import stats

from conjcheck.validation.catalogue.registry import PAIRS
from tests.models.plain_pairs import PLAIN
from tests.models.truths.truth import LEVELS, Marginal, Truth, known
from tests.models.zoo.family import FAMILIES, Family

KIND = "conjugate pairs"


def _pair(name, rng):
    pair = PAIRS[name]
    prior, rows = pair.model(**pair.prior).bind(pair.data.columns(rng))

    def truth():
        posterior = prior.posterior(rows)
        if name != "von-mises-von-mises":
            return known(posterior.marginals, prior.evidence(rows))
        # The closed form's CDF starts opposite its mean; PyMC's variable starts at -π.
        angle = stats.vonmises(posterior.kappa, posterior.mean)
        points = (angle.ppf(LEVELS) + np.pi) % (2 * np.pi) - np.pi
        return Truth({"mu": Marginal(lambda x: angle.cdf(x) - angle.cdf(-np.pi), points)}, prior.evidence(rows))

    return PLAIN[name](prior.numbers(), rows.columns), truth


FAMILIES.update({f"pair-{name}": Family(f"pair-{name}", KIND, partial(_pair, name)) for name in PLAIN})
