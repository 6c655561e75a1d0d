"""The coordinates that a sampler moves in, and where in them it starts."""
