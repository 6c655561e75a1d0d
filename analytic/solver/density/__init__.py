"""The density as the solver sees it, and the seam through which variables are integrated out of it."""
