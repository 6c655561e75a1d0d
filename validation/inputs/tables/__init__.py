"""Reads tables as people save them. Every line is either used as data or named in a note.

`files.read_table` gives chosen columns, and `frames.read_frame` gives a whole DataFrame. Both take three steps:

1. `files` tells the format, and makes a `Grid` of raw cells. `delimited` does so for text, which `decoding` gets from
   bytes, and `workbooks` for xlsx. Both find the header with `headers`.
2. `table` keeps the rows that are data, which excludes those that `footers` and `totals` recognise.
3. `numeric` reads cells as numbers, and `cells` reads them as labels.
"""
