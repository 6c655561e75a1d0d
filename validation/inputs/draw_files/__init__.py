"""Reads the files in which other programs save their draws.

`reading` tells a file's format from its content, and joins the chains of several files. `binary` reads NetCDF, Zarr,
npz and Parquet; `coda` the files of JAGS and BUGS; and `delimited` CSV, from which `stan` first removes the rows that
are not draws. What they return is matched to the model's variables in `validation.cases.draws`.
"""
