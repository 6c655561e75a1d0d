"""What all else is made of: variables, rows, the values they may take, and errors."""
