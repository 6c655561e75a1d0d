"""The model's density, with all that has a closed form or a quadrature of its own integrated out."""
