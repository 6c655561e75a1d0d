"""Checks of draws that need the model's density, and no reference. They cannot see all that was never visited.

- `examine` holds the two ways in: for draws with no reference, and for draws that a reference has judged.
- `against_density` runs the checks below on draws at which the density can be evaluated.
- `orbits` gives scores that are uniform if the draws follow the density, along the moves that `moves` makes and
  `selection` chooses.
- `wild` looks for single draws that lie too far out.
- `modes` searches for mass that the draws never reached, and `missed_mass` makes checks of that and of missed tails.
"""
