"""Functions that hold an answer of conjcheck to the truth, in the same way for the tests and the studies."""
