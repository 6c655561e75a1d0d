"""Checks of draws that need the model's density, and no reference. They cannot see all that was never visited.

- `diagnose` gives R-hat, the ESS and the other diagnostics, which do not even need the density.
- `probe` evaluates the density by the modules below, and `against_density` makes checks of what it finds.
- `orbits` gives scores that are uniform if the draws follow the density, along the moves that `moves` makes and
  `selection` chooses.
- `wild` looks for single draws that lie too far out.
- `modes` searches for mass that the draws never reached, and `missed_mass` makes checks of that and of missed tails.
"""
