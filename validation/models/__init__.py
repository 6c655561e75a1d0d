"""The kinds of model that a case can have. Each implements `CaseModel`, so that all take one road through the stages.

They are a conjugate model, a contrast between two of those, a model that is solved, a built-in hard target, and a
posterior that is already known.
"""
