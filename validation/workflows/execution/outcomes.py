"""How work can end without a result."""

from conjcheck.analytic.core.errors import InputError

# In place of the result of a task that was under way when its process died.
LOST = object()


class Stopped(InputError):
    """A run cannot go on, but what it finished is good."""
