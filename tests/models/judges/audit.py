"""Runs the audit on a PyMC model, and says which variables it blames."""

import numpy as np
import pymc as pm

from conjcheck.front_ends.registry import open_model
from conjcheck.validation.checks.audit.overall import Audit, audit_model


def audits(model: pm.Model, seeds: int) -> list[Audit]:
    own = open_model(model).confirmed()
    if own.simulator is None:
        return [Audit([], [], [own.why_unreadable], [])]
    generators = np.random.default_rng(0).spawn(seeds)
    with np.errstate(all="ignore"):
        return [
            audit_model(own.simulator, own.density.problem, own.priors.joint_positions(16, rng), rng, simulating=True)
            for rng in generators
        ]


def blamed(audit: Audit) -> list[str]:
    return [check.quantity for check in audit.checks if check.outcome == "disagree"]
