"""A hunt for wrong weighted answers and wrong verdicts, on models of 10 to 300 parameters whose posterior is known.

Each family draws a model's sizes, priors, likelihood and data from a seed. Its truth is a set of exact draws, made by
quadrature in one or two dimensions and then by a symmetry, a rotation or a shear. None of it uses the solver.
"""
