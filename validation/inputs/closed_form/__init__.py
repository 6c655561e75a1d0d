"""The cases of a closed-form model on a table."""
