"""The case, and the parts that it may hold."""
