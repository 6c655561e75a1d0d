"""The exact posterior of any small enough model, from its density alone."""
