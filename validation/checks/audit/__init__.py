"""The audit of a model against itself: does each variable's log density match its forward sampler?

A solved reference shares the model's density, and so would share a mistake in it. The forward sampler does not.

- `overall` chooses values of the parents, audits each variable, and words the results.
- `independent` audits a variable whose entries are independent given its parents.
- `joint` audits a variable whose entries depend on each other.
- `terms` holds what both of those return.
"""
