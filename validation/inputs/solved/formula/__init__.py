"""Regressions from a formula or a Bambi model."""
