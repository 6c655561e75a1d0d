"""Weighted nodes around the modes, over which the variables that are not eliminated are summed."""
