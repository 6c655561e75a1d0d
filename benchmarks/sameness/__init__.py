"""Studies and benchmarks of the comparison of two models, and of two fits."""
