"""Each pair, written in plain PyMC, against its closed form."""

import numpy as np
from pymc.model.transform.conditioning import remove_value_transforms

from tests.models.plain_pairs import PLAIN


def plain(case):
    return PLAIN[case.prior.name](case.prior.numbers(), case.rows.columns)


def test_plain_density_is_the_posterior_times_the_evidence(case):
    model = plain(case)
    model.rvs_to_initial_values = dict.fromkeys(model.free_RVs)
    model = remove_value_transforms(model)
    logp = model.compile_fn(model.logp(), mode="FAST_COMPILE")
    draws = case.posterior.sample(5, seed=0)
    found = [logp({name: values[i] for name, values in draws.items()}) for i in range(5)]
    np.testing.assert_allclose(found, case.posterior.logpdf(**draws) + case.prior.evidence(case.rows), atol=1e-7)
