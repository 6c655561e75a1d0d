"""One renderer for each kind of output: `html`, `markdown` and `terminal` for people, `machine` for programs, and
`canvas` for figures in Matplotlib.
"""
