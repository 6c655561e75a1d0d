"""The conjugate models, a family to a file."""
