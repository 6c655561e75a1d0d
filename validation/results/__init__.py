"""The record of a case, as results.json holds it."""
