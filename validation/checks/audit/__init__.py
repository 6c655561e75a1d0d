"""Checks of a model against itself. A solved reference shares the model's density, but its forward sampler does not."""
