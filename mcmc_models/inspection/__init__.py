"""What a user's PyMC model says of each of its variables, as NumPy functions. Nothing here compiles."""
