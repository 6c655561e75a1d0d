"""Draws that were saved by other programs."""
