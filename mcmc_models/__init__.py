"""The side that samples, which never imports `analytic`.

`twins` has a PyMC model for each closed form, and `ready.py` has the ready models. `compile` turns a PyMC graph into
functions, for samplers and for the solver. `target.py` says what a sampler is given, `geometry` has transforms and an
optimiser, and `engines` has the samplers.
"""
