"""NumPyro models. Only `definition.py` can be imported without JAX."""
