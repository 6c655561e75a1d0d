"""Multilevel and latent models, which only a weighted reference reaches: its honesty, its reach and its speed."""
