"""The front end for Bambi: a PyMC model, with what is known of it as a regression."""
