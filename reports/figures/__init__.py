"""Figures, from the numbers in a record.

`accuracy`, `analysis`, `densities`, `intervals`, `trends` and `vectors` each make charts of one family, and `gallery`
gathers them for a report. A chart is plain data, as `chart` defines it. `labels` lays out its text, and `svg` draws it,
as `formats.canvas` does with Matplotlib.
"""
