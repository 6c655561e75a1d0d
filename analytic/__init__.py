"""Posteriors found without MCMC, in closed form or by numerical integration. Nothing here imports PyMC.

Subpackages, each of which builds on those above it:

- `core`: variables, data rows, their domains, arithmetic expressions and errors.
- `distributions`: distributions that SciPy lacks.
- `updating`: the base classes of a model that has a closed form.
- `priors`: mixtures and other priors that are not conjugate.
- `conjugate`: the conjugate models.
- `solver`: the posterior of a general model, by elimination and integration.
- `questions`: contrasts, rankings, study plans and borrowed priors.

Modules:

- `reference`: the interface through which the checks see any posterior.
- `frozen`, `chained`: references that are stated as SciPy distributions.
- `standard_errors`: how well the summaries of a marginal are known.
- `derived`: the distributions of functions of the parameters.
- `handover`: the export of draws to ArviZ.
- `log_density`: a model that is given only as a Python function.
"""
