"""Small models as people write them, each written without regard to how the solver works."""
