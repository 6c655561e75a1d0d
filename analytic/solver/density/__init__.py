"""The model's density as the solver sees it, and the interface through which variables are integrated out of it."""
