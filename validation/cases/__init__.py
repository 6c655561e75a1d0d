"""One question to answer."""
