"""Weighted nodes around the modes, over which what is left is summed."""
