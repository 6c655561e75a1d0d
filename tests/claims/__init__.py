"""The rates that the manual states, and the rule by which a study fails when it does worse.

`manual.py` lists the claims of each study in benchmarks/, and `scorecard.py` holds a study's counts to them.
"""
