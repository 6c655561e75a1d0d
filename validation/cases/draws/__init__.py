"""Anyone's draws, from arrays or files, brought to one form."""
