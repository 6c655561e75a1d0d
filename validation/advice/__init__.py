"""Advice on a model: what its prior says, whether that matters, and whether its likelihood fits. It sets no verdict.

- For a closed form, `prior_check` gives all the advice, from `meaning`, `conflict`, `sensitivity` and `fit`.
  `contrast` varies the priors of two groups together.
- For a solved model, `power_scaling` varies each prior, `solved_conflict` looks for one that the data contradict, and
  `solved_fit` checks the likelihood. `tempering` holds what they share.
- Without a solution, `reweighting` varies the priors from the draws. `weaker_priors` words the findings of both ways.
- For any model that can be simulated, `prior_predictive` says what its priors expect of the data.
- For a model that its user wrote, `own_model` checks the likelihood, and `bounds` the bounds of the priors.
- `predictive` and `fit_statistics` hold the predictive check that every kind of model uses.
- `scoring` scores one model for a comparison with others.
"""
