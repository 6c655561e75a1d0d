"""The cases of a model that must be solved: a ready one, a formula, or the user's own."""
