"""What conjcheck knows by name."""
