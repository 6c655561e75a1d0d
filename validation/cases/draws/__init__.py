"""Brings the draws of any sampler to one form, a `Drawn`: an array shaped (chain, draw, ...) for each variable.

`outside.collect` does so for a fit that was made elsewhere, and `returned` for a sampler under test. The steps are:

1. `arrays` gets arrays by name from whatever holds the draws, and `tabular` gets them from a table.
2. `gathering` finds each of the model's variables among them. `dimensions` orders a variable that comes whole, and
   `entries` assembles one from a column for each entry. Both match labels with `labels`. `spellings` and `brms` know
   how other programs write names.
3. `weighting` applies any weights or repeat counts.

Throughout, "ours" is a name or label in the model, and "theirs" is one in the draws. An entry is one number of a
variable, such as theta[a], and its stem is the name without the index.
"""
