"""Each integrates a block of variables out, given the rest, and draws it back. `plan.py` registers them."""
