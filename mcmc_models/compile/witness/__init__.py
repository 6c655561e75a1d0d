"""The tape is a translation, so it is held against PyMC's own log density, which is the authority."""
