"""The samplers: a file each, and a row in `registry`."""
