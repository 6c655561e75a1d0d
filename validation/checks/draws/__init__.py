"""Checks of draws: their statistics, error bars and diagnostics."""
