"""Checks of draws against a reference, and the statistics that other checks of draws share.

- `examine` runs every check of one set of draws, and `pooling` joins the checks of several runs.
- `scores` turns draws into values that are uniform if the draws are right.
- `error_bars` says how far an average over draws may stray by chance, and `statistics` builds tests on that.
- `against_reference` and `dependence` choose the tests, `significance` makes checks of them, and `sizes` words them.
- `resolution` says how large an error the tests would have caught, and `accuracy` how large the errors are.
- `diagnostics` summarises draws. `obstacles` and `repeats` find what keeps error bars from holding.
- `derived` recomputes derived variables, and `signs` looks for shapes of a posterior that explain a poor fit.
"""
