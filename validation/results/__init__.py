"""The record of a case as results.json holds it, how it is stored, and how its numbers are put into words."""
