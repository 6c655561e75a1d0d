"""Eliminators, which integrate a block of variables out, given the rest, and draw it back. `plan.py` lists them."""
