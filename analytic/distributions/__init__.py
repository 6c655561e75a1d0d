"""Distributions that SciPy lacks, or has in a form that overflows or is slow. All behave like frozen SciPy ones.

- `base`: the shared interface, and summaries of any distribution.
- `counts`, `elliptical`, `exponentiated`, `matrix_entries`: marginals and predictives of the conjugate models.
- `mixture`: finite and continuous mixtures.
- `tabulated`: a distribution given by its unnormalised log density.
- `quantiles`: a distribution given by a table of its quantiles.
- `combined`: the difference or ratio of two independent variables, by the quadrature in `ladder`.
"""
