"""A prior with its likelihood, which rows update: the base of every closed form."""
