"""A model that its user wrote."""
