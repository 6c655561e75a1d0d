"""Ordinary PyMC models as targets, against PyMC's own functions."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytest

from conjcheck.mcmc_models.user_model import model_target

GROUP, Y = np.array([0, 0, 1, 1, 2, 2]), np.array([0.3, 0.1, 1.2, 1.9, -0.4, 0.2])


def hierarchy():
    with pm.Model(coords={"group": list("abc"), "term": ["a", "b"]}) as model:
        group = pm.Data("index", GROUP)
        tau = pm.HalfNormal("tau", 1, initval=3.0)
        contrast = pm.ZeroSumNormal("contrast", tau, dims="group")
        chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
        effects = pm.Deterministic("effects", pm.Normal("z", dims=("group", "term")) @ chol.T)
        pm.Deterministic("fixed", pm.Data("known", np.arange(5.0)) * 2)
        lower = pm.Normal("lower")
        inside = pm.Uniform("inside", lower, lower + tau)
        path = pytensor.scan(
            lambda step, last: 0.5 * last + step, contrast, outputs_info=lower, return_updates=False, strict=True
        )
        pm.Normal("y", pm.Deterministic("path", path)[group] + effects[group, 0] + inside, 1, observed=Y)
    return model


def named_axes():
    with pm.Model(coords={"group": list("abc"), "row": range(6)}) as model:
        group = pmd.Data("index", GROUP, dims="row")
        tau = pmd.HalfNormal("tau", 1)
        effect = pmd.Deterministic("effect", tau * pmd.ZeroSumNormal("z", core_dims="group"))
        pmd.Normal("y", effect.isel(group=group), 1, observed=pmd.as_xtensor(Y, dims=("row",)))
    return model


@pytest.mark.parametrize("write", [hierarchy, named_axes])
def test_target_is_the_model(write):
    model = write()
    target = model_target(model)
    positions = target.centre + np.random.default_rng(0).uniform(-1, 1, (5, target.dim))
    named = [*model.free_RVs, *model.deterministics]
    own = model.compile_fn(
        [model.logp(), *model.replace_rvs_by_values(named)], inputs=model.value_vars, mode="FAST_COMPILE"
    )
    start, found = model.initial_point(), target.constrain(positions)
    for i, position in enumerate(positions):
        pieces = zip(start.items(), target.blocks.values(), strict=True)
        logp, *values = own({name: position[block].reshape(value.shape) for (name, value), block in pieces})
        assert sum(target.parts(position)) + sum(target.log_jacobians(position).values()) == pytest.approx(logp)
        for variable, value in zip(named, values, strict=True):
            np.testing.assert_allclose(found[variable.name][i], value, atol=1e-12)
        np.testing.assert_allclose(target.unconstrain({name: v[i] for name, v in found.items()}), position, atol=1e-9)


def test_chains_start_as_pymcs_do():
    target = model_target(hierarchy())
    assert target.constrain(target.centre, ["tau"])["tau"] == pytest.approx(3)
    np.testing.assert_array_equal(target.axes, np.eye(target.dim))
