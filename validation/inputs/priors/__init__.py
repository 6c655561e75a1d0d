"""Reads priors as people state them.

`notation` parses one distribution, such as 'Gamma(2, 1)'. `closed_form` builds a conjugate model from that or from
keys, `stored` from a stored posterior, and `borrowed` from a pooled model. `by_parameter` reads a prior for each
parameter of a solved model.
"""
