"""A PyTensor graph as a short list of NumPy steps, which run on many points at once and need no compiler."""
