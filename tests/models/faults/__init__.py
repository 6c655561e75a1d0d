"""Models and tables with a planted fault, beside sound ones, for the audit and the advice."""
