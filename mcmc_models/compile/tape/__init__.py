"""A PyTensor graph as a tape: a short list of NumPy steps, which run on many points at once and need no compiler.

`nodes` defines the steps, and `views` arranges their flat results as tensors. `tracing` reads a graph onto a tape,
`function` runs a tape, and `gradient` differentiates one. `calculus`, `terms` and `slopes` read its structure.
"""
