"""Checks of draws that need the model's density, and no reference. They cannot see all that was never visited."""
