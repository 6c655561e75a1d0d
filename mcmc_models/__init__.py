"""The PyMC twin of each closed form, and compiling and sampling it. Nothing here imports `analytic`."""
