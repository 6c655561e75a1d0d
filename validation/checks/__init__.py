"""Measurements of a target and of draws against a reference. None of them gives a verdict."""
