"""PyMC models as plain functions.

For samplers, `program` compiles a model with PyTensor and Numba. For the solver, `traced` reads a model onto a `tape`
of NumPy steps, and `witness` holds that reading against PyMC's own.
"""
