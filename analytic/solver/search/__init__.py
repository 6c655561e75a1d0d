"""Finds where the posterior's mass lies, and whether it is finite."""
