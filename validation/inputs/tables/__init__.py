"""Tables as people save them, read into columns."""
