"""Draws and samplers, right and wrong, whose true posterior is known."""
