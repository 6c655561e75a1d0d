"""The three stages of a case, each a function that returns a value.

`solve` gives a `Posterior` or a `Refusal`, `judge` gives a `Judgement`, and `advise` gives `Advice`.
"""
