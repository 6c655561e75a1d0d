"""Makes a case of a model that must be solved: a ready one, a formula, or one written in PyMC or Bambi."""
