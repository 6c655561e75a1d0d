"""The case, which is one model with its data and all that is asked of it, and the parts that it may hold."""
