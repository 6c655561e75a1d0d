"""From what the user gave to cases."""
