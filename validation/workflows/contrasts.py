"""An exact contrast against the same one in MCMC draws of its two groups."""

from conjcheck.mcmc_models.engines.plan import Plan
from conjcheck.validation.cases.contrast import ContrastCase
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.draws.examine import control, examine
from conjcheck.validation.decision.decide import decide
from conjcheck.validation.decision.terms import Policy
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records import CaseRecord
from conjcheck.validation.workflows.comparison import record_draws
from conjcheck.validation.workflows.concluding import conclude, policy_of
from conjcheck.validation.workflows.pairings import our_twin
from conjcheck.validation.workflows.sampling import Attempt, escalated, record_runs


def cross_check_contrast(record: CaseRecord, case: ContrastCase, settings: Settings) -> None:
    """Each group's density is checked in its own case. Here both are sampled afresh, from seeds of their own."""
    rng, reference, engine = case.generator(settings.seed, "check"), case.reference, settings.engine
    pairings = [Pairing(arm.reference, our_twin(arm.prior, arm.rows, settings.geometry), {}, True) for arm in case.arms]

    def attempt(plan: Plan) -> Attempt:
        seed, values, divergences = int(rng.integers(2**31 - 1)), [], 0
        for offset, pairing in enumerate(pairings):
            chains = engine.run(pairing.target, plan._replace(seed=seed + offset))
            values.append(pairing.reference.entries(pairing.draws(chains.positions))[case.parameter])
            divergences += chains.divergences
        drawn = Drawn(reference.of_draws(*values), engine.kind, divergences=divergences)
        examined, both = (
            examine(reference, drawn, rng),
            chains._replace(divergences=divergences, seconds=None, gradients=None),
        )
        decision = decide(examined.checks, Policy(own_run=True))
        return Attempt(plan._replace(seed=seed), both, drawn, {}, examined, decision, pairings[0].target.geometry)

    last = record_runs(record, escalated(attempt, reference, settings, contest=bool(case.contest)))
    checks = [*last.examined.checks, *control(reference, last.examined, rng)]
    record_draws(record, reference, engine.name, last.drawn, last.examined, rng).geometry = last.geometry
    conclude(record, checks, policy_of(settings, reference, own_run=True))
