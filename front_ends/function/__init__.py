"""The front end for a bare log density, which has no optional part."""
