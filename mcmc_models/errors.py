"""An error that can be raised without loading any library."""


class Unsupported(ValueError):
    """A model that cannot be made a target."""
