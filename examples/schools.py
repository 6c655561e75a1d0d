"""Eight schools (Rubin, 1981), as a function of its table."""

import pymc as pm


def model(table):
    with pm.Model(coords={"school": table["school"]}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="school"), dims="school")
        pm.Normal("y", theta, table["se"].to_numpy(), observed=table["effect"].to_numpy())
    return model
