"""Pairs of models for `same_model`: right ports that differ in form, and ports with one planted fault."""
