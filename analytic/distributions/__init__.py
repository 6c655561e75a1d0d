"""Distributions that SciPy lacks, or has in a form that overflows or crawls."""
