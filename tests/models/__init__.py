"""The models, true answers and judges that the tests share with the studies in benchmarks/.

The studies import from here. No test imports from the studies.

Models:
    zoo/            seeded families of every kind that `cc.solve` takes, each with its truth (`FAMILIES`)
    hunt/           small, awkward models, filed by kind of model or trap (`CASES`)
    weighted_hunt/  seeded families of 10 to 300 parameters, with exact draws as their truth (`FAMILIES`)
    plain_pairs.py  the conjugate pairs in plain PyMC (`PLAIN`)
    simulated.py    multilevel and latent models at the largest promised sizes (`MODELS`, `build`)
    nonlinear.py    item responses, sparse regressions, ecology, dynamics and the like (`MODELS`, `build`)
    books.py        textbook models on the public tables in ../shared/data (`MODELS`, `build`)
    published.py    models in ../shared/data whose answers others have computed (`load`)

What is known about them, and what can go wrong:
    truths/         posteriors computed in NumPy and SciPy, without the solver
    draws/          simulated chains and small samplers, right and wrong
    faults/         wrong densities for the audit, and wrong priors and likelihoods for the advice
    judges/         functions that hold a solution, a verdict or an audit to the truth
"""
