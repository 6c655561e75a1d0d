"""The schema of results.json, which starts in `case`."""
