"""From quadrature nodes or weighted draws to each entry's marginal distribution.

`entries.py` lists the scalars that need one. From nodes, `mixtures.py` gives each one's CDF, `convergence.py` its error
and `claims.py` its moments. From weighted draws, `empirical.py` gives all three. Either way the CDF ends as a spline of
`tables.py`, inside one of the `distributions.py`.
"""
