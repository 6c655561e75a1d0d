"""Runs the audit on a PyMC model, and says which variables it blames."""

import numpy as np
import pymc as pm

from conjcheck.validation.checks.audit.overall import Audit, audit_model
from conjcheck.validation.inputs.solved.building import own_draft
from conjcheck.validation.inputs.solved.own.inspecting import inspected


def audits(model: pm.Model, seeds: int) -> list[Audit]:
    own = inspected(own_draft(model))
    if own.graph is None:
        return [Audit([], [], [own.why_not], [])]
    generators = np.random.default_rng(0).spawn(seeds)
    with np.errstate(all="ignore"):
        return [
            audit_model(own.graph, own.graph.traced.joint_prior_draws(16, rng), rng, simulating=True)
            for rng in generators
        ]


def blamed(audit: Audit) -> list[str]:
    return [check.quantity for check in audit.checks if check.outcome == "disagree"]
