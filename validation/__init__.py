"""Pairs each closed form with its twin: cases, tables, checks, verdicts and result records."""
