"""Tests a model's tape. The tape is a translation, so it is held against PyMC's own log density."""
