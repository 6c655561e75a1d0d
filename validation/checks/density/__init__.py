"""Checks of a target's log density, which need no draws."""
