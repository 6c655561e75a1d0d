"""The road from a user's input to a stored record.

`inputs` builds `cases`, each with one of the kinds in `models`. `workflows` takes a case through the three `stages`,
which use `checks`, `decision` and `advice`, and makes the records that `results` defines. `catalogue` has the built-in
models, and `options.py` declares every option. Outside the catalogue, a user's model is known only by the interface in
`front_ends`.
"""
