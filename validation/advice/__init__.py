"""What a prior says, whether it matters, and whether the likelihood fits."""
