"""What conjcheck knows by name: the conjugate pairs, the ready models, the hard targets and their example data."""
