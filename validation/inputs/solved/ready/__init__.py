"""Builds the ready models, such as a meta-analysis, from a table."""
