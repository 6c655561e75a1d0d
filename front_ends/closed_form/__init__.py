"""A conjugate posterior, as a model with a density that another model's can be held to."""
