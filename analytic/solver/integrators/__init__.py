"""Each sums over what the eliminators leave, and measures its error. `plan.py` registers them."""
