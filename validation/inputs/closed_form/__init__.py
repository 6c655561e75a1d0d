"""Builds the cases of a closed-form model from a prior and a table."""
