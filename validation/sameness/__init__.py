"""Whether two models have one posterior, told from their densities. `densities` puts these steps in order.

- `links` says which quantity of the second model is which of the first, and `guesses` tries others where names fail.
  `namesakes` doubts a guess that goes against the names.
- `side` is one model's density, and `exploring` and `widening` find points across its posterior.
- `shared` maps a model's position to the linked quantities and back, with the Jacobian.
- `gaps` is the difference of the two log densities, which is constant if the posteriors are the same.
  `slack` is how far it may stray, and `elsewhere` follows it to modes that the chains missed.
- `faults` finds the variables that it depends on, and `bridge` how far it moves the posterior.
- `gradients` checks what equal densities leave open.
- `left_out` tells a dropped term from a variable that is integrated out.

The first model is called a, and the second b. Positions are shaped (coordinate, point).
"""
